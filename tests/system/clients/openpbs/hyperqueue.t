The command lines of HyperQueue's allocator, replayed.

  $ . "$CLIENTS/lib.sh"
  $ allocation() { printf '%s\n' '#!/bin/bash' '#PBS -l select=2' '#PBS -N hq-1-1' "#PBS -o $PWD/stdout" "#PBS -e $PWD/stderr" '#PBS -l walltime=00:05:00' "$1" >hq-submit.sh; u1 qsub "${@:2}" hq-submit.sh; }
  $ allocation "pbsdsh -- bash -l -c '$PBS_HOME/bin/qstat -f \$PBS_JOBID -F json | jq -r .Jobs[].Resource_List.walltime,env.PBS_ENVIRONMENT'"
  1.head
  $ wait_done 1; sort stdout
  00:05:00
  00:05:00
  PBS_BATCH
  PBS_BATCH
  $ allocation 'exit 3'; allocation 'sleep 300'; allocation true -h; u1 qdel 4.head; wait_done 2; wait_state 3 R
  2.head
  3.head
  4.head
  $ qstat -f 1.head -f 2.head -f 3.head -F json -x | jq -c '.Jobs[] | [.job_state, .Exit_status, (.stime, .mtime | strptime("%a %b %d %H:%M:%S %Y") | length)]'
  ["F",0,8,8]
  ["F",3,8,8]
  ["R",null,8,8]
  $ u1 qdel 3.head; outcomes
  deleted failed succeeded
