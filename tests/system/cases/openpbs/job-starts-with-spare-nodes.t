A hook adds a spare chunk to each job, and another gives it back before the script begins.

  $ . "$CONFORMANCE/lib.sh"
  $ new_hook pad queuejob <<'END'
  > import pbs
  > job = pbs.event().job
  > job.Resource_List["site"] = str(job.Resource_List["select"])
  > job.Resource_List["select"] = job.Resource_List["select"] + "+1:ncpus=4"
  > job.tolerate_node_failures = "job_start"
  > END
  $ new_hook prune execjob_launch <<'END'
  > import pbs
  > event = pbs.event()
  > for node in event.vnode_list_fail.values():
  >     node.state = pbs.ND_OFFLINE
  > kept = event.job.release_nodes(keep_select=event.job.Resource_List["site"])
  > event.env["KEPT"] = kept.exec_host
  > END
  $ echo 'cat "$PBS_NODEFILE"; echo "$KEPT"; while qstat -f $PBS_JOBID | grep -q "exec_host.*n2"; do sleep 0.1; done' >job.sh
  $ output_of -l select=1:ncpus=4 job.sh
  n1
  n1/0*4

The accounting log has a second start, and ends with what the script had.

  $ eventually grep -q ";E;$JOB;" $PBS_HOME/server_priv/accounting/*
  $ grep -h ";[SsuceE];$JOB;" $PBS_HOME/server_priv/accounting/* | sed -E 's/^[^;]*;(.);.* (exec_host=[^ ]*) .*/\1 \2/'
  S exec_host=n1/0*4+n2/0*4
  s exec_host=n1/0*4
  E exec_host=n1/0*4

The job also starts if the spare node refuses it, and the hook can then take that node offline.

  $ new_hook sick execjob_begin <<< 'import pbs; pbs.event().job.in_ms_mom() or pbs.event().reject("bad node")'
  $ output_of -l select=1:ncpus=4 job.sh
  n1
  n1/0*4
  $ node_attr n2 state
  offline

Of the chunks that would do, it keeps those that are no larger than needed.

  $ echo 'import pbs; print(pbs.event().job.release_nodes("ncpus=3+ncpus=2").exec_host)' >try.py
  $ sed 's/^/pbs.event()./' <<'END' | pbs_python --hook try.py | grep /0
  > type=execjob_launch
  > job.tolerate_node_failures=all
  > job.Resource_List[site]=x
  > job.schedselect=2:ncpus=3+2:ncpus=2
  > job.exec_host=a/0*3+b/0*3+c/0*2+d/0*2
  > job.exec_vnode=(a:ncpus=3)+(b:ncpus=3)+(c:ncpus=2)+(d:ncpus=2)
  > END
  a/0*3+c/0*2

A hook that runs as the job's owner can release no node, and is told so.

  $ printf 'pbs.event().%s\n' type=execjob_launch user=pbsuser job.tolerate_node_failures=all | pbs_python --hook try.py 2>&1 | grep -o 'NotImplementedError: .*'
  NotImplementedError: release_nodes() is not for a hook with user=pbsuser
