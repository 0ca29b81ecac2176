"""Makes the calls of Galaxy's PBS runner, through the binding that it uses. That is for Python 2."""

import os
import time

import pbs

server = pbs.pbs_connect(pbs.pbs_default())


def submit(script):
    settings = [
        (pbs.ATTR_o, None, os.path.abspath("out")),
        (pbs.ATTR_e, None, os.path.abspath("err")),
        (pbs.ATTR_N, None, "tool"),
        (pbs.ATTR_l, "nodes", "1:ppn=2"),
    ]
    attributes = pbs.new_attropl(len(settings))
    for position, (name, resource, value) in enumerate(settings):
        attributes[position].name = name
        attributes[position].value = value
        if resource:
            attributes[position].resource = resource
    return pbs.pbs_submit(server, attributes, script, None, None)


def await_state(job, state):
    wanted = pbs.new_attrl(2)
    wanted[0].name = pbs.ATTR_state
    wanted[1].name = pbs.ATTR_exitstat
    while True:
        status = next(one for one in pbs.pbs_statjob(server, None, wanted, None) if one.name == job)
        found = {attribute.name: attribute.value for attribute in status.attribs}
        if found[pbs.ATTR_state] == state:
            return found
        time.sleep(0.02)


print("ended with " + await_state(submit("failing.sh"), "C")[pbs.ATTR_exitstat])
with open("out") as output:
    print(output.read().strip())
job = submit("endless.sh")
await_state(job, "R")
assert pbs.pbs_deljob(server, job, "") == 0
await_state(job, "C")
assert submit("missing.sh") is None
print("error {}: {}".format(*pbs.error()))
print(" ".join(node.name for node in pbs.pbs_statnode(server, "", "NULL", "NULL")))
pbs.pbs_disconnect(server)
# The calls that ask a node's resource monitor fail.
assert pbs.openrm("localhost", 0) < 0
print("error {}: {}".format(*pbs.error()))
