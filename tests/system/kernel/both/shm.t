What a job leaves in /dev/shm is removed at its end, and nothing else is.

  $ . "$WORK/lib.sh"; pawl up --detach >/dev/null; qmgr -c 'set node box resources_available.ncpus = 4'
  $ left() { (cd /dev/shm && find . -mindepth 1 | cut -c 3- | sort | xargs); }
  $ anna sh -c 'cd /dev/shm; mkdir staged; echo data >staged/input; touch old'; as bert sh -c 'echo x >/dev/shm/berts'
  $ job 'cd /dev/shm; cat staged/input; echo more >>staged/input; echo x >staged/made; echo x >file; touch empty; ln -s /srv link
  > mkdir -p tree/deep; echo x >tree/deep/file; chmod 0 tree/deep/file tree/deep; dd if=/dev/zero of=sparse bs=1k seek=999 count=1 2>/dev/null'
  data
  $ left
  berts old staged staged/input
  $ rm -r /dev/shm/*

The same user's other job keeps its files, and so does a login. A job's tasks share them with its script.

  $ first=$(submit "cd /dev/shm; mkdir -p anna; $PAUSE; echo 1 >anna/first; pbsdsh -- sh -c 'cp /dev/shm/anna/first /dev/shm/task'; cat task"); wait_up $first
  $ second=$(submit "cd /dev/shm; mkdir -p anna; echo 2 >second; touch lock; $PAUSE; cp second anna/ && cat anna/second login"); wait_up $second
  $ anna sh -c 'echo 3 >/dev/shm/login'
  $ release $first; wait_state $first F; cat $first.box.OU; left
  1
  anna lock login second
  $ release $second; wait_state $second F; cat $second.box.OU; left
  2
  3
  login

An empty file may be a login's for as long as that lasts.

  $ third=$(submit "$PAUSE"); wait_up $third
  $ anna sh -c 'touch /dev/shm/lock; exec probe keep 1 /srv/login' & eventually test -e login
  $ release $third; wait_state $third F; left; rm login /dev/shm/*; wait
  lock login

A job's output stays, what it stages out is copied first, and a killed shepherd changes nothing.

  $ out=$(anna qsub -j oe -o /dev/shm/output -W stageout=/dev/shm/result@box:/srv/result <<<'echo 4; echo 5 >/dev/shm/result')
  $ wait_state $out F; cat /dev/shm/output result; left
  4
  5
  output
  $ lost=$(submit -r n "echo x >/dev/shm/orphan; $PAUSE"); wait_up $lost
  $ kill -9 $(ps -o ppid= -p $(job_attr $lost session_id)); wait_state $lost F; left
  output

The output of a job stays when the owner's last job ends later, and so does output that is named through a link.

  $ rm /dev/shm/*; last=$(submit "$PAUSE"); wait_up $last; ln -s /dev/shm /srv/fast
  $ out=$(anna qsub -o /srv/fast/a.out -e /dev/shm/a.err <<<'echo 6; touch /dev/shm/empty'); wait_state $out F; left
  a.err a.out empty
  $ release $last; wait_state $last F; left; rm /dev/shm/*
  a.err a.out

After a failed stage-out, only what it was to copy stays.

  $ out=$(anna qsub -W 'stageout=/dev/shm/r*@box:/proc/nowhere' <<<'cd /dev/shm; mkdir r1; touch r1/empty; echo 7 | tee r2 r1/x scratch')
  $ wait_state $out F; left; rm -r /dev/shm/*
  r1 r1/empty r1/x r2

System V segments go with the owner's last job, even if its shepherd is killed, unless they are older or another account's.

  $ segments() { awk 'NR > 1 { print $4 / 1048576 }' /proc/sysvipc/shm | sort | xargs; }
  $ anna probe segment 1 >/dev/null; last=$(submit "$PAUSE"); wait_up $last; as bert probe segment 2 >/dev/null
  $ job 'probe segment 3 >/dev/null'; segments
  1 2 3
  $ release $last; wait_state $last F; segments
  1 2
  $ for _ in 1 2 3; do
  >   one=$(submit "$PAUSE"); two=$(submit "probe segment 5; $PAUSE"); wait_up $one; wait_up $two
  >   touch go.$one go.$two; wait_state $one F; wait_state $two F; segments
  > done | uniq
  1 2
  $ lost=$(submit -r n "probe segment 4; $PAUSE"); wait_up $lost; segments
  1 2 4
  $ kill -9 $(ps -o ppid= -p $(job_attr $lost session_id)); wait_state $lost F; segments
  1 2

What must not be removed holds the node's memory, and the admin is told whose it is. This node has 256 MB for jobs.

  $ offered() { echo $(($(node_attr box resources_available.mem | tr -d kb) / 1024)); }
  $ cgroups .cgroup.memory.reserve_amount='"'$(($(offered) + 128 - 256))'MB"'; eventually says '^256$' offered
  $ mkdir memory; mount -t tmpfs -o mode=1777 tmpfs memory; anna dd if=/dev/zero of=memory/logins bs=1M count=20 2>/dev/null
  $ FILL='fill() { yes | head -c $((32 << 20)); }'
  $ out=$(anna qsub -j oe -o /dev/shm/output -W stageout=/dev/shm/result@box:/proc/nowhere <<<"$FILL; fill; fill >/dev/shm/result
  > cd /srv/memory; fill >open; mkdir closed; fill >closed/one; ln closed/one two; truncate -s 1G two; chmod 500 closed"); wait_state $out F
  $ eventually says '^64mb of anna in /dev/shm; 64mb of anna in /srv/memory|^64mb of anna in /srv/memory; 64mb' node_attr box held_memory; offered
  128
  $ pawl doctor | grep -c 'box offers less mem, as jobs that have ended left 64mb of anna'
  1

Once it is removed, the node offers all again.

  $ rm -r /dev/shm/* memory/*; eventually says '^256$' offered; eventually says null node_attr box held_memory
  $ pawl down
