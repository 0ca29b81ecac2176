pbs_rsub -W qmove makes a reservation for a queued job, as soon as it fits, and moves the job in.

  $ . "$CONFORMANCE/lib.sh"
  $ A=$(sleeper -l select=2:ncpus=4,walltime=1:00:00); wait_up $A
  $ B=$(sleeper -l select=1:ncpus=3,walltime=20:00); wait_attr $B comment .
  $ R=$(u1 pbs_rsub -W qmove=$B | cut -d' ' -f1); wait_resv $R RESV_CONFIRMED
  $ pbs_rstat -f $R | grep -E '^(reserve_duration|Resource_List.(ncpus|select|walltime))' | sort
  Resource_List.ncpus = 3
  Resource_List.select = 1:ncpus=3
  Resource_List.walltime = 00:20:00
  reserve_duration = 1200
  $ wait_attr $B queue '^R'; attrs $B job_state queue | mask_resv
  job_state = Q
  queue = RN
  $ u1 pbs_rsub -W qmove=$A | mask_resv
  RN.head UNCONFIRMED
  $ u1 pbs_rsub -W qmove=9999999
  Job 9999999.head does not exist
  [2]
