Hooks at each event of the server.

  $ . "$WORK/lib.sh"; pawl up --node box:ncpus=4:mem=8gb --detach >/dev/null
  $ hook() { qmgr -c "create hook $1 event=\"$2\"${3:+,$3}"; { echo 'import pbs, os, time; e = pbs.event()'; cat; } | qmgr -c "import hook $1 application/x-python default -"; }
  $ drop() { qmgr -c "delete hook $1"; }
  $ qmgr -c 'create queue long queue_type=e,enabled=t,started=t,resources_max.walltime=10:00:00'
  $ hook shape queuejob <<'END'
  > j, server = e.job, pbs.server()
  > chunks = repr(j.Resource_List.select).split("+")
  > j.Resource_List["select"] = pbs.select("+".join(c if "mem=" in c else c + ":mem=" + str(pbs.size("1gb") + pbs.size("1gb")) for c in chunks))
  > if j.queue == "" and j.Resource_List["walltime"] > server.queue("long").resources_max["walltime"] / 10:
  >     j.queue = server.queue("long")
  > j.Priority, j.Hold_Types = 5, pbs.hold_types("s")
  > pbs.logmsg(pbs.LOG_DEBUG, "shaped for %s\nforged" % e.requestor)
  > END
  $ held=$(submit -l select=1:ncpus=2,walltime=2:00:00 true)
  $ qstat -f $held | grep -E 'queue =|List.select|Priority|Hold'
      queue = long
      Hold_Types = s
      Priority = 5
      Resource_List.select = 1:ncpus=2:mem=2097152kb
  $ grep -c 'shaped for anna.*forged' /var/spool/pawl/server_logs/2*
  1

The core still checks what a hook lets through.

  $ submit -l select=1,walltime=20:00:00 true; drop shape
  qsub: Job violates queue and/or server resource limits
  $ hook guard modifyjob,movejob <<'END'
  > if e.type == pbs.MOVEJOB:
  >     e.reject("%s stays in %s, not %s" % (e.job.id, e.src_queue.name, e.job.queue.name))
  > if e.job.Resource_List["walltime"] > e.job_o.Resource_List["walltime"]:
  >     e.reject("only shorter")
  > e.job.Account_Name = "altered"
  > END
  $ anna qalter -l walltime=3:00:00 $held; anna qmove workq $held; as bert qalter -l walltime=1 $held
  qalter: only shorter 1.box
  qmove: 1.box stays in long, not workq 1.box
  qalter: Unauthorized Request  1.box
  [159]
  $ anna qalter -l walltime=60 $held; job_attr $held Account_Name; drop guard
  altered
  $ hook short resvsub,modifyresv <<<'e.resv.reserve_duration > 600 and e.reject("ten minutes at most"); e.resv.Reserve_Name = "vetted"'
  $ anna pbs_rsub -R 209901010000 -D 700; anna pbs_rsub -R 209901010000 -D 60 >/dev/null; pbs_rstat -f | grep Reserve_Name
  pbs_rsub: ten minutes at most
  Reserve_Name = vetted
  $ resv=$(pbs_rstat -B | cut -d' ' -f3); anna pbs_ralter -D 700 $resv; anna pbs_ralter -D 120 $resv >/dev/null; pbs_rstat -f | grep _duration
  pbs_ralter: ten minutes at most* (glob)
  reserve_duration = 120
  $ long=$(submit -h -l walltime=700 true); anna pbs_rsub --job $long; qdel $long; drop short
  pbs_rsub: ten minutes at most
  $ hook double modifyresv <<<'e.resv.reserve_duration = 2 * e.resv_o.reserve_duration; e.resv.Reserve_Name = str(e.resv_o.Resource_List["ncpus"])'
  $ anna pbs_ralter -N other $resv >/dev/null; pbs_rstat -f | grep -E 'Reserve_Name|_duration'; drop double
  Reserve_Name = 1
  reserve_duration = 240
  $ hook gate runjob <<<'os.path.exists("/srv/open") or e.reject("closed on " + e.job.exec_vnode.chunks[0].vnode_name)'
  $ gated=$(submit true); eventually says closed job_attr $gated comment; job_attr $gated comment
  Not Running: PBS Error: closed on box
  $ touch open; wait_state $gated F; job_attr $gated run_count; drop gate
  1
  $ hook round periodic freq=1 <<<'e.vnode_list["box"].comment = "%d jobs" % len(list(pbs.server().jobs()))'
  $ eventually says '1 jobs' node_attr box comment; drop round

