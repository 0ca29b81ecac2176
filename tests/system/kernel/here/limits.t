A time limit of zero ends a job before its script runs.

  $ . "$WORK/lib.sh"; pawl up --detach --node box:ncpus=2 --node other:ncpus=2 >/dev/null
  $ for limit in walltime cput pcput; do zero=$(submit -l $limit=0 'echo ran'); wait_state $zero F; cat $zero.box.OU; done
  =>> PBS: job killed: walltime exceeded limit 0
  =>> PBS: job killed: cput exceeded limit 0
  =>> PBS: job killed: pcput exceeded limit 0

It ends one that is running too. The job's own epilogue still runs, and is told the new limit.

  $ script /srv/after <<<'echo "$6" | tr , "\n" | grep -e time -e cput'
  $ for limit in walltime cput; do
  >   long=$(submit -l $limit=1:00:00,epilogue=/srv/after "$PAUSE"); wait_up $long
  >   qalter -l $limit=0 $long; wait_state $long F; grep -e exceeded -e =00 $long.box.OU
  > done
  walltime=00:00:00
  =>> PBS: job killed: walltime exceeded limit 0
  cput=00:00:00
  =>> PBS: job killed: cput exceeded limit 0

The script, its tasks, and its own prologue and epilogue have the same user, umask, cgroup and limits.

  $ script /srv/show <<<'echo $(id -un) $(umask) $(ulimit -f -t | awk "{ print \$NF }") $(nice) $(grep -c /job /proc/self/cgroup | sed "s/^[1-9].*/confined/")'
  $ job -W umask=027 -l file=8mb,pcput=50,nice=3,prologue=/srv/show,epilogue=/srv/show '/srv/show; pbsdsh -- /srv/show'
  anna 0027 8192 50 3 confined
  anna 0027 8192 50 3 confined
  anna 0027 8192 50 3 confined
  anna 0027 8192 50 3 confined

The tasks of pbsdsh get one SIGTERM each, and time to save. Each waits here until the other has had its signal.

  $ script /srv/saver <<'END'
  > trap 'echo term >>/srv/term.$PBS_VNODENUM' TERM; touch /srv/armed.$PBS_VNODENUM
  > until [ -e /srv/term.0 ] && [ -e /srv/term.1 ]; do sleep 0.1; done 2>/dev/null
  > sleep 1; echo saved >>/srv/term.$PBS_VNODENUM
  > END
  $ qmgr -c 'set server kill_delay = 20'; saving=$(submit -l select=2:ncpus=1,place=scatter 'pbsdsh /srv/saver')
  $ eventually test -e armed.0 -a -e armed.1; qdel $saving; wait_state $saving F; qmgr -c 'unset server kill_delay'; cat term.0 term.1 | xargs
  term saved term saved

A job that asks for a higher priority than its owner may take runs without it.

  $ [ "$(job -l nice=-20 nice)" = "$(nice)" ]

The node writes the node file, in the order of the chunks, however many ranks there are.

  $ job -l select=1:host=box:mpiprocs=2+1:host=other+1:host=box:mpiprocs=60000 'uniq -c $PBS_NODEFILE'
        2 box
        1 other
    60000 box

A job with no walltime ends with its reservation, even while the daemons are down.

  $ reserved=$(anna pbs_rsub -R $(date -d '2 seconds' +%Y%m%d%H%M.%S) -D 8 -l select=1:host=box | sed 's/\..*//')
  $ endless=$(submit -q $reserved "$PAUSE"); wait_up $endless; eventually says '^[0-9]' job_attr $endless session_id
  $ session=$(job_attr $endless session_id); anna qmsg seen $endless; eventually grep -q seen $endless.box.OU
  $ cat $MOM/mom.lock /var/spool/pawl/server_priv/server.lock | xargs kill -9; eventually not test -e /proc/$session
  $ eventually grep -q 'job killed: its reservation ended' $endless.box.OU
  $ pawl up --detach >/dev/null; wait_state $endless F; pawl down >/dev/null
