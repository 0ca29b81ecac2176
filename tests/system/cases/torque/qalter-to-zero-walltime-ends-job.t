A walltime of zero is a limit of zero: lowering a running job's walltime to it ends the job.

  $ . "$CONFORMANCE/lib.sh"
  $ J=$(echo ": >$PWD/up; $AWAIT_GO" | u1 qsub -l walltime=1:00:00); reach R $J; eventually test -e up
  $ u1 qalter -l walltime=0 $J; reach C $J; attrs $J exit_status
  exit_status = -11