A hook that hangs, raises or dies affects only its own request, and one that cannot compile is refused.

  $ hook moody queuejob alarm=2 <<<'{"hang": lambda: (open("/srv/hung", "w"), time.sleep(99)), "raise": lambda: 1 / 0, "die": lambda: os._exit(1)}.get(e.job.Job_Name, int)()'
  $ submit -N hang true 2>hang & eventually test -e hung; job -N fine 'echo served'; wait; cat hang
  served
  qsub: request rejected as filter hook 'moody' got an alarm call. Please inform Admin
  $ submit -N raise true; submit -N die true; job 'echo served'; grep -c ZeroDivisionError /var/spool/pawl/server_logs/2*; drop moody
  qsub: request rejected as filter hook 'moody' encountered an exception. Please inform Admin
  qsub: request rejected as filter hook 'moody' ended its interpreter. Please inform Admin
  served
  1
  $ hook typo queuejob <<<'print "old"'; drop typo
  qmgr obj=typo svr=default: the script does not compile: Missing parentheses * (glob)
  qmgr: hook error returned from server

Only root has to do with hooks, and an operator cannot make a manager.

  $ qmgr -c 'set server managers += anna@*, operators += bert@*'
  $ anna qmgr -c 'create hook mine'; anna qmgr -c 'list hook' 2>&1 | head -n 1; as bert qmgr -c 'set server managers += bert@*' 2>/dev/null
  qmgr obj=mine svr=default: anna@box is unauthorized to access hooks data from server box
  qmgr: hook error returned from server
  qmgr obj= svr=default: anna@box is unauthorized to access hooks data from server box
  [155]

Hooks on a node, with a configuration.

  $ hook life execjob_begin,execjob_prologue,execjob_launch,execjob_preterm,execjob_epilogue,execjob_end <<'END'
  > import json
  > name = [n for n in dir(pbs) if n.startswith("EXECJOB") and getattr(pbs, n) == e.type][0]
  > print(name, e.job.Exit_status, e.job.in_ms_mom(), file=open(json.load(open(pbs.hook_config_filename))["log"], "a"))
  > if e.type == pbs.EXECJOB_BEGIN:
  >     e.job.Variable_List["EARLY"] = "begin"
  > END
  $ echo '{"log": "/srv/life"}' >life.json; qmgr -c 'import hook life application/x-config default life.json'
  $ lived=$(submit "echo \$EARLY; $PAUSE"); wait_up $lived; qdel $lived; wait_state $lived F; head -n 1 $lived.box.OU; cat life
  begin
  EXECJOB_BEGIN None True
  EXECJOB_PROLOGUE None True
  EXECJOB_LAUNCH None True
  EXECJOB_PRETERM None True
  EXECJOB_EPILOGUE 271 True
  EXECJOB_END 271 True

What `print` writes makes the same hooks again.

  $ qmgr -c 'print hook' >saved; drop life; qmgr <saved >/dev/null 2>&1; qmgr -c 'print hook' | diff saved -; drop life
  $ hook mine execjob_prologue user=pbsuser <<<'open("/srv/as-user", "w")'; job true; stat -c %U as-user; drop mine
  anna

The hooks after it see the variables that it has set, and nothing else that it says of the job.

  $ hook first execjob_prologue user=pbsuser <<<'e.job._raw["Job_Name"] = "forged"; e.job.Variable_List["WORD"] = "set"'
  $ hook second execjob_prologue order=2 <<<'print(e.job.Job_Name, e.job.Variable_List["WORD"], file=open("/srv/seen-by-root", "w"))'
  $ wait_state $(submit -N real true) F; cat seen-by-root; drop first; drop second
  real set

