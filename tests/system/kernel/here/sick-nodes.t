A node with a bad disk takes itself out unasked, says why, costs no job a try, and comes back by itself.

  $ . "$WORK/lib.sh"; pawl up --detach --node box:ncpus=2 --node other:ncpus=2 >/dev/null
  $ mkdir temporary; mount -t tmpfs -o size=8m,mode=1777 tmpfs temporary; mount -t tmpfs -o size=8m,mode=700 tmpfs $MOM/jobs
  $ configure '$tmpdir /srv/temporary'
  $ fill() { cat /dev/zero >$1/ballast 2>/dev/null; }
  $ is() { eventually says "^$1\$" node_attr box state; }
  $ spared() {
  >   jobs=$(for n in 1 2 3 4 5 6; do submit -r n true; done)
  >   for job in $jobs; do wait_state $job F; job_attr $job Exit_status; job_attr $job run_count; done | sort -u | xargs
  >   is offline; node_attr box comment
  > }
  $ mount -o remount,ro temporary; spared
  0 1
  ERROR the temporary folder /srv/temporary cannot be written: read-only filesystem or storage medium
  $ pawl doctor | grep -c '^FAULT nodes *box takes no jobs: ERROR the temporary'; pawl top | grep -c 'box.*ERROR the temporary'
  1
  1
  $ mount -o remount,rw temporary; is free; fill temporary; spared
  0 1
  ERROR the temporary folder /srv/temporary is full
  $ rm temporary/ballast; is free; fill $MOM/jobs; is offline; spared
  0 1
  ERROR the spool /var/spool/pawl/nodes/box/mom_priv/jobs is full
  $ rm $MOM/jobs/ballast; is free; configure '$tmpdir /srv/missing'; is offline; node_attr box comment
  ERROR the temporary folder /srv/missing does not exist
  $ waiter=$(submit -l host=box true); configure; wait_state $waiter F; job_attr $waiter Exit_status
  0

A job that fills the disk with its own prologue is not sent on to fill the next.

  $ configure '$tmpdir /srv/temporary'; script filler <<<'cat /dev/zero >/srv/temporary/ballast; exit 1'
  $ fate() { wait_state $1 F; echo "$(job_attr $1 run_count) $(job_attr $1 comment | sed 's/.*failed: //')"; }
  $ fate $(submit -l prologue=/srv/filler true)
  1 the prologue on box exited with 1; it filled the disk of node box with files in /srv/temporary, so these were removed: 1 file of 8mb at /srv/temporary/ballast
  $ is free; sed -i 's/exit 1/exit 2/' filler
  $ fate $(submit -l prologue=/srv/filler true)
  1 the prologue on box exited with 2; it filled the disk of node box with files in /srv/temporary, so these were removed: 1 file of 8mb at /srv/temporary/ballast
  $ configure; is free

A path that may be on a file system that is not mounted is tried on other nodes. One in the user's own folder is mistyped.

  $ echo data >input; mkdir scratch; mount -t tmpfs -o ro tmpfs scratch
  $ for options in '-o /unmounted/out' '-S /unmounted/sh' '-l prologue=/unmounted/first' '-W stagein=/unmounted/in@box:/srv/input' \
  >   '-W stagein=/srv/scratch/in@box:/srv/input' '-o /home/anna/typo/out' '-W stagein=in@box:/home/anna/typo'; do
  >   fate $(submit $options true)
  > done
  2 cannot open /unmounted/out: No such file* (glob)
  2 cannot run /unmounted/sh: No such file* (glob)
  2 the job's prologue /unmounted/first was not found
  2 *cannot write /unmounted/in: No such file* (glob)
  2 *cannot write /srv/scratch/in: Read-only* (glob)
  1 cannot open /home/anna/typo/out: No such file* (glob)
  1 cannot read /home/anna/typo: No such file* (glob)

That holds after a prologue of the job's own too.

  $ fate $(submit -l prologue=/bin/true -o /srv/scratch/out true)
  2 cannot open *scratch/out: Read-only* (glob)

A prologue's verdict counts for more than an output file that cannot be opened.

  $ script $MOM/prologue <<<'[ -e /home/anna/late ] || { [ -e /srv/asked ] && install -d -o anna /home/anna/late; touch /srv/asked; exit 2; }'
  $ late=$(submit -l host=box -o /home/anna/late/out true); wait_state $late F; job_attr $late Exit_status; rm $MOM/prologue
  0

A failing prologue or hook takes a node out once the same jobs have started elsewhere. A job that had failed to start still
replaces an old output file.

  $ script $MOM/prologue <<<'echo broken; exit 1'; echo old >out; chown anna out
  $ anna qsub -z -W block=true -j oe -o out -- echo new; cat out; spared | tail -1
  new
  3 jobs failed to start here and then started elsewhere: the prologue failed; it is tried again after 30 s
  $ pawl doctor | grep -c '^FAULT nodes *box takes no jobs: 3 jobs'
  1
  $ grep -rho 'The start failed.*prologue.*with 1' /var/spool/pawl/server_logs | uniq
  The start failed on box, by the job's fault or the node's: the prologue on box exited with 1
  $ rm $MOM/prologue; pbsnodes -r box; job 'echo $PAWL_NODE'
  box
  $ qmgr -c 'create hook sick event=execjob_begin'
  $ echo 'import pbs; assert pbs.get_local_nodename() != "box"' >sick.py; qmgr -c 'import hook sick application/x-python default sick.py'
  $ spared | tail -1
  3 jobs failed to start here and then started elsewhere: a hook failed or refused; it is tried again after 30 s
  $ qmgr -c 'delete hook sick'; pbsnodes -r box

A sister that fails is the node that the job avoids, and an interactive job moves on too.

  $ pawl up --detach --node box:ncpus=2 --node other:ncpus=2 --node third:ncpus=2 >/dev/null
  $ script ${MOM/box/other}/prologue.parallel <<<'exit 1'; job -r n -l select=2:ncpus=2 'cat $PBS_NODEFILE'
  box
  third
  $ script $MOM/prologue <<<'exit 1'
  $ anna timeout 60 python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' qsub -I -- touch /srv/ran </dev/null >/dev/null; ls ran
  ran

A job whose shepherd is killed runs again on another node.

  $ rm $MOM/prologue; moved=$(submit '[ $PAWL_NODE != box ] || { echo $PPID >/srv/shepherd; sleep 1000; }')
  $ eventually test -s shepherd; kill -KILL $(cat shepherd); wait_state $moved F; job_attr $moved exec_host
  other/0
  $ pawl down >/dev/null
