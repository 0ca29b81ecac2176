A job gets its own CPUs and the memory that it asked for, with no set-up.

  $ . "$WORK/lib.sh"; pawl up --detach >/dev/null
  $ [ -z "$IS_GUEST" ] || { mkswap /dev/ram0 >/dev/null && swapon /dev/ram0; }
  $ node_attr box unenforced
  null

Eight threads that ask for every CPU stay on the job's one, and its neighbour has another.

  $ quiet=$(submit "probe spin 1; $PAUSE"); wait_up $quiet
  $ job 'probe spin 8' >loud; wc -l <loud; sort -u loud $quiet.box.OU | wc -l
  1
  2

Suspension freezes a job, which can then still be deleted.

  $ ticker=$(submit "trap 'echo continued' CONT; touch /srv/up.tick; while sleep 0.1; do :; done"); wait_up tick
  $ frozen() { find /sys/fs/cgroup/ -path "*/job.$ticker.*" \( -name freezer.state -o -name cgroup.events \) | xargs cat; }
  $ qsig -s suspend $ticker; eventually says 'FROZEN|frozen 1' frozen
  $ qsig -s resume $ticker; eventually not says 'FROZEN|frozen 1' frozen; cat $ticker.box.OU
  $ qsig -s suspend $ticker; qdel $ticker $quiet; wait_state $ticker F; wait_state $quiet F

An overrun ends the whole job, swap or no swap, and says where and by how much.

  $ big=$(submit -l mem=64mb 'probe hold 150 & sleep 1000'); wait_state $big F
  $ grep PBS: $big.box.OU; job_attr $big Exit_status; job_attr $big comment
  =>> PBS: job killed: mem exceeded limit 65536kb on node box, with a peak of 6\d{4}kb (re)
  -27
  * and exceeded resource mem: mem exceeded limit 65536kb on node box, with a peak of *kb (glob)

Shared pages count once, and a job that names no memory has no small default.

  $ shared=$(submit -l mem=100mb 'probe hold 60 5'); wait_state $shared F
  $ job_attr $shared Exit_status; job_attr $shared resources_used.mem
  0
  [67]\d{4}kb (re)
  $ job 'probe hold 400 && echo held'
  held

The kernel holds a job to its pmem, and to the memory that its queue gives it by default or allows at most.

  $ limit() { job "$@" 'exec probe hold 150' 2>&1 | grep -o 'limit [0-9]*kb'; }
  $ limit -l pmem=64mb | uniq
  limit 65536kb
  $ for queue in 'usual resources_default.mem=64mb' 'capped resources_max.mem=48mb'; do qmgr -c "create queue $queue, queue_type=e, enabled=true, started=true"; done
  $ limit -q usual -l select=1:ncpus=1
  limit 65536kb
  $ limit -q capped; limit -q capped -l select=1:ncpus=1
  limit 49152kb
  limit 49152kb
  $ limit -q capped -l mem=0; limit -q capped -l select=1:mem=0
  limit 49152kb
  limit 49152kb

A job may lock as much memory as root can allow.

  $ [ "$(job 'ulimit -l')" = "$(ulimit -l unlimited 2>/dev/null; ulimit -Hl)" ]

The node keeps a reserve.

  $ [ $(node_attr box resources_available.mem | tr -d kb) -lt $(($(awk '/MemTotal/ { print $2 }' /proc/meminfo) - 131072)) ]

The CPU time of an orphan counts, and nothing outlives the job or a killed shepherd.

  $ orphan=$(submit '(setsid probe spin 1 >/srv/spun &); (setsid sleep 777 &); until [ -s /srv/spun ]; do sleep 0.2; done')
  $ wait_state $orphan F; [ $(job_attr $orphan resources_used.cpupercent) -gt 10 ]
  $ lost=$(submit -r n "(env -i setsid sleep 777 &); $PAUSE"); wait_up $lost
  $ kill -9 $(ps -o ppid= -p $(job_attr $lost session_id)); wait_state $lost F
  $ ps -e -o args= | grep '^sleep 777'; find /sys/fs/cgroup/ -name "job.$lost.*" -path "*/$(basename $(job 'grep -o "pawl\.[0-9a-f]*" /proc/self/cgroup | head -1'))/*"

A SIGTERM that reaches a script just before its shepherd, as in a shutdown, requeues the job.

  $ again=$(submit "$PAUSE"); wait_up $again; script=$(job_attr $again session_id); shepherd=$(ps -o ppid= -p $script)
  $ rm up.$again; kill $script; while [ -e /proc/$script ]; do :; done; kill $shepherd
  $ wait_up $again; release $again; wait_state $again F; job_attr $again Exit_status
  0

The settings of pbs_cgroups take effect, and pbsnodes says what they switch off.

  $ cgroups '.cgroup.memory.default = "32MB" | .cgroup.cpuset.exclude_cpus = [0]'
  $ eventually says "^$(($(nproc) - 1))\$" node_attr box resources_available.ncpus
  $ job 'probe spin 2' | grep -c '^0$'; job 'exec probe hold 64' 2>&1 | grep -o 'limit [0-9]*kb'
  0
  limit 32768kb
  $ cgroups '.cgroup.memory.soft_limit = true | .cgroup.cpuset.enabled = false'
  $ eventually says cpus node_attr box unenforced; node_attr box unenforced
  cpus (switched off in pbs_cgroups)
  $ job -l mem=32mb 'probe hold 64 && echo allowed'
  allowed
  $ cgroups '.exclude_hosts = ["box"] | .kill_timeout = 5'
  $ eventually says memory node_attr box unenforced
  $ grep -ho 'these settings.*' /var/spool/pawl/server_logs/*
  these settings are not supported: kill_timeout
  $ pawl down

Without root, jobs run and the node says what it cannot do.

  $ anna pawl up -- sh -c 'pawl run -- echo ran; pbsnodes -a | grep unenforced'
  ran
       unenforced = cpus, memory, devices (the agent is not root)
