Elements that are given one file all add to it, also if a variable names its folder.

  $ . "$CONFORMANCE/lib.sh"
  $ j=$(echo 'echo $PBS_ARRAY_INDEX' | u1 qsub -J 1-3%1 -j oe -o '$PBS_O_WORKDIR/all'); wait_done "$j"; sort all | xargs
  1 2 3

With -R, an element that succeeds leaves out its own lines, and removes nobody else's.

  $ j=$(echo 'echo $PBS_ARRAY_INDEX; [ $PBS_ARRAY_INDEX != 1 ]' | u1 qsub -J 1-3%1 -j oe -R oe -o failed); wait_done "$j"; cat failed
  1
