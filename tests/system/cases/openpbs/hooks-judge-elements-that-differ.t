A qalter of an array reaches elements that were altered on their own, so modifyjob hooks judge those too.

  $ . "$CONFORMANCE/lib.sh"; qmgr -c 'create hook area event=modifyjob'
  $ qmgr -c 'import hook area application/x-python default -' <<'END'
  > import pbs
  > e = pbs.event()
  > now = lambda name: int(e.job.Resource_List[name] or e.job_o.Resource_List[name])
  > if now("ncpus") * now("walltime") > 100:
  >     e.reject("too large")
  > END
  $ j=$(echo true | u1 qsub -h -J 1-3 -l ncpus=1,walltime=10); wide=${j/'[]'/[2]}
  $ u1 qalter -l ncpus=2 $wide
  $ u1 qalter -l walltime=80 $j 2>&1 | grep -o 'too large'
  too large
  $ u1 qalter -l walltime=40 $j; attrs $wide Resource_List.walltime
  Resource_List.walltime = 00:00:40
