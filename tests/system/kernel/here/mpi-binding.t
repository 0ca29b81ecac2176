Real MPIs bind ranks as the job asks, and within its CPUs. The agent has CPUs 0 and 1, and is first told that they are two cores.

  $ . "$WORK/lib.sh"
  $ for cpu in 0 1; do echo $cpu >siblings.$cpu; mount --bind siblings.$cpu /sys/devices/system/cpu/cpu$cpu/topology/thread_siblings_list; done
  $ taskset -c 0,1 pawl up --detach >/dev/null
  $ script /srv/where <<<'awk "/Cpus_allowed_list/ { print \$2 }" /proc/self/status'
  $ script /srv/each <<'END'
  > for mpirun in mpirun.openmpi /opt/pawl-tests/openmpi5/bin/mpirun; do $mpirun "$@" /srv/where | sort | xargs; done
  > END
  $ ranks() { without_noise job -l $1 "export HWLOC_THISSYSTEM=1 HWLOC_SYNTHETIC='$TOPOLOGY'; ${*:2}"; }
  $ TOPOLOGY='pack:1 core:2 pu:1'
  $ ranks select=1:ncpus=2:mpiprocs=2 /srv/each --map-by slot:PE=1
  0 1
  0 1
  $ ranks select=1:ncpus=2 /srv/each -np 2 --bind-to core
  0 1
  0 1
  $ ranks select=1:ncpus=2:mpiprocs=1 /srv/each --bind-to core
  0
  0
  $ ranks select=1:ncpus=2:mpiprocs=2 'mpirun.mpich -bind-to core /srv/where | sort | xargs'
  0 1

With no options, a rank keeps the CPUs that its threads need. A job may have more ranks than CPUs, and one that gives no mpiprocs may add ranks.

  $ ranks select=1:ncpus=2:mpiprocs=2 /srv/each
  0 1
  0 1
  $ ranks select=1:ncpus=2:mpiprocs=1 /srv/each; ranks select=1:ncpus=2 /srv/each
  0-1
  0-1
  0-1
  0-1
  $ ranks select=1:ncpus=2:mpiprocs=3 /srv/each; ranks select=1:ncpus=2 /srv/each -np 3
  0-1 0-1 0-1
  0-1 0-1 0-1
  0-1 0-1 0-1
  0-1 0-1 0-1

A job with a CPU of its own for each rank gets no default mapping, so the options that would conflict with one work.

  $ echo 'rank 0=localhost slot=1' >/srv/rankfile
  $ for options in '--rankfile /srv/rankfile' '--cpu-set 1' --bynode; do
  >     ranks select=1:ncpus=2:mpiprocs=2 "mpirun.openmpi -np 1 $options /srv/where 2>/dev/null"
  > done
  1
  1
  0
  $ ranks select=1:ncpus=2:mpiprocs=2 '/opt/pawl-tests/openmpi5/bin/mpirun -np 1 --rankfile /srv/rankfile /srv/where 2>/dev/null'
  1
  $ ranks select=1:ncpus=2:mpiprocs=2 /srv/each -np 3 --oversubscribe
  0-1 0-1 0-1
  0-1 0-1 0-1
  $ ranks select=2:ncpus=1 /srv/each --map-by core
  0 1
  0 1

A rank is never bound to another job's CPU.

  $ first=$(submit "$PAUSE"); wait_up $first; without_noise job '/srv/each --bind-to hwthread'; release $first; wait_state $first F
  1
  1

Where the two are threads of one core, each counts as a CPU for Open MPI too.

  $ pawl down >/dev/null; echo 0-1 | tee siblings.0 >siblings.1; taskset -c 0,1 pawl up --detach >/dev/null
  $ TOPOLOGY='pack:1 core:1 pu:2'
  $ ranks select=1:ncpus=2:mpiprocs=2 /srv/each --map-by slot:PE=1
  0 1
  0 1
  $ ranks select=1:ncpus=2:mpiprocs=1 /srv/each --map-by slot:PE=2
  0-1
  0-1
  $ ranks select=1:ncpus=2:mpiprocs=2 /srv/each | wc -w
  4

A job's choices are not handed on to one that it submits with -V.

  $ job -l select=1:ncpus=2 'qsub -V -h -- true' >inner; job_attr $(<inner) 'Variable_List | keys[]' | grep -c 'rmaps\|hwthreads'
  0
  [1]

A node that offers more CPUs than it has pins no job. There a bare mpirun must not bind each job to the first ones.

  $ TOPOLOGY='pack:1 core:2 pu:1'; qmgr -c 'set node @default resources_available.ncpus=4'
  $ ranks select=1:ncpus=1:mpiprocs=1 /srv/each; ranks select=1:ncpus=2:mpiprocs=2 /srv/each
  0-1
  0-1
  0-1 0-1
  0-1 0-1
  $ ranks select=1:ncpus=2:mpiprocs=2 /srv/each --map-by slot:PE=1
  0 1
  0 1
