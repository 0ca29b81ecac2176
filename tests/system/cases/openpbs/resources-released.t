Operators see what a job has given up under `restrict_res_to_release_on_suspend`, until it goes on.

  $ . "$CONFORMANCE/lib.sh"
  $ qmgr -c 'set server restrict_res_to_release_on_suspend = ncpus'
  $ J=$(sleeper -l select=1:ncpus=2:mem=1gb:host=n1); wait_up $J; qsig -s suspend $J; wait_state $J S
  $ qstat -f $J | grep -Eo 'resources?_released.*'
  resources_released = (n1:ncpus=2)
  resource_released_list.ncpus = 2
  $ u1 qstat -f $J | grep -Eo 'job_state.*|resources?_released.*'
  job_state = S
  $ qsig -s resume $J; wait_state $J R; qstat -f $J | grep -Eo 'job_state.*|resources?_released.*'
  job_state = R
