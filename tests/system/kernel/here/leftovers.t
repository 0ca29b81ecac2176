What a killed shepherd leaves is removed as the job's owner, and named in the log.

  $ . "$WORK/lib.sh"; pawl up --detach --node box:ncpus=2 >/dev/null
  $ logged() { grep -rhoE "$1" $MOM/../mom_logs; }
  $ mkdir -m 755 intact; touch intact/file
  $ killed=$(submit -r n "echo \$PPID >/srv/shepherd; ln -s /srv/intact \$TMPDIR; mkdir -p \$TMPDIR/a/b/c; chmod 0 \$TMPDIR/a/b; $PAUSE")
  $ wait_up $killed; kill -KILL $(cat shepherd); wait_state $killed F; ls /var/tmp intact; logged 'removed .*'
  /var/tmp:
  
  intact:
  file
  removed /var/tmp/pbs.1.box.*, which its shepherd had left (glob)

Results that exist only there are kept.

  $ killed=$(submit -r n -v PBS_LOCAL_SCRATCH=1 "echo \$PPID >/srv/shepherd; touch \$TMPDIR/junk \$PBS_LOCAL_SCRATCH_DIR/result; $PAUSE")
  $ wait_up $killed; kill -KILL $(cat shepherd); wait_state $killed F; find /var/tmp -type f; logged 'its files are kept[^,]*'; rm -r /var/tmp/*
  /var/tmp/pbs.2.box.*/local/result (glob)
  its files are kept on box in /var/tmp/pbs.2.box.* (glob)

No tree is too deep.

  $ job 'cd $TMPDIR; python3 -c "import os
  > for _ in range(30000): os.mkdir(\"d\"); os.chdir(\"d\")"'; ls /var/tmp

Nor does a folder stay where only root may remove it.

  $ mkdir -m 755 closed; configure '$tmpdir /srv/closed'; job 'touch $TMPDIR/file'; ls closed; configure

A job whose record is emptied or removed while no daemon runs is not started again, and its end is still heard.

  $ stop() { for lock in "$@"; do pid=$(cat $lock); kill -${SIGNAL:-KILL} $pid; eventually test ! -e /proc/$pid/exe; done; }
  $ for damage in 'truncate -s 0' rm; do
  >   once=$(submit -r n "echo ran >>/srv/runs.\$PBS_JOBID; $PAUSE; exit 7"); wait_up $once
  >   stop /var/spool/pawl/server_priv/server.lock $MOM/mom.lock; $damage $MOM/jobs/$once-1.run; pawl up --detach >/dev/null
  >   release $once; wait_state $once F; cat runs.$once.box; job_attr $once Exit_status
  > done
  ran
  7
  ran
  7

A node that is down says how its agent went, and `pawl why` says what that means for its jobs.

  $ free=$(submit "$PAUSE"); fixed=$(submit -r n "$PAUSE"); wait_up $free; wait_up $fixed
  $ SIGNAL=TERM stop $MOM/mom.lock; eventually says 'it is down' grep -r 'node box' /var/spool/pawl/server_logs; node_attr box comment
  its agent was stopped
  $ pawl up --detach >/dev/null; node_attr box comment
  null
  $ stop $MOM/mom.lock; eventually says vanished node_attr box comment; pawl why $free | tail -2; pawl why $fixed | tail -1
  Its node box is down since *: its agent vanished, as in a crash, a power cut or a network fault. (glob)
  It may still be running, and is requeued once a node has been silent for 310 s.
  It may still be running, so it waits for the node; an operator's qrerun -W force gives it up.
  $ eventually says vanished grep -r 'it is down' /var/spool/pawl/server_logs; grep -rho 'it is down.*' /var/spool/pawl/server_logs
  it is down: its agent was stopped
  it is down: its agent vanished, as in a crash, a power cut or a network fault

A folder that a shepherd was keeping between two jobs is removed too.

  $ anna mkdir -p /var/tmp/pbs.spare.99999/tmp; is_old() { [ $(($(date +%s) - $(stat -c %Z $1))) -gt 6 ]; }; eventually is_old /var/tmp/pbs.spare.99999
  $ pawl up --detach >/dev/null; eventually test ! -e /var/tmp/pbs.spare.99999; qdel $free $fixed

A job whose output has filled its disk is told so.

  $ mkdir small; mount -t tmpfs -o size=1m,mode=1777 tmpfs small
  $ roomy=$(submit -o /srv/small/out 'echo little'); wait_state $roomy F; job_attr $roomy comment
  Job run at * and finished (glob)
  $ cut=$(submit -o /srv/small/out 'head -c 2M /dev/zero; true'); wait_state $cut F; job_attr $cut comment
  Job run at * and finished; its output may be incomplete, as the disk or the quota for it was full (glob)
  $ pawl down >/dev/null
