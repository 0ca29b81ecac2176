Open OnDemand's adapter `torque`, replayed: it submits with qsub, and binds libtorque by name for the rest.

  $ . "$CLIENTS/lib.sh"
  $ echo 'echo $1; sleep 300' | u1 qsub -h -r n -m n -N sys-dashboard -S /bin/bash -F first -d "$PWD" -A lab -l nodes=1:ppn=2,walltime=00:05:00 -v HOME -j oe
  1.head
  $ echo 'exit 3' | u1 qsub -t 1-2 -l procs=1 -W depend=afterany:1.head
  2[].head
  $ u1 python3 - <<END
  > import time
  > from ctypes import *
  > torque = CDLL("$CLIENTS/lib/libtorque.so", mode=2)
  > for name in "strerror default connect disconnect deljob holdjob rlsjob statfree statjob statnode statque statserver selstat submit".split():
  >     getattr(torque, f"pbs_{name}")
  > class Attribute(Structure): pass
  > class Status(Structure): pass
  > Attribute._fields_ = [("next", POINTER(Attribute)), ("name", c_char_p), ("resource", c_char_p), ("value", c_char_p), ("op", c_int)]
  > Status._fields_ = [("next", POINTER(Status)), ("name", c_char_p), ("attribs", POINTER(Attribute)), ("text", c_char_p)]
  > torque.pbs_statjob.restype, torque.pbs_strerror.restype = POINTER(Status), c_char_p
  > def attributes(link): return {link[0].name.decode(): link[0].value.decode(), **attributes(link[0].next)} if link else {}
  > def job(): return attributes(torque.pbs_statjob(server, b"1.head", None, None)[0].attribs)
  > server, errno = torque.pbs_connect(b"head"), c_int.in_dll(torque, "pbs_errno")
  > print(c_char_p.in_dll(torque, "pbs_server").value, job()["job_state"], torque.pbs_rlsjob(server, b"1.head", b"u", None))
  > while job()["job_state"] != "R": time.sleep(0.1)
  > print(job()["exec_host"], job()["Job_Owner"], torque.pbs_deljob(server, b"1.head", None))
  > print(torque.pbs_deljob(server, b"9.head", None), errno.value, torque.pbs_strerror(15001))
  > print(torque.pbs_connect(b"no such host") == -errno.value != 0)
  > END
  b'head' H 0
  n1/0-1 pbsuser1@head 0
  15001 15001 b'Unknown Job Id Error'
  True
  $ outcomes
  deleted failed
