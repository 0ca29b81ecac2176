The executable is replaced under queued, running and interactive jobs: the server first, then the agents.

  $ . "$WORK/lib.sh"; cluster 2
  $ WIDE=$(echo "$PAUSE; pbsdsh hostname" | anna qsub -r n -l nodes=2 -j oe -o wide); wait_up $WIDE
  $ QUEUED=$(anna qsub -W depend=afterok:$WIDE -o queued -- echo waited)
  $ anna at_terminal qsub -I >session <<'END' &
  > type X=kept; echo be''gun\r
  > expect begun
  > touch /srv/shared/begun
  > await /srv/shared/upgraded
  > type echo $X-on-$(pbsdsh hostname); exit\r
  > expect kept-on-n1
  > END
  $ eventually test -e /srv/shared/begun
  $ mkdir /srv/new; { cat /usr/local/bin/pawl; echo another build; } >/srv/new/pawl; chmod 755 /srv/new/pawl
  $ is_new() { on $1 sh -c 'for lock in $(find /var/spool/pawl -name server.lock -o -name mom.lock); do cmp /proc/$(cat $lock)/exe /srv/new/pawl || exit; done'; }
  $ is_new head >/dev/null 2>&1 || echo old
  old
  $ for host in head n2 login n1; do on $host /srv/new/pawl up --restart --detach; is_new $host; anna qstat $QUEUED >/dev/null; done
  $ on n1 cmp /var/spool/pawl/bin/qsub /srv/new/pawl; touch /srv/shared/upgraded; wait $!; cat session
  begun
  kept-on-n1
  qsub: job 3.head completed [0]
  $ release $WIDE; wait_state $QUEUED F; anna sort wide queued; job_attr $WIDE run_count
  n1
  n2
  waited
  1
