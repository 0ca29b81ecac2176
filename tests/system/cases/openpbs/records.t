A job leaves lines in the accounting log and the daemons' logs, and tracejob gathers them.

  $ . "$CONFORMANCE/lib.sh"
  $ J=$(echo 'exit 3' | u1 qsub -N books -A lab -l select=1:ncpus=2,walltime=60); wait_done $J
  $ grep -h ";$J;" $PBS_HOME/server_priv/accounting/* >lines; cut -d';' -f2 lines | xargs
  Q S E
  $ tail -1 lines | cut -d';' -f4 | tr ' ' '\n' | grep -E '^(user|account|jobname|queue|exec_host|Exit_status|Resource_List.(ncpus|walltime))=' | sort
  Exit_status=3
  Resource_List.ncpus=2
  Resource_List.walltime=00:01:00
  account="lab"
  exec_host=n1/0*2
  jobname=books
  queue=workq
  user=pbsuser1
  $ tracejob ${J%.head} >trace; head -3 trace | mask $J; tail -n +4 trace | awk '{ print $3 }' | sort -u | xargs
  
  Job: J1.head
  
  A M S
  $ u1 tracejob $J | tail -n +4 | awk '{ print $3 }' | sort -u | xargs; tracejob -m -a $J | grep -c Exit_status=3
  M S
  1
  $ tracejob 99999
  tracejob: Couldn't find Job Id 99999 in logs of past 1 day
