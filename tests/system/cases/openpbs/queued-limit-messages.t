A refusal says which limit on queued jobs was reached, and whether that counts only the jobs that wait.

  $ . "$CONFORMANCE/lib.sh"
  $ R=$(sleeper); wait_up $R; qstop workq; sleeper >/dev/null
  $ refusal() { qmgr -c "set $1 $2 = \"$3\""; echo true | u1 qsub 2>&1; qmgr -c "unset $1 $2"; }
  $ for limit in o:PBS_ALL u:pbsuser1 u:PBS_GENERIC g:PBS_GENERIC; do
  >   for place in server 'queue workq'; do refusal "$place" queued_jobs_threshold "[$limit=1]"; done
  > done
  qsub: Maximum number of jobs in 'Q' state already in complex
  qsub: Maximum number of jobs in 'Q' state already in queue workq
  qsub: Maximum number of jobs in 'Q' state for user pbsuser1 already in complex
  qsub: Maximum number of jobs in 'Q' state for user pbsuser1 already in queue workq
  qsub: would exceed complex's per-user limit of jobs in 'Q' state
  qsub: would exceed queue generic's per-user limit of jobs in 'Q' state
  qsub: would exceed complex's per-group limit of jobs in 'Q' state
  qsub: would exceed queue workq's per-group limit of jobs in 'Q' state
  $ for limit in o:PBS_ALL u:pbsuser1 g:PBS_GENERIC; do refusal server queued_jobs_threshold_res.ncpus "[$limit=1]"; done
  qsub: would exceed limit on resource ncpus in complex for jobs in 'Q' state
  qsub: would exceed user pbsuser1's limit on resource ncpus in complex for jobs in 'Q' state
  qsub: would exceed per-group limit on resource ncpus in complex for jobs in 'Q' state
  $ refusal 'queue workq' max_queued '[u:PBS_GENERIC=2]'
  qsub: would exceed queue generic's per-user limit

The running job does not count against a threshold, and an array counts as its elements that wait.

  $ qmgr -c 'set server queued_jobs_threshold = "[u:PBS_GENERIC=4]"'; qdel $(qselect -s Q); qstart workq
  $ sleeper -l select=1:ncpus=4:host=n2 -J 1-5 2>&1 | grep -c 'would exceed'
  1
  $ qdel $R; wait_done $R; A=$(sleeper -l select=1:ncpus=4:host=n2 -J 1-4); wait_state $(subjob $A 1) R
  $ qstop workq; echo true | u1 qsub -z; echo true | u1 qsub -z 2>&1 | grep -c 'would exceed'
  1
