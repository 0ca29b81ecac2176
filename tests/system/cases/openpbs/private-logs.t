Only the account that runs the daemons can read their logs. For everyone else, tracejob asks the server.

  $ . "$CONFORMANCE/lib.sh"
  $ cat >tell.py <<END
  > import pbs
  > job = pbs.event().job
  > pbs.logjobmsg(job.id, "Job Rerun, says a hook, with " + job.Variable_List.get("TOLD", "nothing"))
  > END
  $ qmgr -c 'create hook tell event=runjob'; qmgr -c 'import hook tell application/x-python default tell.py'
  $ FAILED=$(u1 qsub -N plans -v DIR=secret1,TOLD=secret2 -o '/nowhere/$DIR/out' -- /bin/true); wait_done $FAILED
  $ qmgr -c 'delete hook tell'
  $ UNSENT=$(u1 qsub -N plans -W stageout=/nowhere/secret3@head:/nowhere/x -- /bin/true); wait_done $UNSENT
  $ HELD=$(u1 qsub -N plans -h -- /bin/true); u1 qalter -W job_arguments=secret4 $HELD 2>/dev/null; JOBS="$FAILED $UNSENT $HELD"
  $ secrets() { "$@" 2>&1 | grep -o 'secret[0-9]' | sort -u | xargs; }
  $ secrets tracejob -a $JOBS; secrets u1 tracejob $JOBS; cmp <(tracejob -a $JOBS) <(u1 tracejob -p $PBS_HOME $JOBS)
  secret1 secret2
  secret1 secret2

Others see what happened to a job, and nothing that could quote its script, variables or arguments.

  $ secrets u2 tracejob $JOBS
  
  $ u2 tracejob $UNSENT | tail -n +4 | awk '{ print $3, $4, $5 }' | cut -d= -f1 | sort
  M Started, pid
  S Exit_status
  S Job Queued
  S Job Run
  S dequeuing from
  S enqueuing into
  $ u2 grep -rlse plans -e pbsuser1 $PBS_HOME --exclude={pawl,pawl-qsub}
  [2]

With query_other_jobs off, another's job looks like one that never was, and refusals do not name its owner.

  $ qmgr -c 'set server query_other_jobs = false'; u2 tracejob $JOBS 2>&1 | mask $JOBS
  tracejob: Couldn't find Job Id J1.head in logs of past 1 day
  tracejob: Couldn't find Job Id J2.head in logs of past 1 day
  tracejob: Couldn't find Job Id J3.head in logs of past 1 day
  $ RUNS=$(sleeper); wait_up $RUNS; qmgr -c 'create hook pass event=modifyjob'; echo pass | qmgr -c 'import hook pass application/x-python default -'
  $ { u2 pawl attach $RUNS -- true; u2 pawl logs $RUNS; u2 script -qc "qalter -N mine $RUNS" /dev/null; } 2>&1 </dev/null | grep -c pbsuser1
  0
  [1]
  $ qmgr -c 'delete hook pass'; u1 qdel $RUNS $HELD

An owner can still trace a job that has left the history.

  $ qdel -x $FAILED; qstat -x $FAILED 2>&1 | grep -c Unknown; secrets u1 tracejob $FAILED; u2 tracejob $FAILED 2>/dev/null | wc -l
  1
  secret1 secret2
  0

A resource that users may not see is left out of the line for a job's start.

  $ qmgr -c 'create resource unseen type=long,flag=nhi'; qmgr -c 'set node n1 resources_available.unseen = 4'
  $ J=$(u1 qsub -h -- /bin/true); qalter -l select=1:ncpus=1:unseen=2 $J; u1 qrls $J; wait_done $J
  $ tracejob $J | grep -o 'on exec_vnode.*'; u1 tracejob $J | grep -o 'on exec_vnode.*'
  on exec_vnode (n1:ncpus=1:unseen=2)
  on exec_vnode (n1:ncpus=1)
