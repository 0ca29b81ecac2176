"""Stands in for vnodes: those of one host become its boards, and those that claim hosts of their own become agents."""

import collections
import inspect
import re
import time
from typing import ClassVar

from common import EXEC, HOME, NOTES, PAWL, Unmappable, log, note, patch, qmgr, sh
from daemons import stop


class Names:
    """Pawl's names have no brackets, so they are exchanged in commands' arguments and output."""

    inward: ClassVar = {}

    @classmethod
    def swap(cls, text, is_inward):
        table = cls.inward if is_inward else {ours: theirs for theirs, ours in cls.inward.items()}
        if not table:
            return text
        return re.sub(r"(?<![\w-])[\w-]+(\[\d+\])?", lambda found: table.get(found[0], found[0]), text)


def patch_vnodes(lib, hosts):
    definitions, agents = collections.defaultdict(dict), collections.defaultdict(list)

    def build(host):
        if sh("pbsnodes", host).returncode:
            return  # The test has deleted the node, and will create it again.
        nodes = {}
        for line in "\n".join(definitions[host].values()).splitlines():
            if found := re.match(r"(\S+): *(\S+?) *= *(.*)", line):
                nodes.setdefault(found[1], {})[found[2]] = found[3]
        own, ncpus = nodes.pop(host, {}), "resources_available.ncpus"
        groups, names = collections.defaultdict(list), {}
        for name, node in nodes.items():
            groups[node.get("resources_available.host", host if own.get(ncpus) == "0" else name)].append(name)
        if len(groups) > 40 or any(len(group) > 256 for group in groups.values()):
            raise Unmappable(f"{len(nodes)} vnodes")
        qmgr(f"unset node {host} num_node_boards", check=False)
        while agents[host]:
            stop(agent := agents[host].pop())
            qmgr(f"delete node {agent}", check=False)
            Names.inward = {theirs: ours for theirs, ours in Names.inward.items() if not ours.startswith(agent)}
        for owner, group in groups.items():
            agent, total = re.sub(r"\[(\d+)\]", r"_\1", owner), sum(int(nodes[name].get(ncpus, 1)) for name in group)
            if owner != host:
                note("vnodes-as-hosts")
                agents[host].append(agent)
                sh(PAWL, "up", "--home", HOME, "--detach", f"--node={agent}:ncpus={max(total, 1)}", check=True)
            if owner == host or len(group) > 1:
                note("vnodes-as-boards")
                qmgr(f"set node {agent} {ncpus} = {max(total, len(group))}, num_node_boards = {len(group)}")
                names |= {name: f"{agent}-{n}" for n, name in enumerate(group)}
                for name in group:
                    nodes[name].pop("resources_available.host", None)
            else:
                names[group[0]] = agent
        Names.inward |= names
        for name, node in [*nodes.items(), *([] if host in groups else [(host, own)])]:
            for key, value in node.items():
                value = Names.swap(value, True).strip('"')
                if qmgr(f'set node {names.get(name, name)} {key} = "{value}"', check=False).returncode:
                    note(f"vnode-refused:{key}={value[:1] if value.startswith('@') else ''}")

    @patch(lib.MoM)
    def insert_vnode_def(_, self, vdef, fname=None, additive=False, restart=True):
        if not additive:
            definitions[self.shortname].clear()
        definitions[self.shortname][fname or len(definitions[self.shortname])] = vdef
        build(self.shortname)

    @patch(lib.Server)
    def manager(old, self, cmd, obj_type, attrib=None, id=None, *a, **k):
        is_new_host = (cmd, obj_type) == (lib.MGR_CMD_CREATE, lib.NODE) and id in hosts
        if is_new_host and "vnodes-as-hosts" in NOTES:  # `pawl up` has brought back the nodes that were deleted.
            qmgr(f"delete node {id}", check=False)
        status = old(self, cmd, obj_type, attrib, id, *a, **k)
        if is_new_host:
            any("down" not in sh("pbsnodes", id).stdout or time.sleep(0.3) for _ in range(30))
            if definitions[id]:
                build(id)
        return status

    @patch(lib.MoM)
    def delete_vnode_defs(_, self, vdefname=None):
        definitions[self.shortname].clear()
        return True

    @patch(lib.MoM)
    def create_vnodes(old, self, *a, **k):
        given = inspect.signature(old).bind(self, *a, **k)
        if given.arguments.get("delall", True):
            for host in set(hosts) - {self.shortname}:
                qmgr(f"delete node {host}", check=False)
        given.arguments["delall"] = False
        return old(*given.args, **given.kwargs)

    lib.MoM.has_vnode_defs = lambda self: bool(definitions[self.shortname])

    @patch(lib.DshUtils)
    def run_cmd(old, self, hosts=None, cmd=None, *a, **k):
        if Names.inward and cmd:
            cmd = [Names.swap(str(word), True) for word in (cmd.split() if isinstance(cmd, str) else cmd)]
        if k.get("runas") is None and not a:
            k["sudo"] = False  # This is root already.
        done = old(self, hosts, cmd, *a, **k)
        if done["rc"] and done["err"] and EXEC in str(cmd):
            log.info("adapter: exit %s: %s", done["rc"], done["err"])
        if Names.inward and done["out"]:
            unfolded = "\n".join(done["out"]).replace("\n\t", "") if "qstat" in str(cmd) else "\n".join(done["out"])
            done["out"] = Names.swap(unfolded, False).split("\n")
        return done
