After a restore, a job lacks the node that it has released since the backup. A requeue gives it its whole request back.

The case has a cluster of its own, since a restore needs the server stopped.

  $ . "$CONFORMANCE/lib.sh"
  $ pawl=$(realpath "$(command -v pawl)"); export PBS_HOME=$CASE_DIR/own
  $ $pawl up --home $PBS_HOME --name head --node a:ncpus=1 --node b:ncpus=1 --detach >/dev/null 2>&1
  $ J=$(sleeper -l select=ncpus=1:host=a+ncpus=1:host=b); wait_up $J
  $ $pawl backup copy
  $ u1 pbs_release_nodes -j $J b
  $ qterm -t quick; eventually $pawl restore copy
  $ $pawl up --home $PBS_HOME --detach >/dev/null 2>&1
  $ K=$(sleeper -l select=ncpus=1:host=b); wait_up $K; attrs $J job_state exec_host Resource_List.ncpus run_count
  job_state = R
  exec_host = a/0
  Resource_List.ncpus = 1
  run_count = 1
  $ eventually qrerun $J; wait_state $J Q; attrs $J Resource_List.ncpus
  Resource_List.ncpus = 2
  $ qdel $J $K; wait_done $K; $pawl down --home $PBS_HOME >/dev/null 2>&1
