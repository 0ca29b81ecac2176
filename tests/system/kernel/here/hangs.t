What hangs holds up only the job that it concerns.

  $ . "$WORK/lib.sh"; pawl up --detach --node n1:ncpus=8 >/dev/null
  $ goes_on() { as bert timeout $PATIENCE pawl run -- echo others run && timeout $PATIENCE qstat -f >/dev/null && node_attr n1 state; }

A file system that takes requests and never answers, as a lost NFS server does. Its callers cannot even be killed.

  $ mkdir hung; probe hang /srv/hung >asked & HUNG=$!; eventually grep -q mounted asked
  $ asked() { [ $(wc -l <asked) -gt $1 ]; }
  $ output=$(submit -o /srv/hung/a/out true); eventually asked 1; goes_on
  others run
  free
  $ staged=$(submit -W stagein=/srv/in@box:/srv/hung/b/in true); eventually asked 2; goes_on
  others run
  free
  $ stuck=$(submit 'exec cat /srv/hung/c'); eventually asked 3; qdel $stuck $output $staged; goes_on
  others run
  free
  $ pawl up --restart --detach; goes_on
  others run
  free

A mailer on that file system, and one that never ends.

  $ qmgr -c 'set server mailer = /srv/hung/d/sendmail'; job -m e true; eventually asked 4; goes_on
  others run
  free
  $ kill $HUNG; for job in $output $staged $stuck; do wait_state $job F; done
  $ script mailer <<<'[ "$3" != lost@example.org ] || { touch /srv/mailing; sleep 999; }; cat >/srv/letter'
  $ qmgr -c 'set server mailer = /srv/mailer'; job -m e -M lost@example.org true; eventually test -e mailing
  $ job -m e -M found@example.org true; eventually grep -q 'To: found' letter; goes_on
  others run
  free

A name service that stops answering for one account, with a job to start and commands waiting.

  $ mount -t tmpfs tmpfs /var/lib/extrausers; echo 'carl:x:61009:61001::/srv:/bin/sh' >/var/lib/extrausers/passwd
  $ sed -i 's/^passwd:.*/passwd: files extrausers/' /etc/nsswitch.conf; pawl up --restart --detach
  $ carl() { setpriv --reuid 61009 --regid 61001 --clear-groups "$@"; }; carl qsub -h -o /srv/carls -- id -u >slow
  $ mv /var/lib/extrausers/passwd entries; mkfifo -m 644 /var/lib/extrausers/passwd
  $ waiting() { [ $(grep -lsx wait_for_partner /proc/[0-9]*/task/*/wchan | wc -l) -ge $1 ]; }
  $ qrls $(cat slow); eventually waiting 1; for _ in $(seq 40); do carl qstat >/dev/null 2>&1 & done; eventually waiting 2; goes_on
  others run
  free

Its job can be deleted meanwhile.

  $ qdel $(cat slow); wait_state $(cat slow) F
  $ (cd /var/lib/extrausers; mv passwd fifo; cp /srv/entries passwd; : <>fifo)
