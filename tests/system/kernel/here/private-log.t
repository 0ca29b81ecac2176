An agent's log quotes none of a job's variables, even when they are why the job failed.

  $ . "$WORK/lib.sh"; pawl up --detach --node box:ncpus=2 >/dev/null
  $ unopened=$(submit -v KEY=hunter2 -o '/none/$KEY/x' true); wait_state $unopened F
  $ uncopied=$(submit -v KEY=hunter2 -W 'stageout=$KEY@box:/srv/copy' true); wait_state $uncopied F
  $ job_attr $unopened comment | grep -c hunter2; job_attr $uncopied comment | grep -c hunter2
  1
  1
  $ grep -ho -e 'Ended: .*' -e 'its files are kept on box' $MOM/../mom_logs/*
  Ended: NotStarted
  Ended: Exited(0)
  its files are kept on box
  $ as bert grep -rls hunter2 /var/spool/pawl/nodes /var/tmp
  [2]
  $ pawl down >/dev/null
