A job never runs in `/` for lack of a home. If no node has that, the job ends with the cause, and no node is taken out.

  $ . "$WORK/lib.sh"; pawl up --detach --node box:ncpus=1 --node other:ncpus=1 >/dev/null; mv /home/anna /srv/away
  $ for job in $(for _ in 1 2 3 4; do submit 'touch /srv/ran'; done); do wait_state $job F; job_attr $job comment; done | grep -o 'cannot.*anna' | uniq -c | xargs
  4 cannot enter the home folder /home/anna
  $ test ! -e ran && pbsnodes -l

A job that starts somewhere else needs none. With `-w` it still starts in the home.

  $ ran_in() { job=$(submit "$@" pwd); wait_state $job F; tail -n 1 $job.box.OU; }
  $ PBS_DIALECT=torque anna qsub -z -j oe -d /srv -o /srv/d.out <<<pwd; eventually test -s d.out; cat d.out
  /srv
  $ ran_in -W sandbox=PRIVATE
  /var/tmp/pbs.*/tmp (glob)
  $ PBS_DIALECT=torque anna qsub -z -j oe -w /srv -o /srv/w.out <<<pwd; eventually test -s w.out; tail -n 1 w.out
  =>> PBS: job not started: cannot enter the home folder /home/anna on *: No such file* (glob)

The site's prologue may make it.

  $ for node in box other; do script ${MOM/box/$node}/prologue <<<'install -d -o anna /home/anna'; done; ran_in; rm ${MOM/box/*}/prologue
  /home/anna

While all homes are missing, their file system is taken to be away, and jobs wait for it.

  $ mv /home/* /srv; waiter=$(submit pwd); eventually says 'cannot enter the home' job_attr $waiter comment; mv anna bert /home
  $ wait_state $waiter F; tail -n 1 $waiter.box.OU
  /home/anna

A node that alone lacks the homes costs no job, and is taken out.

  $ agent=$(<$MOM/mom.lock); kill $agent; eventually test ! -e /proc/$agent/exe
  $ unshare --mount sh -c 'mount -t tmpfs tmpfs /home; pawl up --detach' >/dev/null
  $ for job in $(for _ in 1 2 3 4 5 6; do submit -r n pwd; done); do wait_state $job F; tail -n 1 $job.box.OU; done | uniq
  /home/anna
  $ node_attr box comment
  3 jobs failed to start here and then started elsewhere: the owner's home folder is missing; it is tried again after 30 s
  $ pawl down >/dev/null
