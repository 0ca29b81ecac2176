A job that got a place from qalter, and has no select, can be retried and replayed.

  $ . "$CONFORMANCE/lib.sh"
  $ qmgr -c 'set server job_history_enable = True'
  $ for request in ncpus=2,mem=1gb nodes=2:ppn=1 walltime=60; do j=$(echo true | u1 qsub -h -l $request); u1 qalter -l place=excl $j; u1 qrls $j; wait_done $j; wait_done $(u1 pawl retry $j); done
  $ pawl simulate --history --json | jq -c '[.before.jobs, .not_run.before]'
  [6,{}]
