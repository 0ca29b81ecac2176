A job within its `mem` is never killed for another's use. This node has 256 MB for jobs.

  $ . "$WORK/lib.sh"; pawl up --detach >/dev/null; qmgr -c 'set node box resources_available.ncpus = 4'
  $ offered() { echo $(($(node_attr box resources_available.mem | tr -d kb) / 1024)); }
  $ cgroups .cgroup.memory.reserve_amount='"'$(($(offered) + 128 - 256))'MB"'; eventually says '^256$' offered
  $ ended() { for each; do wait_state $each F; job_attr $each Exit_status; done | xargs; }
  $ holds() { eventually test -e /srv/$1; }

Jobs with no `mem` share what is not promised, whether or not the promise is being used.

  $ promised=$(submit -l mem=160mb "$PAUSE; probe keep 140 /srv/promised"); wait_up $promised
  $ small=$(submit 'probe keep 20 /srv/small'); holds small
  $ greedy=$(submit 'probe keep 120 /srv/greedy'); ended $greedy; grep -o 'PBS: .* none' $greedy.box.OU
  -27
  PBS: job killed: node box ran out of mem for jobs that ask for none
  $ release $promised; holds promised; rm promised small; ended $promised; wait_state $small F
  0

They have it all when nothing is promised. They keep it beside a job that does not need its `mem`, and are the first to go
when one does, though that job is the largest. The larger of them goes, and the other lives.

  $ one=$(submit -r n 'probe keep 110 /srv/one'); two=$(submit -r n 'probe keep 70 /srv/two'); holds one; holds two
  $ promised=$(submit -l mem=150mb "$PAUSE; probe keep 135 /srv/promised"); wait_up $promised
  $ job_attr $one job_state; job_attr $two job_state
  R
  R
  $ release $promised; holds promised; rm promised one two; ended $promised $one $two
  0 -27 0

Killing a process frees no shared memory, so a job with no `mem` that holds another's in /dev/shm ends before that starts.

  $ hoarder=$(submit -r n "dd if=/dev/zero of=/dev/shm/hoard bs=1M count=200; $PAUSE"); wait_up $hoarder
  $ promised=$(submit -l mem=150mb 'touch /srv/up.now; ls /dev/shm; probe keep 135 /srv/promised'); holds promised
  $ rm promised; ended $promised $hoarder; cat $promised.box.OU
  0 -27

One that may be rerun is requeued, and waits for as long as all the memory is promised.

  $ early=$(submit 'probe keep 120 /srv/early'); holds early
  $ whole=$(submit -l mem=256mb 'probe keep 200 /srv/whole'); holds whole; wait_state $early Q; job_attr $early comment
  Not Running: Insufficient amount of resource: mem (it asks for no mem, and other jobs have been promised nearly all)
  $ rm early whole; holds early; rm early; ended $whole $early; job_attr $early run_count
  0 0
  2

Shared memory that outlives its job is not offered to the next. A segment does so while its owner has another job there.

  $ other=$(submit -l mem=32mb "$PAUSE"); wait_up $other
  $ leaver=$(submit -l mem=200mb "$PAUSE; probe segment 128"); wait_up $leaver
  $ next=$(submit -l mem=200mb 'probe keep 180 /srv/next'); release $leaver; ended $leaver; offered; job_attr $next job_state
  0
  128
  Q
  $ release $other; holds next; rm next; ended $next; offered
  0
  256

A suspended job keeps its memory. With too little left, it is requeued.

  $ qmgr -c 'create queue express queue_type=e, enabled=true, started=true, priority=200'
  $ low=$(submit -l select=1:ncpus=4:mem=160mb 'probe keep 140 /srv/low'); holds low
  $ job -q express -l select=1:mem=64mb "qstat -f $low | grep job_state; pbsnodes box | grep assigned.mem"
      job_state = S
       resources_assigned.mem = 229376kb
  $ wait_state $low R; urgent=$(submit -q express -l select=1:mem=200mb 'probe keep 180 /srv/urgent'); holds urgent
  $ job_attr $low job_state; rm low urgent; holds low; ended $urgent
  Q
  0

Where swap can hold it, it is suspended, and both jobs live.

  $ if [ -n "$IS_GUEST" ]; then
  >   mkswap /dev/ram0 >/dev/null && swapon /dev/ram0
  >   qsig -s suspend $low; eventually says '^0kb' node_attr box resources_assigned.mem; qsig -s resume $low; wait_state $low R
  >   urgent=$(submit -q express -l select=1:mem=200mb 'probe keep 180 /srv/urgent'); holds urgent
  >   job_attr $low job_state | grep -vx S; rm urgent; ended $urgent | grep -vx 0
  > fi; rm low; ended $low; job_attr $low run_count
  0
  2
  $ pawl down
