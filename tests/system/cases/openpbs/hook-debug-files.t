A hook with debug=true leaves its event, its result and what it has read. The event can be run again.

  $ . "$CONFORMANCE/lib.sh"
  $ new_hook rename queuejob <<'END'
  > import pbs
  > job = pbs.event().job
  > job.Job_Name = f"{job.Job_Name}-{job.Variable_List['WORD']}-{pbs.server().queue('workq').queue_type}"
  > END
  $ qmgr -c 'set hook rename debug=true'
  $ J=$(u1 qsub -h -N old -v WORD=new <<< true); cd $PBS_HOME/server_priv/hooks/tmp
  $ grep -h 'Job_Name\|queue_type' hook_queuejob_rename_*.{in,out,data}
  pbs.event().job.Job_Name=old
  pbs.event().job.Job_Name=old-new-1
  pbs.server().queue(workq).queue_type=Execution
  $ stat -c %a hook_*.in
  600
  $ pbs_python --hook -i hook_*.in $CASE_DIR/rename.py | diff - hook_*.out

The folder keeps the newest 100 runs, and fewer if they are large.

  $ touch -d '1 minute ago' hook_queuejob_old_{1..150}.{in,out,data}
  $ J=$(cd $CASE_DIR; u1 qsub -h -v WORD=new <<< true); ls | wc -l; ls hook_queuejob_rename_* | wc -l
  300
  6
  $ truncate -s 65M hook_queuejob_large_1.in; touch -d '30 seconds ago' hook_queuejob_large_1.in
  $ J=$(cd $CASE_DIR; u1 qsub -h -v WORD=new <<< true); ls | cut -d_ -f3 | uniq -c | fields
  9 rename
