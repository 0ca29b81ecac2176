CPUs 0 and 1 are one core, and 2 and 3 another.

  $ : needs_threads; . "$WORK/lib.sh"; cat /sys/devices/system/cpu/cpu[02]/topology/thread_siblings_list; pawl up --detach >/dev/null
  0-1
  2-3
  $ WHERE='awk "/Cpus_allowed_list/ { print \$2 }" /proc/self/status'
  $ together() {
  >     local jobs=() number
  >     for size in "$@"; do jobs+=($(submit -l ncpus=$size "$WHERE; $PAUSE")); wait_up ${jobs[-1]}; done
  >     for number in ${jobs[@]}; do release $number; wait_state $number F; cat $number.box.OU; done | xargs
  > }

Jobs get idle cores before any two share one.

  $ together 1 1 1 1; together 1 2
  0 2 1 3
  0 2-3

A node that offers one CPU for each core uses every core.

  $ qmgr -c 'set node box resources_available.ncpus = 2'; together 2; qmgr -c 'unset node box resources_available.ncpus'
  0,2

A running job's CPU goes to no other job when the node is resized, nor does the job move when the agent connects again.

  $ qmgr -c 'set node box resources_available.ncpus = 2'; busy=$(submit -l ncpus=2 "$PAUSE"); wait_up $busy
  $ qmgr -c 'unset node box resources_available.ncpus'; pawl up --restart --detach >/dev/null; together 2; release $busy; wait_state $busy F
  1,3

With ncpus_are_cores, the threads of a core stay in one job.

  $ cgroups '.ncpus_are_cores = true'; eventually says '^2$' node_attr box resources_available.ncpus; together 1 1
  0-1 2-3
