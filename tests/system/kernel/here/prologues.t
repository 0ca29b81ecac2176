Prologues and epilogues run in TORQUE's order, with its arguments, and see none of the job's variables.

  $ . "$WORK/lib.sh"; pawl up --node box:ncpus=2 --node other:ncpus=2 --detach >/dev/null
  $ OTHER=${MOM/box/other}
  $ script $MOM/prologue <<<'echo "prologue $(id -un) $1 $2 $3 $4 $6 $7 $PWD [$EVIL$LD_PRELOAD$BASH_ENV$PYTHONPATH] $PATH"'
  $ script $MOM/prologue.user <<<'echo "prologue.user $(id -un)"'
  $ script $MOM/epilogue.user <<<'echo "epilogue.user $(id -un)"; (setsid sleep 777 &)'
  $ script $MOM/epilogue <<<'echo "epilogue $(id -un) $8 ${10}"; ps -u anna -o args= | grep "sleep 777"'
  $ script $OTHER/prologue.parallel <<<'echo "before $PBS_NODENUM" >>/srv/sister'
  $ script $OTHER/epilogue.parallel <<<'echo "after $PBS_NODENUM" >>/srv/sister'
  $ job -N wide -A lab -l nodes=2 -v EVIL=1,BASH_ENV=/srv/none,PYTHONPATH=/srv,LD_PRELOAD=libm.so.6,PATH=/srv:/usr/bin 'echo "body $EVIL $LD_PRELOAD"; exit 3'
  prologue root 1.box anna anna wide workq lab / [] /usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
  prologue.user anna
  body 1 libm.so.6
  epilogue.user anna
  epilogue root workq 3
  [3]
  $ cat sister; rm $MOM/*logue* $OTHER/*logue*
  before 1
  after 1

Exit code 1 ends a job that has no other node to try, and any other, or the alarm, has it tried again. Root opens no file of the job's either way.

  $ echo intact >/srv/canary; anna ln -s /srv/canary /home/anna/link
  $ script $MOM/prologue <<<'echo "no licence" >&2; exit 1'
  $ job -l host=box 'echo ran'
  no licence
  =>> PBS: job not started: the prologue on box exited with 1
  pawl run: * and failed: the prologue on box exited with 1 (glob)
  [1]
  $ linked=$(submit -l host=box -o /home/anna/link true); wait_state $linked F; cat canary
  intact
  $ configure '$prologalarm 1'
  $ script $MOM/prologue <<<'mkdir /srv/once 2>/dev/null && exit 2; mkdir /srv/twice 2>/dev/null && sleep 1000; exit 0'
  $ again=$(submit -l host=box 'echo ran'); wait_state $again F; cat $again.box.OU; job_attr $again run_count
  ran
  3

A script that others could have written is not run.

  $ chmod 777 $MOM/prologue; stuck=$(submit -l host=box true); eventually says 'no other writer' job_attr $stuck comment
  $ qdel $stuck; rm $MOM/prologue

A health check takes the node offline, and brings it back.

  $ script /var/spool/check <<<'[ ! -e /srv/sick ] || echo "ERROR disk full"'
  $ touch sick; configure '$node_check_script /var/spool/check' '$node_check_interval 1s,jobstart'
  $ eventually says offline node_attr box state; node_attr box comment
  ERROR disk full
  $ waiter=$(submit -l host=box true); job_attr $waiter job_state; rm sick; wait_state $waiter F; node_attr box state
  Q
  free

A site's scripts take CRIU's place.

  $ script /var/spool/save <<<'cp /srv/step "$2/step"'
  $ script /var/spool/restart <<<'echo "resumed $1 at $(cat "$2/step")" >/srv/resumed; exit 5'
  $ configure '$action checkpoint 30 !/var/spool/save %jobid %path' '$action restart 30 !/var/spool/restart %login %path'
  $ saved=$(submit -c enabled -l host=box "echo 42 >/srv/step; $PAUSE"); wait_up $saved
  $ anna qhold $saved; wait_state $saved H; anna qrls $saved; wait_state $saved F; cat resumed; job_attr $saved Exit_status
  resumed anna at 42
  5

A prologue that refuses a job with a checkpoint holds it, and the job later goes on from there.

  $ rm resumed; saved=$(submit -r n -c enabled -l host=box "echo 43 >/srv/step; $PAUSE"); wait_up $saved
  $ anna qhold $saved; wait_state $saved H; script $MOM/prologue <<<'exit 1'; anna qrls $saved
  $ eventually says 'exited with 1' job_attr $saved comment; job_attr $saved job_state
  H
  $ rm $MOM/prologue; anna qrls $saved; wait_state $saved F; cat resumed
  resumed anna at 43

When its node is taken down, the script may take longer than the kill delay.

  $ rm resumed; script /var/spool/save <<<'sleep 3; cp /srv/step "$2/step"'; qmgr -c 'set server kill_delay = 1'
  $ saved=$(submit -r n -c enabled -l host=box "echo 44 >/srv/step; $PAUSE"); wait_up $saved
  $ pawl down >/dev/null; pawl up --detach >/dev/null; wait_state $saved F; cat resumed; qmgr -c 'unset server kill_delay'
  resumed anna at 44

A job runs on under such a script, so neither a slow one nor many of them give it more than its walltime.

  $ script /var/spool/save <<<'sleep 1000'
  $ slow=$(submit -c enabled -l host=box,walltime=4 "$PAUSE"); wait_up $slow
  $ for try in 1 2 3; do anna qchkpt $slow 2>/dev/null; done; wait_state $slow F; job_attr $slow Exit_status
  -29

Other jobs are not saved.

  $ plain=$(submit "$PAUSE"); wait_up $plain; anna qchkpt $plain
  qchkpt: No support for requested service: job * cannot be checkpointed: it was not submitted with -c enabled *.box (glob)
  [181]
  $ pawl down
