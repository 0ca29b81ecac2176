No run of a hook outlasts that hook or its daemon. A hook here hangs with a child, and notes both their ids.

  $ . "$WORK/lib.sh"; pawl up --node box:ncpus=2:mem=8gb --detach >/dev/null
  $ cat >head.py <<'END'
  > import os, pbs, re, subprocess
  > e = pbs.event()
  > def say(*words):
  >     with open("/srv/%s.said" % e.hook_name, "a") as file:
  >         print(*words, file=file)
  > def hang():
  >     child = subprocess.Popen(["sleep", "1000"])
  >     with open("/srv/hung", "a") as file:
  >         print(os.getpid(), child.pid, file=file)
  >     child.wait()
  > END
  $ load() { cat head.py - | qmgr -c "import hook $1 application/x-python default -" >/dev/null 2>&1; }
  $ hook() { qmgr -c "create hook $1 event=\"$2\",alarm=3000${3:+,$3}"; load $1; }
  $ drop() { qmgr -c "delete hook $1"; }
  $ hanging() { eventually says "^$1\$" grep -c . hung; }
  $ none_left() { local pid; for pid in $(cat hung); do eventually test ! -e /proc/$pid/exe; done; : >hung; }
  $ listed() { eventually says "^$1\$" eval 'qselect | wc -l'; }

A `postqueuejob` hook that hangs keeps none of the owner's commands waiting. Once it is deleted, her jobs run.

  $ hook after postqueuejob <<<'hang()'; hook before queuejob,modifyjob <<<'e.accept()'
  $ for _ in $(seq 40); do anna timeout 50 qsub -j oe -o /srv/ -- /bin/true >>ids & done; wait; hanging 8; wc -l <ids
  40
  $ anna timeout 50 qalter -N other 40; anna timeout 50 qdel $(seq 3 40); listed 2
  $ drop after; none_left; listed 0; job_attr 1 Exit_status; drop before
  0
  $ eventually grep -qr 'after;a run is ended' /var/spool/pawl/server_logs

Nor does a `runjob` or a `management` hook.

  $ hook gate runjob <<<'hang()'; gated=$(submit true); hanging 1
  $ qmgr -c 'set hook gate event=movejob'; none_left; wait_state $gated F; drop gate
  $ hook audit management <<<'hang()'; timeout 50 qmgr -c 'set queue workq Priority = 1'; hanging 2
  $ load audit <<<'say(e.management)'; none_left; eventually says 3 grep -c . audit.said; sort audit.said; drop audit
  MGR_CMD_IMPORT:MGR_OBJ_HOOK:audit
  MGR_CMD_IMPORT:MGR_OBJ_HOOK:audit
  MGR_CMD_SET:MGR_OBJ_QUEUE:workq

A new script gets the event that the old one hung on. The hooks before it do not run again, and those after it still do.

  $ hook first jobobit order=1 <<<'say(e.job.Job_Name)'; hook last jobobit order=3 <<<'say(e.job.Job_Name)'
  $ hook obit jobobit order=2 <<<'hang()'; job -N one true; hanging 1; job -N two true
  $ load obit <<<'say(e.job.Job_Name)'; none_left; eventually grep -q two last.said; paste first.said obit.said last.said | tr '\t' ' '
  one one one
  two two two
  $ drop first; drop obit; drop last

A request is judged by the new script, and not by what the old one had done so far.

  $ hook policy queuejob <<<'e.job.Job_Name = "spoilt"; hang()'; submit -N mine true 2>refusal & hanging 1
  $ load policy <<<'e.reject("not " + e.job.Job_Name)'; none_left; wait; cat refusal
  qsub: not mine

Root can disable a hook while more of root's own commands hang in it than the server takes at once.

  $ load policy <<<'hang()'; : >ids; for _ in $(seq 40); do qsub -h -- /bin/true >>ids & done; hanging 8
  $ timeout 50 qmgr -c 'set hook policy enabled=false'; none_left; wait; wc -l <ids; qdel $(cat ids); drop policy
  40

A run goes on if another hook changes, if its own settings do, or if the same script is imported again.

  $ patient='say("begun"); os.system("until [ -e /srv/open ]; do sleep 0.1; done"); say("done")'
  $ hook patient jobobit <<<"$patient"; job true; eventually test -s patient.said
  $ qmgr -c 'create hook other'; drop other; qmgr -c 'set hook patient order=5'; load patient <<<"$patient"
  $ touch open; eventually grep -q done patient.said; cat patient.said; drop patient
  begun
  done

The same holds for periodic hooks, on the head and on a node. A run that is ended has not failed.

  $ hook tick periodic freq=1 <<<'hang()'; hook tock exechost_periodic freq=1,fail_action=offline_vnodes <<<'hang()'; hanging 2
  $ load tick <<<'say("mended")'; load tock <<<'say("mended")'; none_left
  $ eventually test -s tick.said; eventually says '^([2-9]|..+)$' grep -c . tock.said; node_attr box state
  free

Hooks end with their daemons, whether those are stopped or killed.

  $ load tick <<<'hang()'; load tock <<<'hang()'; hanging 2; pawl down; none_left
  $ pawl up --detach >/dev/null; hanging 2
  $ kill -9 $(cat /var/spool/pawl/server_priv/server.lock) $(cat $MOM/mom.lock); none_left
  $ pawl up --detach >/dev/null; hanging 2; drop tick; drop tock; none_left

So does one that never lets go of the interpreter's lock.

  $ hook busy periodic freq=1 <<<'open("/srv/hung", "w").write("%d\n" % os.getpid()); re.match("(a+)+b", "a" * 99)'; hanging 1
  $ kill -9 $(cat /var/spool/pawl/server_priv/server.lock); none_left
  $ pawl up --detach >/dev/null; hanging 1; drop busy; none_left

What a finished hook has started in the background stays.

  $ hook starter queuejob <<<'say(os.getpid(), subprocess.Popen(["sleep", "1000"]).pid)'; job true; read worker child <starter.said
  $ pawl down; eventually test ! -e /proc/$worker/exe; readlink /proc/$child/exe; kill $child
  */sleep (glob)
