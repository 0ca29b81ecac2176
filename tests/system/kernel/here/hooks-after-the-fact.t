The server's hooks that run once something has happened.

  $ . "$WORK/lib.sh"; pawl up --node box:ncpus=2:mem=8gb --detach >/dev/null
  $ hook() {
  >   qmgr -c "create hook $1 event=\"$2\"${3:+,$3}"; : >$1
  >   { echo "import pbs, os, time; e = pbs.event(); say = lambda *words: print(*words, file=open('/srv/$1', 'a'))"; cat; } |
  >     qmgr -c "import hook $1 application/x-python default -"
  > }
  $ drop() { qmgr -c "delete hook $1"; }
  $ logged() { eventually grep -qr "$1" /var/spool/pawl/server_logs; }

`jobobit` follows each attempt, and an array that has begun. A job that never ran has none.

  $ hook obit jobobit <<'END'
  > j = e.job
  > say(j.id, pbs.REVERSE_JOB_STATE[j.job_state], pbs.REVERSE_JOB_SUBSTATE[j.substate], j.Exit_status, j.obittime >= j.stime, j.resv)
  > END
  $ qdel $(submit -h true); failed=$(submit 'exit 3'); wait_state $failed F
  $ again=$(submit "$PAUSE"); wait_up $again; qrerun $again; eventually says 2 job_attr $again run_count
  $ release $again; wait_state $again F; submit -J 1-2%1 true >/dev/null; eventually grep -qF '4[]' obit; cat obit; drop obit
  2.box JOB_STATE_FINISHED JOB_SUBSTATE_FAILED 3 True None
  3.box JOB_STATE_EXITING JOB_SUBSTATE_RERUN3 None True None
  3.box JOB_STATE_FINISHED JOB_SUBSTATE_FINISHED 0 True None
  4[1].box JOB_STATE_FINISHED JOB_SUBSTATE_FINISHED 0 True None
  4[2].box JOB_STATE_FINISHED JOB_SUBSTATE_FINISHED 0 True None
  4[].box JOB_STATE_FINISHED JOB_SUBSTATE_FINISHED 0 True None

One that hangs holds up no job and no other kind of event. What it has not seen outlasts a crash, in order.

  $ hook slow jobobit alarm=600 <<'END'
  > pbs.logmsg(pbs.LOG_DEBUG, "it is at " + e.job.id)
  > while not os.path.exists("/srv/open"):
  >     time.sleep(0.1)
  > say(e.job.id)
  > END
  $ hook states modifyvnode <<<'say(e.vnode.name, hex(e.vnode_o.state), *e.vnode.extract_state_strs())'
  $ submit -J 1-40%1 true; wait_state '5[]' F; logged 'it is at 5.1.'
  5[]
  $ pbsnodes -o box; pbsnodes -r box; full=$(submit -l ncpus=2 "$PAUSE"); wait_up $full; release $full; wait_state $full F
  $ eventually grep -q '0x10 ND' states; cat states slow; drop states
  box 0x0 ND_STATE_OFFLINE ND_STATE_VNODE_UNAVAILABLE
  box 0x1 ND_STATE_FREE
  box 0x0 ND_STATE_JOBBUSY
  box 0x10 ND_STATE_FREE

A crash loses none of them. The events of the jobs before may be repeated.

  $ server=$(cat /var/spool/pawl/server_priv/server.lock); kill -9 $server; eventually test ! -e /proc/$server/exe
  $ touch open; pawl up --detach >/dev/null; eventually grep -q '^6' slow; { seq -f '5[%g].box' 40; echo '5[].box'; echo 6.box; } | diff - <(grep '^[56]' slow)
  $ drop slow

A reservation is confirmed, begins and ends. A refusal stops only the later hooks, and nothing can be changed.

  $ hook life resv_confirm,resv_begin,resv_end <<'END'
  > say(pbs.REVERSE_HOOK_EVENT[e.type], e.resv.resvid, pbs.REVERSE_RESV_STATE[e.resv.reserve_state], e.requestor)
  > e.type == pbs.RESV_BEGIN and e.reject("not so fast")
  > END
  $ hook later resv_begin,resv_end order=2 <<<'say(e.resv.resvid); e.resv.Reserve_Name = "mine"'
  $ hook whole modifyvnode <<<'say(*e.vnode.extract_state_strs())'
  $ eventually says free node_attr box state; anna pbs_rsub -R $(date -d '+5 seconds' +%Y%m%d%H%M.%S) -D 3 -l select=1,place=excl >/dev/null
  $ eventually grep -q R7 later; anna pbs_rsub -R 209901010000 -D 60 >/dev/null; anna pbs_rdel R8; eventually grep -q R8 later; cat life later
  HOOK_EVENT_RESV_CONFIRM R7.box RESV_STATE_CONFIRMED Scheduler
  HOOK_EVENT_RESV_BEGIN R7.box RESV_STATE_RUNNING Server
  HOOK_EVENT_RESV_END R7.box RESV_STATE_RUNNING Server
  HOOK_EVENT_RESV_CONFIRM R8.box RESV_STATE_CONFIRMED Scheduler
  HOOK_EVENT_RESV_END R8.box RESV_STATE_CONFIRMED anna
  R7.box
  R8.box
  $ logged 'R7.box;not so fast'; logged "'Reserve_Name' is part of a readonly object"
  $ eventually says 'RESV_EXCLUSIVE ND_STATE_FREE$' xargs -a whole; drop life; drop later; drop whole