A hook as the owner is in the job's cgroup, even if the job was frozen. So it cannot run at a suspension.

  $ hook nap execjob_preterm user=pbsuser <<'END'
  > print(open("/proc/self/cgroup").read() == open("/proc/%d/cgroup" % e.job.session_id).read(), file=open("/srv/nap", "a"))
  > END
  $ napping=$(submit "$PAUSE"); wait_up $napping; qsig -s suspend $napping; qdel $napping; wait_state $napping F; cat nap; drop nap
  True
  $ for event in execjob_postsuspend execjob_preresume; do qmgr -c "create hook nap event=$event,user=pbsuser" 2>/dev/null || echo refused; done
  refused
  refused

Hooks run after a suspension and before a resumption, which they can refuse.

  $ hook doze execjob_postsuspend,execjob_preresume <<'END'
  > print("suspended" if e.type == pbs.EXECJOB_POSTSUSPEND else "resuming", file=open("/srv/doze", "a"))
  > os.path.exists("/srv/wake") or e.reject("not yet")
  > END
  $ dozing=$(submit "$PAUSE"); wait_up $dozing; qsig -s suspend $dozing; eventually grep suspended doze; qsig -s resume $dozing
  $ eventually grep resuming doze; wait_state $dozing S; touch wake; qsig -s resume $dozing; wait_state $dozing R
  $ eventually says 2 grep -c resuming doze; cat doze; qdel $dozing; wait_state $dozing F; drop doze
  suspended
  resuming
  resuming

An `execjob_attach` hook sees the process, and can keep it out.

  $ hook door execjob_attach <<<'os.path.exists("/srv/welcome") or e.reject("not " + open("/proc/%d/comm" % e.pid).read().strip())'
  $ host=$(submit "$PAUSE"); wait_up $host; anna pbs_attach -j $host echo in; touch welcome; anna pbs_attach -j $host echo in
  pbs_attach: not pbs_attach
  in
  $ qdel $host; wait_state $host F; drop door

Hooks set `resources_used`, and each sees what the earlier ones have set on its host. One that runs as the owner cannot. No part of
their JSON can be read as another pair of the accounting record.

  $ qmgr -c 'create resource joules type=long'; qmgr -c 'create resource notes type=string'
  $ hook meter execjob_prologue,execjob_epilogue <<'END'
  > used = e.job.resources_used
  > used["joules"] = (used["joules"] or 0) + 1
  > used["notes"] = '{"said":"a user=root;"}'
  > END
  $ hook watch exechost_periodic freq=1 <<'END'
  > for job in e.job_list.values():
  >     if job.resources_used["joules"] == 1:
  >         job.resources_used["joules"] = 40
  > END
  $ hook cheat execjob_epilogue user=pbsuser,order=2 <<<'e.job.resources_used["joules"] = 0'
  $ metered=$(submit "$PAUSE"); eventually says 40 job_attr $metered resources_used.joules; qdel $metered; wait_state $metered F
  $ eventually grep ";E;$metered" -r /var/spool/pawl/server_priv/accounting; grep -rho "resources_used.joules.*'" /var/spool/pawl/server_priv/accounting
  resources_used.joules=41 resources_used.notes='{"said": "a user\u003droot\u003b"}'
  $ drop meter; drop watch; drop cheat

What a hook writes for a job's output is added as the owner, wherever that has pointed the file.

  $ hook footer execjob_epilogue <<<'print("footer", file=open(e.job.stdout_file(), "a"))'; echo private >roots; chmod 600 roots
  $ mkdir -m 777 annas; wait_state $(submit -o /srv/annas/out 'ln -sf /srv/roots /srv/annas/out') F; cat roots; drop footer
  private

A periodic hook sets the server's resources.

  $ qmgr -c 'create resource seats type=long,flag=q'; hook count periodic freq=1 <<<'pbs.server().resources_available["seats"] = 12'
  $ eventually says 'resources_available.seats = 12' qstat -Bf; drop count

