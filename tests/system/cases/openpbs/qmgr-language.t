What `print` writes recreates the state in another cluster.

  $ . "$CONFORMANCE/lib.sh"
  $ printf '\xef\xbb\xbf# saved on Windows\r\ncreate resource lic type=long,\\\r\n flag=q\r\n' | qmgr_script
  $ qmgr_script -a <<'END'
  > create queue a queue_type=e; create queue b queue_type=e
  > active queue a,b
  > set queue enabled=t, max_run="[u:PBS_GENERIC=2],[g:lab=5]", resources_available.lic=3
  > create queue r queue_type=route, route_destinations="a,b", enabled=t
  > set server comment='it is "so"; #1', default_queue=r, next_job_number=500, acl_roots=root
  > set node n2 queue=b, resources_available.ngpus=2
  > set sched preempt_queue_prio=120
  > END
  $ qmgr -c 'p s; p n @default; p sched' >saved; grep 'queue b' saved | tail -n +2
  create queue b
  set queue b queue_type = Execution
  set queue b resources_available.lic = 3
  set queue b max_run = "[u:PBS_GENERIC=2]"
  set queue b max_run += "[g:lab=5]"
  set queue b enabled = True
  $ pawl up --home $PWD/other --name head --node n1:ncpus=1 --node n2:ncpus=1 -- sh -c 'qmgr <saved >/dev/null 2>errors; qmgr -c "p s; p n @default; p sched"' | diff saved -
  $ grep obj= errors
  qmgr obj=workq svr=default: Queue already exists
  qmgr obj=n1 svr=default: Node name already exists
  qmgr obj=n2 svr=default: Node name already exists
  $ held -q workq
  500.head
  $ qstat -Qf -F json a | jq -r .Queue.a.max_run
  [u:PBS_GENERIC=2],[g:lab=5]
  $ qmgr -c 'set queue enabled=f'; qmgr -n -c 'delete queue a'; qmgr -c 'set queue @default started=t; list queue a started' | xargs
  No Active Queues, nothing done.
  Queue a started = True

Every line that either original prints is accepted.

  $ qmgr_script -a <<'END'
  > set server pbs_license_min = 0
  > set server pbs_license_max = 2147483647
  > set server pbs_license_linger_time = 31536000
  > set server power_provisioning = False
  > set server acl_hosts = head
  > set server log_events = 2047
  > set server node_check_rate = 150
  > set server tcp_timeout = 300
  > set server job_stat_rate = 300
  > set server poll_jobs = True
  > set server down_on_error = True
  > set server mom_job_sync = True
  > set server keep_completed = 300
  > set server submit_hosts = n1
  > set server moab_array_compatible = True
  > set server nppcu = 1
  > set server timeout_for_job_delete = 120
  > set server timeout_for_job_requeue = 120
  > set server note_append_on_error = True
  > END
