A walltime of zero is a limit of zero: lowering a running job's walltime to it ends the job.

  $ . "$CONFORMANCE/lib.sh"
  $ J=$(sleeper -l walltime=1:00:00); wait_up $J
  $ u1 qalter -l walltime=0 $J; wait_done $J; attrs $J Exit_status
  Exit_status = -29
