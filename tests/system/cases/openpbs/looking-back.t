Waiting for jobs, searching them, judging them and trying them again.

  $ . "$CONFORMANCE/lib.sh"
  $ echo 'echo "$PBS_ARRAY_INDEX" >>$PBS_O_WORKDIR/ran; [ -e $PBS_O_WORKDIR/mended ] || exit $((PBS_ARRAY_INDEX % 3 == 0))' |
  >     u1 qsub -J 1-10 -N +Sweep -l select=1:ncpus=2:mem=2gb,walltime=1:00:00 -P lab -A '=1+1'
  1[].head
  $ echo 'sleep 300' | u2 qsub -l walltime=1 -N slow; u1 pawl wait '1[]' 2
  2.head
  1[].head failed: Of its elements, 7 succeeded, 3 failed and 0 were deleted.
  2.head timeout: * (glob)
  [1]
  $ held >/dev/null; u1 pawl wait --timeout 1 3; echo $?; u1 pawl wait 3 99; u1 qdel 3
  pawl: not all of the jobs have ended in that time
  124
  pawl: there is no job 99.head

The history is the caller's own unless more is asked for.

  $ found() { "$@" --json | jq -r '[.[].id | rtrimstr(".head")] | sort | join(" ")'; }
  $ found u2 pawl history; found u2 pawl history -a --outcome failed since yesterday; found pawl history -N SLOW -q workq
  2
  1[3] 1[6] 1[9] 1[]
  2
  $ found pawl history --outcome deleted,timeout; found pawl history --node "$(job_attr 2 exec_host | cut -d / -f 1)" -u pbsuser2
  2 3
  2
  $ pawl history --json until 1 hour ago; pawl history --json -u "x' or 1=1 --"; pawl history --json -N %; pawl history --json --node n
  []
  []
  []
  []
  $ pawl history since tomorow 2>&1 | cut -c 1-30; pawl history -n 2 | wc -l
  pawl: * (glob)
  3
  $ pawl history --csv -n 1 -N sweep | cut -d , -f 2,5,6
  name,account,project
  '+Sweep,'=1+1,lab

A report says what to ask for next time, and what to run again.

  $ u1 pawl report '1[]' | grep -E '^(Next|Failed)'; u2 pawl report 2 --json | jq -r '.job.state, .better_request'
  Next time: -l select=1:ncpus=?:mem=128mb -l walltime=00:05:00 (glob)
  Failed: -J 3-9:3
  timeout
  -l walltime=* (glob)
  $ pawl report --by project --since today --json | jq -c 'sort_by(.name)[] | [.name, .jobs, .cpu_hours > 0]'
  ["_pbs_project_default",1,true]
  ["lab",10,true]
  $ touch mended; : >ran; u2 pawl retry '1[]'; u1 pawl retry '1[]' -l walltime=10:00; u1 pawl wait '4[]'; sort ran | xargs
  pawl: job 1 is someone else's
  4[].head
  4[].head succeeded: * (glob)
  3 6 9
  $ attrs '4[]' Job_Name project Resource_List.ncpus Resource_List.walltime
  Job_Name = +Sweep
  project = lab
  Resource_List.ncpus = 2
  Resource_List.walltime = 00:10:00

On a terminal, the wait has a bar.

  $ u1 script -qec 'pawl wait 4[]' /dev/null </dev/null | tr '\r' '\n' | grep -ao '3/3 ended.*running' | uniq
  3/3 ended, 0 failed, 0 running

A site that hides jobs from other users hides their history too.

  $ qmgr -c 'set server query_other_jobs = false'; found u2 pawl history -a; u2 pawl report --json | jq -r '.[].name'
  2
  pbsuser2
