A shepherd takes one user's small jobs one after another, and leaves when there are no more.

  $ . "$WORK/lib.sh"; pawl up --detach --node n1:ncpus=1 >/dev/null; qmgr -c 'set server scheduling = false'
  $ for _ in 1 2 3 4 5 6; do last=$(submit -S /bin/sh 'echo $PPID >>/srv/annas'); done
  $ last=$(as bert qsub -S /bin/sh -o /dev/null -e /dev/null <<<'echo $PPID >/srv/berts')
  $ qmgr -c 'set server scheduling = true'; wait_state $last F
  $ wc -l </srv/annas; grep -c -x -f /srv/berts /srv/annas
  6
  0
  [1]
  $ sort /srv/annas | uniq -d | grep -q .
  $ for shepherd in $(cat /srv/annas /srv/berts); do eventually not test -e /proc/$shepherd; done

A large job's memory is not put down to the next, even if that fills the file cache.

  $ qmgr -c 'set server scheduling = false'; cache=$WORK/cache; install -o anna /dev/null $cache
  $ large=$(submit 'perl -e "\$held = q(x) x 200e6"'); small=$(submit "head -c 100M /dev/zero >$cache")
  $ qmgr -c 'set server scheduling = true'; wait_state $small F; job_attr $small Exit_status
  0
  $ kilobytes() { job_attr $1 resources_used.mem | tr -dc 0-9; }
  $ [ "$(kilobytes $large)" -gt 150000 ] && [ "$(kilobytes $small)" -lt 50000 ] || qstat -xf $large $small
