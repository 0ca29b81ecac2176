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

That epilogue has what is left of the walltime and the kill delay, and no more of its cput.

  $ qmgr -c 'set server kill_delay = 1'
  $ printf '#!/bin/sh\ntouch %s/epilogue.$1\nwhile :; do :; done\n' $PWD >endless; chmod 755 endless
  $ for limit in walltime=1 cput=1; do
  >   j=$(echo true | u1 qsub -l $limit,epilogue=$PWD/endless -e errors.$limit); wait_done $j; cat errors.$limit
  > done
  =>> PBS: the job's epilogue was killed, since the job's time was over
  =>> PBS: the job's epilogue was killed, since the job's time was over

qdel ends it too.

  $ j=$(echo true | u1 qsub -l epilogue=$PWD/endless); eventually test -e epilogue.$j; u1 qdel $j; wait_done $j

A forced deletion frees the job's slots at once, so no kill delay follows it.

  $ qmgr -c 'set server kill_delay = 300'
  $ j=$(echo "touch $PWD/began; sleep 300" | u1 qsub -l epilogue=$PWD/endless -e errors.forced); eventually test -e began
  $ u1 qdel -W force $j; eventually grep -s 'epilogue was killed' errors.forced >/dev/null

An epilogue that is running when its job is suspended has one more delay.

  $ qmgr -c 'set server kill_delay = 1'
  $ j=$(echo true | u1 qsub -l epilogue=$PWD/endless); eventually test -e epilogue.$j; qsig -s suspend $j; wait_done $j

One that cannot be run is reported.

  $ j=$(echo true | u1 qsub -l epilogue=/no/such -e errors.missing); wait_done $j; cat errors.missing
  =>> PBS: the job's epilogue cannot be run: No such file or directory (os error 2)
