The server words a whole listing, over several pages, just as the command words the jobs that it names.

  $ . "$CONFORMANCE/lib.sh"
  $ seq 600 | u1 xargs -I{} -P2 qsub -h -N job{} -- /bin/true >/dev/null
  $ for asked in walltime=60 walltime=60 walltime=90 select=2:ncpus=1 nodes=1:ppn=2; do held -l $asked -v "LONG=$(printf 'é%.0s' {1..150})"; done >/dev/null
  $ qmgr -c 'create queue other queue_type = execution, enabled = true'
  $ { held -v A=1; held -v A=1 -q other; held -v A=2 -q other; echo true | u2 qsub -h; held -v A=2 -q other; } >/dev/null
  $ same() { diff <(u1 env "$@") <(u1 env "$@" $(qselect)) && u1 env "$@" | grep -c '^Job Id: \| H '; }
  $ same qstat -f; same PBS_DIALECT=torque qstat -f; same qstat
  610
  610
  610
