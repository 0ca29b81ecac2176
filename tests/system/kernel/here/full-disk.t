With the server's disk full, qstat and qdel work and qsub says why it does not, though something takes each block that comes free.

  $ . "$WORK/lib.sh"; truncate -s 900m disk; mkfs.ext4 -q -m 0 disk; mount -o loop disk /var/spool; pawl up --detach --node n1:ncpus=1 >/dev/null
  $ running=$(submit "$PAUSE"); wait_up $running; for _ in $(seq 300); do qsub -h -- true; done >ids
  $ fill() { fallocate -l $(($(stat -f -c '%a * %S' /var/spool) * 9 / 10 + 1)) /var/spool/ballast.$((++filled)); cat /dev/zero >>/var/spool/ballast; sync -f /var/spool; cat /dev/zero >>/var/spool/ballast; } 2>/dev/null
  $ fill; while [ ! -e enough ]; do cat /dev/zero >>/var/spool/ballast; sleep 0.05; done 2>/dev/null & submit true
  qsub: System error: the disk of /var/spool/pawl is nearly full, so no new job is taken
  $ pawl doctor | grep -c 'FAULT.*nearly full, so no new job'
  1
  $ head -250 ids | xargs -n 1 timeout $PATIENCE qdel; qselect | wc -l
  51
  $ qdel $running; wait_state $running F; touch enough; wait

The server starts on the full disk, after a crash and after an orderly stop.

  $ for signal in KILL TERM; do
  >   xargs kill -$signal </var/spool/pawl/server_priv/server.lock; eventually not pgrep -f 'pawl server'; fill
  >   pawl up --detach; qdel $(qselect | head -1); qselect | wc -l
  > done
  49
  48

When its own reserves are gone too, it refuses changes by name and still answers.

  $ : >/var/spool/pawl/server_priv/reserve; fill; job=$(qselect | head -1)
  $ while qalter -N name$((++count)) -A $(head -c 100 /dev/urandom | base32 -w 0) $(qselect) 2>said; do :; done; grep -o 'is full, so' said | uniq
  is full, so
  $ qdel $job 2>&1 | grep -o 'the disk.*room'; qselect | wc -l
  the disk of /var/spool/pawl is full, so nothing can be changed until it has room
  48

It goes on by itself, and the accounting log has lost nothing.

  $ rm /var/spool/ballast*; eventually qdel $job; submit -h true
  302
  $ deletions() { cat /var/spool/pawl/server_priv/accounting/* | grep -c '^[0-9/]* [0-9:]*;D;'; }; eventually says '^254$' deletions
  $ cat /var/spool/pawl/server_logs/2* | grep -c 'starting again'; pawl down
  0
