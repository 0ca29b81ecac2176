Finished jobs are not counted in total_jobs, and are there again when history has been switched off and on.

  $ . "$CONFORMANCE/lib.sh"
  $ A=$(echo true | u1 qsub); B=$(held); wait_done $A; qstat -x | awk 'NR > 2 { print $5 }' | xargs
  F H
  $ qstat -B | awk 'NR == 3 { print $3 }'
  1
  $ qmgr -c 'set server job_history_enable = false'; qmgr -c 'set server job_history_enable = true'
  $ states $A
  F
  $ qselect -x | mask $A $B
  J1.head
  J2.head
