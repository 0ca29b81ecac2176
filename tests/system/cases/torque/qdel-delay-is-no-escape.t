No order of its owner's lets a job that ignores signals outlive its walltime by more than the site's delay.

  $ . "$CONFORMANCE/lib.sh"; qmgr -c 'set server kill_delay = 1'
  $ DEAF="trap '' TERM HUP INT USR1"; LOOP='touch $PBS_O_WORKDIR/up.$PBS_JOBID; while :; do sleep 0.2; done'
  $ start() { j=$(echo "$1" | u1 qsub -l walltime=6 "${@:2}"); eventually test -e up.$j; }

The delay comes from the job, or from qdel, again and again.

  $ start "$DEAF; $LOOP" -K 1000000; own=$j; u1 qdel $j
  $ start "$DEAF; $LOOP"; repeated=$j; u1 qdel -W 1000000 $j
  $ again() { u1 qdel -W 1000000 $repeated; is_over $repeated; }

The script obeys, and leaves a process that does not.

  $ start "($DEAF; $LOOP) & wait"; child=$j; u1 qdel -W 1000000 $j

A suspended job runs again when it is deleted.

  $ start "$DEAF; $LOOP"; suspended=$j; qsig -s suspend $j; u1 qdel -W 1000000 $j

Signals do not stop the clock.

  $ start "$DEAF; $LOOP" -K 1000000; signalled=$j; for signal in TERM STOP CONT USR1 STOP; do u1 qsig -s $signal $j; done
  $ eventually again; for j in $own $child $suspended $signalled; do wait_done $j; done

Within the walltime, the owner's delay stands.

  $ j=$(echo "trap 'sleep 3; echo saved; exit' TERM; $LOOP" | u1 qsub -l walltime=100 -o saved); eventually test -e up.$j
  $ u1 qdel -W 50 $j; wait_done $j; cat saved
  saved

A CPU time limit holds during that delay too.

  $ j=$(echo "$DEAF; touch \$PBS_O_WORKDIR/spins; while :; do :; done" | u1 qsub -l cput=2); eventually test -e spins
  $ u1 qdel -W 1000000 $j; wait_done $j
