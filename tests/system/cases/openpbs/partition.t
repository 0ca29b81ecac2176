A partition's jobs and nodes belong to its scheduler, which qmgr makes, prints and deletes.

  $ . "$CONFORMANCE/lib.sh"
  $ new_queue own partition=P; qmgr -c 'set node n2 partition = P'
  $ A=$(sleeper -q own); job_attr $A comment; pawl why $A | grep -o 'create sched.*'
  Not Running: Partition P has no scheduler.
  create sched NAME partition = P, scheduling = true'
  $ qmgr -c 'create sched sc partition = P'; job_attr $A comment
  Not Running: Scheduling is off for scheduler sc.
  $ qmgr -c 'set sched sc scheduling = true'; wait_up $A; job_attr $A exec_vnode
  (n2:ncpus=1)
  $ qmgr -c 'list sched' | grep '^Sched'
  Sched default
  Sched sc
  $ qmgr -c 'create sched other partition = P' 2>&1 | tail -n 1
  qmgr: Error (15224) returned from server

Its usage and its sched_priv are its own.

  $ pbsfs -I sc -s someone 500; pbsfs -I sc | grep -c someone; pbsfs | grep -c someone | cat
  1
  0
  $ pbsfs -I none
  Scheduler none does not exist
  [1]
  $ mkdir sched_priv_sc; echo 'fair_share: true all' > sched_priv_sc/sched_config; pawl import --yes sched_priv_sc >/dev/null 2>&1
  $ qmgr -c 'print sched' > saved; grep -E 'fair_share |partition' saved
  set sched sc partition = P
  set sched sc fair_share = True

What is printed loads again.

  $ qmgr -c 'delete sched sc'; qmgr -c 'list sched' | grep '^Sched'
  Sched default
  $ qmgr < saved >/dev/null 2>&1; qmgr -c 'print sched' | diff saved -
