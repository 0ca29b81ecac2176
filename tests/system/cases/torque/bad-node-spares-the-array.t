A node that cannot make a job's temporary folder is at fault, not the job, so it must not end one waiting job after another.

  $ . "$CONFORMANCE/lib.sh"
  $ echo "\$tmpdir $PWD/unmounted/scratch" >$PBS_HOME/nodes/n1/mom_priv/config
  $ kill -HUP $(cat $PBS_HOME/nodes/n1/mom_priv/mom.lock)
  $ a=$(echo 'sleep 1; touch $PBS_O_WORKDIR/done.$PBS_ARRAYID' | u1 qsub -t 1-16 -j oe -o /dev/null)
  $ PATIENCE=60 reach C $a
  $ ls done.* | wc -l
  16
