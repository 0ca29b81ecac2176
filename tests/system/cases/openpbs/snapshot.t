pbs_snapshot packs the cluster's state and logs, and none of its secrets.

  $ . "$CONFORMANCE/lib.sh"
  $ take() { pbs_snapshot "$@" >said && TAR=$(sed 's/.* at: //' said) && SNAP=${TAR%.tgz} && tar -xzf $TAR -C ${TAR%/*}; }
  $ files() { (cd $SNAP && find . -type f -printf '%P\n' | sed -E 's/[0-9]{8}$/DAY/' | LC_ALL=C sort -u); }
  $ cat >tell.py <<END
  > import pbs
  > job = pbs.event().job
  > pbs.logjobmsg(job.id, "Job Rerun, with " + job.Variable_List.get("TOLD", "secret1"))
  > END
  $ qmgr -c 'create hook tell event=runjob'; qmgr -c 'import hook tell application/x-python default tell.py'
  $ qmgr -c 'set server job_environment = SITE=secret2'; qmgr -c 'set server default_qsub_arguments = "-v MORE=secret3"'
  $ qmgr -c 'create resource tapes type=long,flag=nh'; qmgr -c 'set node n1 resources_available.tapes = 2'
  $ qmgr -c 'create resource seats type=long'; qmgr -c 'set sched server_dyn_res.seats = "/bin/echo 1 secret14"'
  $ (umask 077; echo 'relay.invalid mailman secret4' >$PBS_HOME/server_priv/smtp_credentials)
  $ printf '$prologalarm 30 # secret5\n$setenv WORD=secret6\n' >$PBS_HOME/nodes/n1/mom_priv/config; momctl -h n1 -r LOCAL:
  $ eventually grep -rq secret6 $PBS_HOME/nodes/n1/mom_logs
  $ FAILED=$(u1 qsub -v DIR=secret7,TOLD=secret8 -o '/nowhere/$DIR/out' -- /bin/true); wait_done $FAILED
  $ RUNS=$(echo 'sleep 300 # secret9' | u1 qsub -N plans -A 47110815 -l select=1:tapes=1 -v WORD=secret10); wait_state $RUNS R
  $ HELD=$(u1 qsub -h -l var=WORD=secret11 -- /bin/echo secret12); u1 qalter -v LATER=secret13 $HELD
  $ u1 pbs_rsub -R $(date -d '1 hour' +%Y%m%d%H%M) -D 600 -U pbsuser2 >/dev/null
  $ eventually grep -rq ";Q;$HELD" $PBS_HOME/server_priv/accounting
  $ echo old >$PBS_HOME/server_logs/20010101
  $ mkdir out; take -o out --additional-hosts=n2; mask <said; stat -c %a $TAR $SNAP; cat $SNAP/pbs_snapshot.log
  Snapshot available at: CWD/out/snapshot_*.tgz (glob)
  600
  700
  Pawl * (glob)
  $ files | grep -v '\.out$'; ls $SNAP/server_logs | grep -c ^2001
  ctime
  layout.json
  mom_logs/DAY
  mom_priv/config
  n2_snapshot.tgz
  pbs.conf
  pbs_snapshot.log
  server_logs/DAY
  server_priv/accounting/DAY
  server_priv/resourcedef
  system/os_info
  0
  [1]
  $ grep -rho 'secret[0-9]*' $SNAP; tar -xzOf $SNAP/n2_snapshot.tgz | grep -o 'secret[0-9]*'; tar -tzf $SNAP/n2_snapshot.tgz | grep -c mom_priv/config
  1
  $ cat $SNAP/mom_priv/config $SNAP/server_priv/resourcedef | grep -v ^seats; grep -h job_environment $SNAP/server/*
  $prologalarm 30
  $setenv WORD
  tapes type=long flag=hn
  set server job_environment = (left out)
      job_environment = (left out)
  $ grep server_dyn_res $SNAP/scheduler/qmgr_psched.out
  set sched server_dyn_res.seats = (left out)
  $ jq -r ".Jobs[\"$RUNS\"].Job_Name" $SNAP/job/qstat_f_F_json.out; jq -r '.nodes | keys[]' $SNAP/node/pbsnodes_avFjson.out
  plans
  n1
  n2
  $ grep -c "^Job Id: $FAILED" $SNAP/job/qstat_xf.out; cat $SNAP/server_logs/* | grep -c "$RUNS;Job Run at"; cat $SNAP/server_priv/accounting/* | grep -c ";S;$RUNS"
  1
  1
  1

An obfuscated one has none of the site's names but the server's, whether it is taken so or made from another.

  $ names() { grep -rhow -e 'pbsuser[12]' -e plans -e tapes -e 47110815 -e 'n[12]' -e workq "$1" | LC_ALL=C sort -u | xargs; }
  $ PLAIN=$SNAP; names $PLAIN
  47110815 n1 n2 pbsuser1 pbsuser2 plans tapes workq
  $ take --obf-snap $PLAIN; mask <said; names $SNAP
  Obfuscated snapshot at: CWD/out/snapshot_*_obf.tgz (glob)
  
  $ pbs_snapshot --obf-snap $PLAIN.tgz 2>&1 | mask; rm -r $TAR $SNAP; take --obf-snap $PLAIN.tgz; names $SNAP
  pbs_snapshot: CWD/out/snapshot_*_obf.tgz exists already (glob)
  
  $ install -m 666 -o pbsuser2 /dev/null map.new
  $ take -o out --obfuscate --map=map; names $SNAP; files | grep -c _logs; stat -c %a map
  
  0
  600
  $ ALIAS=$(awk '$2 == "pbsuser1" { print $1 }' map); grep -c "euser = $ALIAS$" $SNAP/job/qstat_f.out
  2
  $ cat $SNAP/server_priv/accounting/* | grep -c ";S;$RUNS;user=$ALIAS "; grep 'job_state = R' $SNAP/job/qstat_f.out
  1
      job_state = R

A basic one has only the full listings.

  $ take -o out --basic --with-sudo; files
  ctime
  job/qstat_f.out
  job/qstat_tf.out
  node/pbsnodes_va.out
  pbs.conf
  pbs_snapshot.log
  reservation/pbs_rstat_f.out
  scheduler/qmgr_lsched.out
  server/qstat_Bf.out
  server/qstat_Qf.out
  server_priv/resourcedef

A user gets what a user may read, and is told what is missing.

  $ u2 pbs_snapshot -o . 2>&1 | grep -c 'server_logs is missing'; u2 pbs_snapshot -o . --with-sudo
  1
  pbs_snapshot: this account cannot read the logs; run sudo pbs_snapshot
  [1]

What cannot be done leaves nothing behind.

  $ mkdir empty; pbs_snapshot -o empty --additional-hosts=elsewhere; pbs_snapshot -o missing; pbs_snapshot --obf-snap empty 2>&1 | mask; ls -A empty
  pbs_snapshot: the agent of elsewhere does not run on this host; run pbs_snapshot there
  pbs_snapshot: cannot use missing: No such file or directory (os error 2)
  pbs_snapshot: CWD/empty is not a snapshot of Pawl
  $ cp -r $PLAIN linked; ln -sf $PLAIN/pbs_snapshot.log linked; pbs_snapshot --obf-snap linked 2>&1 | mask
  pbs_snapshot: CWD/linked has no pbs_snapshot.log of its own
  $ pbs_snapshot -o empty --daemon-logs=many 2>&1 | head -1
  pbs_snapshot: --daemon-logs takes a number of days
  $ qdel $RUNS $HELD

With the server away, the logs are still taken.

  $ mkdir stopped; cp -r $PBS_HOME/{layout.json,server_logs} stopped; PBS_HOME=$PWD/stopped take -o out 2>/dev/null
  $ tail -n +2 $SNAP/pbs_snapshot.log; files | grep -e _logs -e '\.out$'
  Missing: all that the server would tell
  server_logs/DAY
