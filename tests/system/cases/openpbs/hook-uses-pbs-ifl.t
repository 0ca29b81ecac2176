A hook can list and act on jobs through pbs_ifl.

  $ . "$CONFORMANCE/lib.sh"
  $ J=$(u1 qsub -h -N old -l walltime=60 <<< true)
  $ new_hook sweep queuejob <<END
  > import pbs, pbs_ifl
  > link = pbs_ifl.pbs_connect(pbs_ifl.pbs_default())
  > wanted = pbs_ifl.attrl()
  > wanted.name, wanted.resource = "Resource_List", "walltime"
  > found = pbs_ifl.pbs_statjob(link, "$J", wanted, None).attribs
  > node = pbs_ifl.pbs_statvnode(link, "n2", None, None)
  > results = [pbs_ifl.pbs_deljob(link, job, None) for job in ("$J", "999")]
  > pbs.event().reject(f"{found.value} {found.next} {node.name} {results}")
  > END
  $ u1 qsub <<< true 2>&1 | head -1
  qsub: 00:01:00 None n2 [0, 15001]
  $ wait_done $J

A place that is not valid is an exception in the hook.

  $ echo pbs.event\(\).type=queuejob | pbs_python --hook <(echo 'import pbs; pbs.place("pack:freed")') 2>&1 | grep -o 'BadResourceValueError: .*'
  BadResourceValueError: 'pack:freed' is not a place