`management` hooks see each change by `qmgr`, and each that is refused, before the command returns.

  $ hook audit management <<'END'
  > m = e.management
  > say(e.requestor, m, m.reply_code, m.reply_text, *((a.name, a.resource, pbs.REVERSE_BATCH_OPS[a.op], a.value) for a in m.attribs))
  > e.reject("too late")
  > END
  $ qmgr -c 'set queue workq resources_max.ncpus = 2'; qmgr -c 'unset queue workq resources_max.ncpus'
  $ anna qmgr -c 'delete queue workq' 2>/dev/null; drop audit; cat audit; logged 'too late'
  root MGR_CMD_IMPORT:MGR_OBJ_HOOK:audit 0 None ('content-type', None, 'BATCH_OP_SET', 'application/x-python')
  root MGR_CMD_SET:MGR_OBJ_QUEUE:workq 0 None ('resources_max', 'ncpus', 'BATCH_OP_SET', '2')
  root MGR_CMD_UNSET:MGR_OBJ_QUEUE:workq 0 None ('resources_max', 'ncpus', 'BATCH_OP_UNSET', '')
  anna MGR_CMD_DELETE:MGR_OBJ_QUEUE:workq 15007 Unauthorized Request* (glob)

They do not run for a hook's own commands, and no user can pass for a hook.

  $ hook meddle management <<'END'
  > say(e.requestor, e.management)
  > os.system("/var/spool/pawl/bin/qmgr -c 'set queue workq Priority = 7'")
  > END
  $ anna env PAWL_IN_HOOK=1 qmgr -c 'delete queue workq' 2>/dev/null; drop meddle; cat meddle
  root MGR_CMD_IMPORT:MGR_OBJ_HOOK:meddle
  anna MGR_CMD_DELETE:MGR_OBJ_QUEUE:workq
  $ qmgr -c 'print queue workq' | grep Priority
  set queue workq Priority = 7

`postqueuejob` hooks see a job that has its id, in each queue that it enters. A refusal drops that hook's edits alone.

  $ qmgr -c 'create queue other queue_type=e,enabled=t,started=t'
  $ hook tag postqueuejob <<'END'
  > e.job.project = "%s-%s" % (e.job.id, pbs.server().job(e.job.id).queue)
  > e.job.Hold_Types = pbs.hold_types("u")
  > while e.job.Job_Name == "hang" and not os.path.exists("/srv/go"):
  >     time.sleep(0.1)
  > END
  $ hook sulk postqueuejob order=2 <<<'e.job.project = "lost"; e.reject()'
  $ tagged=$(submit true); wait_state $tagged H; job_attr $tagged project; job_attr $tagged job_state
  9.box-workq
  H
  $ anna qmove other $tagged; eventually says other job_attr $tagged project

A job does not start while its hooks run, and other jobs do not wait for it.

  $ submit -N hang true; as bert qsub -- /bin/true; wait_state 11 H; job_attr 10 job_state
  10
  11.box
  Q
  $ touch go; wait_state 10 H; drop tag; drop sulk

A job is held if the edits break a rule, if a hook fails, or if a hook keeps changing the job by a command.

  $ held() { local id; id=$(submit true); wait_state $id H; job_attr $id Hold_Types; job_attr $id comment; }
  $ qmgr -c 'set queue workq resources_max.walltime = 60'; hook greedy postqueuejob <<<'e.job.Resource_List["walltime"] = pbs.duration(120)'
  $ held; drop greedy; logged 'edits of the postqueuejob hooks are dropped'
  o
  *held, as its postqueuejob hooks have failed: * (glob)
  $ hook broken postqueuejob <<<'1 / 0'; held; drop broken
  o
  *'broken' encountered an exception* (glob)
  $ hook restless postqueuejob <<<'os.system("/var/spool/pawl/bin/qalter -N %sx %s" % (e.job.Job_Name, e.job.id))'; held; pawl down
  o
  *the job was changed while they ran, 10 times in a row (glob)
