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
