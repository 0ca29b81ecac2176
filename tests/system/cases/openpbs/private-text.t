Whatever quotes a script, its variables or its arguments is shown only to the job's owner and to managers.

  $ . "$CONFORMANCE/lib.sh"
  $ printf '#PBS -v KEY=secret1,DATA=$HOME/x\n#PBS -v A=one,secret2\n#PBS -F "--token secret3 $HOME"\ntrue\n' >job.sh
  $ WARNED=$(u1 qsub -h job.sh)
  $ FAILED=$(u1 qsub -v DIR=secret4 -o '/nowhere/$DIR/out' -- /bin/true); wait_done $FAILED
  $ RAN=$(u1 qsub -v NAME=secret5 -o '/home/pbsuser1/$NAME' -- /bin/true); wait_done $RAN
  $ all() {
  >   for job in $WARNED $FAILED $RAN; do $1 pawl why $job; $1 pawl why --json $job; $1 qstat -xf $job; $1 checkjob $job; done
  >   $1 pawl history -a --json; $1 pawl wait --json $FAILED $RAN
  > }
  $ all u1 2>&1 | grep -o 'secret[0-9]' | sort -u | xargs
  secret1 secret2 secret3 secret4 secret5
  $ all u2 2>&1 | grep -c secret
  0
  [1]