`pbs_python --hook` tries a hook.

  $ printf 'import pbs\ne = pbs.event()\ne.job.Resource_List["ncpus"] *= 2\ne.job.Job_Name or e.reject("name it")\n' >try.py
  $ printf 'pbs.event().%s\n' type=queuejob 'job.Resource_List[ncpus]=3' | pbs_python --hook try.py; pbs_python -c 'print(1 + 1)'
  pbs.event().accept=False
  pbs.event().reject=True
  pbs.event().reject_msg=name it
  pbs.event().job.Resource_List[ncpus]=6
  2

A shepherd of Pawl 0.1 starts its workers from the upgraded package, and reads one line for each hook.

  $ python3 -I - <<'END'
  > import json, socket, subprocess
  > near, far = socket.socketpair()
  > start = "import sys; sys.path.insert(0, '/var/spool/pawl/lib/python'); import pbs.worker; pbs.worker.serve()"
  > worker = subprocess.Popen(["python3", "-I", "-B", "-c", start], stdin=far)
  > far.close()
  > script = b"import pbs; pbs.logmsg(pbs.LOG_DEBUG, str(pbs.ND_JOB_BUSY == pbs.ND_JOBBUSY)); pbs.event().job.rerun()"
  > request = dict(name="old", settings=dict(user="pbsadmin", alarm="30"), node="box", script=list(script), config=[], extension="")
  > request["event"] = dict(type="execjob_epilogue", id="1.box", job={})
  > answers = near.makefile()
  > for _ in range(2):
  >     near.sendall(json.dumps(request).encode() + b"\n")
  >     result, event = json.loads(answers.readline())
  >     print(result["wants_rerun"], result["log"], event["id"])
  > near.shutdown(socket.SHUT_WR); worker.wait()
  > END
  True [['old', 'True']] 1.box
  True [['old', 'True']] 1.box

Hooks that fail, and hooks that change their node.

  $ hook sick execjob_begin fail_action=offline_vnodes <<<'1 / 0'
  $ bounced=$(submit true); eventually says offline node_attr box state; node_attr box comment; job_attr $bounced job_state
  offlined by hook 'sick' due to hook error
  [QR] (re)
  $ drop sick; pbsnodes -r box; wait_state $bounced F
  $ qmgr -c 'create resource level type=long,flag=h'
  $ hook tick exechost_periodic freq=1 <<<'e.vnode_list[pbs.get_local_nodename()].resources_available["level"] = 3'
  $ eventually says 3 node_attr box resources_available.level; drop tick
  $ hook boot exechost_startup <<<'e.vnode_list["box"].comment = "booted"'
  $ pawl down; pawl up --detach >/dev/null; eventually says booted node_attr box comment; drop boot; pawl down

After a failed start, `execjob_abort` runs on each node that had prepared the job. It does not after a job that ran.

  $ pawl up --node box:ncpus=4:mem=8gb --node other:ncpus=4:mem=8gb --detach >/dev/null
  $ hook undo execjob_abort <<<'print(e.job.Job_Name, e.job.in_ms_mom(), file=open("/srv/undone", "a"))'
  $ hook doom execjob_prologue <<<'e.job.Job_Name == ("first" if e.job.in_ms_mom() else "sister") and e.job.delete()'
  $ for name in fine first sister; do wait_state $(submit -N $name -l select=2,place=scatter true) F; done; sort undone
  first False
  first True
  sister False

When a job gives back nodes, `execjob_resize` sees those that it keeps. A hook finds a live job where there is no history.

  $ drop undo; drop doom; qmgr -c 'set server job_history_enable=false'
  $ hook less execjob_resize <<<'print(len(e.job.exec_vnode.chunks), pbs.server().job(e.job.id).id == e.job.id, file=open("/srv/less", "a"))'
  $ wide=$(submit -l select=2,place=scatter "$PAUSE"); wait_up $wide; pbs_release_nodes -j $wide -a; eventually grep . less; cat less
  1 True
  $ qdel $wide; pawl down
