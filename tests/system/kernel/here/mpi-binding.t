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

The options that would conflict with a default mapping work, whether or not the job has spare CPUs.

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
  $ for request in select=1:ncpus=2:mpiprocs=1 select=1:ncpus=2; do
  >     for options in '--rankfile /srv/rankfile' '--cpu-set 1' --bynode '--map-by core'; do
  >         ranks $request "mpirun.openmpi -np 1 $options /srv/where 2>/dev/null"
  >     done | xargs
  > done
  1 1 0 0
  1 1 0 0
  $ ranks select=1:ncpus=2:mpiprocs=1 /srv/each -np 3 --map-by slot --oversubscribe
  0-1 0-1 0-1
  0-1 0-1 0-1

So do a job's own parameters, in a variable or in its owner's file.

  $ ranks select=1:ncpus=2 'OMPI_MCA_hwloc_base_binding_policy=core mpirun.openmpi /srv/where'
  0
  $ ranks select=1:ncpus=2 'export HOME=$TMPDIR; mkdir ~/.openmpi; for line in "# hwloc_base_binding_policy=core" hwloc_base_binding_policy=core; do
  >     echo "$line" >~/.openmpi/mca-params.conf; mpirun.openmpi /srv/where; done'
  0-1
  0

A job that gives no mpiprocs can forbid more ranks than lines.

  $ ranks select=1:ncpus=2 /srv/each --nooversubscribe -np 1 --bind-to core
  0
  0
  $ for request in select=1:ncpus=2 select=2:ncpus=1; do
  >     ranks $request 'mpirun.openmpi --nooversubscribe -np 3 echo started 2>&1 | grep -om1 "started$\|--nooversubscribe forbids.*"'
  > done
  --nooversubscribe forbids 3 ranks in a job that has slots for 1
  --nooversubscribe forbids 3 ranks in a job that has slots for 2

Open MPI 4 still finds a program in the working folder, and in those of --path.

  $ ranks select=1:ncpus=2 'mpirun.openmpi --path /srv where; cd /srv; mpirun.openmpi where'
  0-1
  0-1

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

Beside --bind-to core, Open MPI 5 counts cores by itself, and version 4 must be told to.

  $ ranks select=1:ncpus=2:mpiprocs=1 /srv/each --mca hwloc_base_use_hwthreads_as_cpus 0 --map-by slot:PE=1 --bind-to core
  0-1
  0-1

A job's choices are not handed on to one that it submits with -V.

  $ job -l select=1:ncpus=2 'qsub -V -h -- true' >inner; job_attr $(<inner) 'Variable_List | keys[]' | grep -c 'rmaps\|hwthreads\|fork_agent'
  0
  [1]

A node that offers more CPUs than it has pins no job. There a bare mpirun must not bind each job to the first ones.

  $ TOPOLOGY='pack:1 core:2 pu:1'; qmgr -c 'set node @default resources_available.ncpus=4'
  $ ranks select=1:ncpus=1 /srv/each; ranks select=1:ncpus=1:mpiprocs=1 /srv/each; ranks select=1:ncpus=2:mpiprocs=2 /srv/each
  0-1
  0-1
  0-1
  0-1
  0-1 0-1
  0-1 0-1
  $ ranks select=1:ncpus=2:mpiprocs=2 /srv/each --map-by slot:PE=1
  0 1
  0 1
