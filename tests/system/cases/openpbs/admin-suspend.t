`qsig -s admin-suspend` puts a job's node into maintenance, and only `admin-resume` takes it out.

  $ . "$CONFORMANCE/lib.sh"
  $ J=$(sleeper -l select=1:ncpus=1:host=n1); wait_up $J; qsig -s admin-suspend $J; wait_state $J S
  $ node_attr n1 state; test "$(node_attr n1 maintenance_jobs)" = $J
  maintenance
  $ qsig -s resume $J 2>&1 | grep -c 'Job can not be resumed with the requested resume signal'
  1
  $ qsig -s admin-resume $J; wait_state $J R; node_attr n1 state
  free
