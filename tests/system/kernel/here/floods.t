While one user floods the server, another submits, and the server stays within a cap on its memory. A debug build can take
a minute to decode the flood of lists.

  $ . "$WORK/lib.sh"; pawl up --detach --node n1:ncpus=1 >/dev/null
  $ server=$(cat /var/spool/pawl/server_priv/server.lock); prlimit --pid $server --data=$((768 << 20))
  $ for kind in connections submissions reads lists frames; do
  >   setpriv --reuid bert --regid bert --init-groups flood $kind >$kind & PATIENCE=$((5 * PATIENCE)) eventually grep -q flooding $kind
  >   for _ in 1 2 3 4 5; do figure "qsub in a flood of $kind" anna timeout $PATIENCE qsub -h -- true; done
  >   kill $! && wait $! 2>/dev/null
  > done; qselect -u anna | wc -l; [ $(qselect -u bert | wc -l) -gt 8000 ] && kill -0 $server
  25
  $ grep VmHWM /proc/$server/status >>"${FIGURES:-/dev/null}"; pawl down

A full disk refuses new jobs by name, and keeps the old ones through a restart.

  $ mount -t tmpfs -o size=400m,mode=755 tmpfs /var/spool; pawl up --detach --node n1:ncpus=1 >/dev/null
  $ job=$(submit "$PAUSE"); wait_up $job; cat /dev/zero >/var/spool/ballast 2>/dev/null; submit true
  qsub: System error: the disk of /var/spool/pawl is nearly full, so no new job is taken
  $ release $job; eventually not pgrep -u anna; xargs kill -9 </var/spool/pawl/server_priv/server.lock
  $ rm /var/spool/ballast; pawl up --detach; wait_state $job F; job_attr $job Exit_status; job_attr $job run_count; submit true
  0
  1
  2
  $ pawl down
