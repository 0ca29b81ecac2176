Jobs are packed into NUMA nodes. CPUs 0 and 1 are on the first; 2, 3 and both GPUs on the second.

  $ . "$WORK/lib.sh"; mount -t tmpfs tmpfs /sys/bus/pci/devices
  $ for bus in e1 e2; do mkdir /sys/bus/pci/devices/0000:$bus:00.0; echo 1 >/sys/bus/pci/devices/0000:$bus:00.0/numa_node; done
  $ LD_LIBRARY_PATH=$WORK/lib pawl up --detach >/dev/null
  $ WHERE='awk "/_allowed_list/ { print \$2 }" /proc/self/status | xargs'
  $ job -l ngpus=1 "$WHERE"
  2 0-1
  $ small=$(submit "$WHERE; $PAUSE"); wait_up $small; cat $small.box.OU
  0 0-1
  $ job -l ncpus=2 "$WHERE"
  2-3 0-1

Its memory is local, and with mem_fences it can be nothing else.

  $ job -l ncpus=2 'probe hold 100 & until grep -q " anon=256" /proc/$!/numa_maps; do sleep 0.1; done; grep " anon=256" /proc/$!/numa_maps | grep -o "N[01]"'
  N1
  $ cgroups '.cgroup.cpuset.mem_fences = true'; job -l ncpus=2 "$WHERE"
  2-3 1
  $ release $small; wait_state $small F

A suspended job goes on with whichever CPUs are free.

  $ mover=$(submit "$WHERE; $PAUSE; $WHERE"); wait_up $mover; qsig -s suspend $mover
  $ taker=$(submit "$PAUSE"); wait_up $taker; qsig -s resume $mover; release $mover; wait_state $mover F; cat $mover.box.OU
  0 0
  1 0
  $ release $taker; wait_state $taker F

A host is split in either system's way.

  $ cgroups '.vnode_per_numa_node = true'
  $ pbsnodes -av -F json | jq -r '.nodes | to_entries[] | "\(.key) \(.value.resources_available | [.ncpus, .ngpus])"'
  box [0,0]
  box[0] [2,null]
  box[1] [2,2]
  $ job -l 'select=1:vnode=box[1]' "$WHERE; cat \$PBS_NODEFILE"
  2 1
  box
  $ qmgr -c 'set hook pbs_cgroups enabled = false'; qmgr -c 'set node box num_node_boards = 2'
  $ export PBS_DIALECT=torque; pbsnodes | grep -E '^box| np ='
  box-0
       np = 2
  box-1
       np = 2
  $ job -l nodes=box-1:ppn=2 "$WHERE"; job -l nodes=2:ppn=2 "$WHERE"
  2-3 1
  0-3 0-1
