A job's own prologue counts as its walltime, even where staging does not, and even if it stops the process that times it.

  $ . "$CONFORMANCE/lib.sh"; touch input
  $ printf '#!/bin/sh\nkill -STOP $PPID\nwhile :; do sleep 0.2; done\n' >stall; chmod 755 stall
  $ j=$(echo true | u1 qsub -l walltime=2,prologue=$PWD/stall -W sandbox=PRIVATE -W stagein=in@head:$PWD/input); wait_done $j
  $ qstat -xfw $j | grep -o 'exceeded.*'
  exceeded resource walltime

The time of its own epilogue is charged too.

  $ printf '#!/bin/sh\nsleep 2\n' >slow; chmod 755 slow
  $ j=$(echo true | u1 qsub -l epilogue=$PWD/slow); wait_done $j
  $ [[ $(attrs $j resources_used.walltime) > 'resources_used.walltime = 00:00:01' ]]
