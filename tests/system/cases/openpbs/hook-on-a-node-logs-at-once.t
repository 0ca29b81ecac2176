What a hook logs before a job starts reaches the node's log while the hook still runs.

  $ . "$CONFORMANCE/lib.sh"
  $ new_hook slow execjob_begin <<END
  > import pbs, os, time
  > pbs.logmsg(pbs.LOG_DEBUG, "waiting for the gate")
  > while not os.path.exists("$PWD/gate"):
  >     time.sleep(0.1)
  > END
  $ new_hook launcher execjob_launch <<'END'
  > import pbs
  > pbs.logmsg(pbs.LOG_DEBUG, "launching on " + pbs.get_local_nodename())
  > END
  $ is_logged() { grep -q "$2" $PBS_HOME/nodes/$1/mom_logs/*; }
  $ J=$(u1 qsub -j oe -o log -l select=2:ncpus=4 <<< 'pbsdsh -n 1 -- /bin/true')
  $ eventually is_logged n2 'waiting for the gate'
  $ touch gate; wait_done $J

So does what it logs before a task.

  $ eventually is_logged n2 'launching on n2'
