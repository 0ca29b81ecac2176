A bare mpirun spans three nodes that have no sshd and cannot resolve each other's names.

  $ . "$WORK/lib.sh"; cluster 3
  $ job() { without_noise anna pawl run -l walltime=30 "$@"; }
  $ OPENMPI5=/opt/pawl-tests/openmpi5/bin/mpirun
  $ job -l nodes=3:ppn=2 -- mpirun.openmpi allreduce-openmpi4
  6 ranks on 3 hosts: sum 15
  $ job -l nodes=3:ppn=2 -- mpirun.mpich allreduce-mpich
  6 ranks on 3 hosts: sum 15
  $ job -l select=3:ncpus=2:mpiprocs=2 -l place=scatter -- $OPENMPI5 allreduce-openmpi5
  6 ranks on 3 hosts: sum 15
  $ job -l nodes=3:ppn=2 -- sh -c 'PATH=/opt/pawl-tests/impi/bin:$PATH; mpiexec.hydra hostname | sort | xargs'
  n1 n1 n2 n2 n3 n3

A node file with one line is no reason to lack slots, and it can be named.

  $ cat >/srv/shared/slots.sh <<END
  > for pair in mpirun.openmpi,openmpi4 mpirun.mpich,mpich $OPENMPI5,openmpi5; do
  >     \${pair%,*} \$1 \${2:+\$PBS_NODEFILE} -np 4 allreduce-\${pair#*,}
  > done
  > END
  $ job -l select=1:ncpus=4 /srv/shared/slots.sh
  4 ranks on 1 hosts: sum 6
  4 ranks on 1 hosts: sum 6
  4 ranks on 1 hosts: sum 6
  $ job -l select=1:ncpus=4 -F '-machinefile yes' /srv/shared/slots.sh
  4 ranks on 1 hosts: sum 6
  4 ranks on 1 hosts: sum 6
  4 ranks on 1 hosts: sum 6
  $ job -l nodes=2:ppn=2 -F '-machinefile yes' /srv/shared/slots.sh
  4 ranks on 2 hosts: sum 6
  4 ranks on 2 hosts: sum 6
  4 ranks on 2 hosts: sum 6

Each MPI starts one rank for each line of the node file.

  $ job -l select=2:ncpus=2,place=scatter -- sh -c "mpirun.openmpi allreduce-openmpi4; mpirun.mpich allreduce-mpich; $OPENMPI5 allreduce-openmpi5"
  2 ranks on 2 hosts: sum 1
  2 ranks on 2 hosts: sum 1
  2 ranks on 2 hosts: sum 1

The same holds for ranks that have room for threads, and for a job that maps its ranks itself.

  $ job -l select=2:ncpus=2:mpiprocs=1,place=scatter -- $OPENMPI5 allreduce-openmpi5
  2 ranks on 2 hosts: sum 1
  $ job -l nodes=2:ppn=4 -- $OPENMPI5 --map-by socket allreduce-openmpi5
  8 ranks on 2 hosts: sum 28

A job with no mpiprocs has a rank on each chunk, however it maps them. Open MPI 5 starts more only if told to oversubscribe.

  $ for mapping in core socket; do job -l select=2:ncpus=2,place=scatter -- $OPENMPI5 --map-by $mapping allreduce-openmpi5; done
  2 ranks on 2 hosts: sum 1
  2 ranks on 2 hosts: sum 1
  $ job -l select=2:ncpus=2,place=scatter -- sh -c "mpirun.openmpi -np 4 allreduce-openmpi4; $OPENMPI5 -np 4 --map-by slot:oversubscribe allreduce-openmpi5"
  4 ranks on 2 hosts: sum 6
  4 ranks on 2 hosts: sum 6
  $ job -l nodes=1:ppn=3 -- $OPENMPI5 -np 4 --oversubscribe allreduce-openmpi5
  4 ranks on 1 hosts: sum 6

MPICH's ranks get what describes their own node, and what the script has exported.

  $ job -l select=1:ncpus=1:host=n1+1:ncpus=2:host=n2 -- sh -c 'export MINE=yes; mpirun.mpich sh -c "echo \$PAWL_NODE \$PBS_NODENUM \$NCPUS \$MINE" | sort'
  n1 0 1 yes
  n2 1 2 yes
  $ job -l nodes=2 -- sh -c 'export TMPDIR=/tmp; mpirun.mpich printenv TMPDIR'
  /tmp
  /tmp

So do Intel MPI's, on nodes with different GPU lists. What the job has set itself reaches every rank.

  $ on head qmgr -c 'set node n1,n2,n3 resources_available.ngpus=3'
  $ cat >/srv/shared/intel.sh <<'END'
  > export MINE=yes PATH=/opt/pawl-tests/impi/bin:$PATH
  > each() { mpiexec.hydra "$@" sh -c 'echo $PAWL_NODE:$CUDA_VISIBLE_DEVICES:$NCPUS:$MINE' | sort | xargs; }
  > each; each -genvnone; I_MPI_HYDRA_BRANCH_COUNT=1 each
  > each -genv CUDA_VISIBLE_DEVICES 2
  > CUDA_VISIBLE_DEVICES=1 each
  > each -genvnone -gtool 'env MINE=tool:1'
  > TMPDIR=/tmp mpiexec.hydra printenv TMPDIR | xargs
  > END
  $ job -l select=ncpus=1:ngpus=1:host=n1+ncpus=2:ngpus=2:host=n2+ncpus=3:ngpus=3:host=n3 /srv/shared/intel.sh
  n1:0:1:yes n2:0,1:2:yes n3:0,1,2:3:yes
  n1:0:1:yes n2:0,1:2:yes n3:0,1,2:3:yes
  n1:0:1:yes n2:0,1:2:yes n3:0,1,2:3:yes
  n1:2:1:yes n2:2:2:yes n3:2:3:yes
  n1:1:1:yes n2:1:2:yes n3:1:3:yes
  n1:0:1:yes n2:0,1:2:tool n3:0,1,2:3:yes
  /tmp /tmp /tmp

Each node has its own chunk's number of threads, unless the script has set another.

  $ cat >/srv/shared/threads.sh <<'END'
  > each() { for launcher in pbsdsh mpirun.openmpi mpirun.mpich; do $launcher printenv OMP_NUM_THREADS | sort; done | xargs; }
  > each; export OMP_NUM_THREADS=3; each
  > END
  $ job -l select=1:ncpus=1:ompthreads=1+1:ncpus=2:ompthreads=2,place=scatter /srv/shared/threads.sh
  1 2 1 2 1 2
  3 3 3 3 3 3

A launcher cannot leave the job's nodes.

  $ job -l nodes=n1+n2 -- pbs_tmrsh n3 true
  pbs_tmrsh: n3 is not one of the nodes of job * (glob)
  [255]

Every rank is inside the job: its time counts, and it is killed with the job.

  $ cat >/srv/shared/burn.sh <<END
  > mpirun.openmpi sh -c 'setsid sleep 999 >/dev/null 2>&1 & python3 -c "import time
  > while time.process_time() < 1: pass"'
  > $PAUSE
  > END
  $ J=$(anna qsub -l nodes=3 /srv/shared/burn.sh); wait_up $J
  $ for n in n1 n2 n3; do on $n pgrep -cu anna -f '^sleep 999'; done | xargs
  1 1 1
  $ anna qdel $J; wait_state $J F; job_attr $J resources_used.cput
  00:00:0[3-9] (re)
  $ for n in n1 n2 n3; do on $n pgrep -u anna; on $n ls /var/tmp; done

A restart of the server, and of an agent, is unnoticed; tasks start even while the server is away.

  $ cat >/srv/shared/restart.sh <<END
  > mpirun.mpich sh -c '$PAUSE; exec allreduce-mpich'
  > mpirun.openmpi allreduce-openmpi4 && touch /srv/shared/again
  > END
  $ J=$(anna qsub -j oe -o restart.out -l nodes=3 /srv/shared/restart.sh); wait_up $J
  $ kill_server; kill_agent n2; on n2 pawl up --detach; release $J; eventually test -e /srv/shared/again
  $ on head pawl up --detach; wait_state $J F; without_noise anna cat restart.out; job_attr $J run_count
  3 ranks on 3 hosts: sum 3
  3 ranks on 3 hosts: sum 3
  1
