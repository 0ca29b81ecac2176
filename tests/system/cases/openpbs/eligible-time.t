With `eligible_time_enable`, a job shows its eligible time, and a manager sees what it accrues.

  $ . "$CONFORMANCE/lib.sh"
  $ qmgr -c 'set server eligible_time_enable = true'
  $ A=$(echo true | u1 qsub -h); job_attr $A accrue_type; job_attr $A eligible_time
  1
  00:00:00
  $ u1 qstat -f $A | grep -c -e accrue_type -e eligible_time
  1

An operator can set it, and the record of the job's end has it.

  $ qalter -W eligible_time=2:00:00 $A; qrls $A; wait_done $A
  $ eventually grep -rq ";E;$A;.* eligible_time=02:00:[0-9][0-9] run_count=1" $PBS_HOME/server_priv/accounting
  $ qmgr -c 'set server eligible_time_enable = false'
