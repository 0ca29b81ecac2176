An exechost_periodic hook can have a job of its node rerun or deleted.

  $ . "$CONFORMANCE/lib.sh"
  $ new_hook sweep exechost_periodic <<'END'
  > import pbs
  > for job in pbs.event().job_list.values():
  >     if job.run_count == 1:
  >         job.rerun()
  >     elif job.run_count == 2:
  >         job.delete()
  > END
  $ qmgr -c 'set hook sweep freq=1'
  $ J=$(u1 qsub -j oe -o log <<< 'sleep 300'); wait_done $J
  $ attrs $J run_count
  run_count = 2
  $ eventually grep -q ";D;$J;requestor=root@n" $PBS_HOME/server_priv/accounting/*

A hook on the server cannot, and is told so.

  $ new_hook early queuejob <<< 'import pbs; pbs.event().job.delete()'
  $ u1 qsub <<< true 2>&1 | head -1
  qsub: request rejected as filter hook 'early' encountered an exception. Please inform Admin
