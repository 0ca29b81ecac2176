A setting that restricts or protects either takes effect, or keeps new jobs off the node. Running jobs go on.

  $ . "$WORK/lib.sh"; pawl up --detach --node box:ncpus=2 >/dev/null
  $ running=$(submit "$PAUSE"); wait_up $running
  $ configure '$logevent 255' '$reject_root_scripts false'; node_attr box state
  free
  $ configure '$max_load 4'; eventually says offline node_attr box state; node_attr box comment
  ERROR mom_priv/config: `$max_load 4` cannot take effect: jobs are placed by * (glob)
  $ waiting=$(submit true); job_attr $waiting job_state
  Q

So it is after a restart of the agent, and the node comes back once the line is gone.

  $ xargs kill -KILL <$MOM/mom.lock; pawl up --detach >/dev/null
  $ release $running; wait_state $running F; job_attr $running Exit_status; job_attr $running run_count
  0
  1
  $ node_attr box state; ls $waiting.box.OU 2>/dev/null
  offline
  [2]
  $ configure; wait_state $waiting F; job_attr $waiting Exit_status
  0

Such a setting of pbs_cgroups is refused when it is imported. One for certain hosts only keeps jobs off those.

  $ echo '{"cgroup": {"hugetlb": {"enabled": true}}}' >huge.json
  $ qmgr -c 'import hook pbs_cgroups application/x-config default huge.json' 2>&1 | grep -o 'refused: .*' | uniq
  refused: cgroup.hugetlb.enabled must be false: Pawl does not limit huge pages
  $ cgroups '.cgroup.hugetlb.enabled = "host in: box"'; eventually says offline node_attr box state; node_attr box comment
  ERROR pbs_cgroups: cgroup.hugetlb.enabled must be false: Pawl does not limit huge pages
  $ cgroups 'del(.cgroup.hugetlb) | .cgroup.memory.swappiness = 0'; eventually says free node_attr box state

With a swappiness of zero, all jobs together get no swap.

  $ all=$(find /sys/fs/cgroup/memory -name "$(job 'grep -o "pawl\.[0-9a-f]*" /proc/self/cgroup | head -1')")
  $ cmp $all/memory.limit_in_bytes $all/memory.memsw.limit_in_bytes
  $ pawl down >/dev/null
