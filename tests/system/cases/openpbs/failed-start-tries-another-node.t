A job that one node has failed to start goes to another node that is idle, instead of back to the same one.

  $ . "$CONFORMANCE/lib.sh"
  $ prologue=$PBS_HOME/nodes/n1/mom_priv/prologue
  $ printf '#!/bin/sh\nexit 2\n' >"$prologue"; chmod 700 "$prologue"
  $ job=$(u1 qsub -- /bin/true); wait_done $job
  $ attrs $job job_state exec_host
  job_state = F
  exec_host = n2/0
