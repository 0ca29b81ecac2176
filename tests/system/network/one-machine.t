MPI spans the agents of `pawl up --node`, whose names do not resolve, under an ordinary account.

  $ . "$WORK/lib.sh"; machine box; plug box private 10.7.0.1
  $ job() { without_noise on anna@box pawl up --node a:ncpus=2 --node b:ncpus=2 -- pawl run -l nodes=2:ppn=2,walltime=30 -- "$@"; }
  $ job mpirun.openmpi allreduce-openmpi4
  4 ranks on 2 hosts: sum 6
  $ job mpirun.mpich allreduce-mpich
  4 ranks on 2 hosts: sum 6
  $ job /opt/pawl-tests/openmpi5/bin/mpirun allreduce-openmpi5
  4 ranks on 1 hosts: sum 6
  $ job mpirun.openmpi printenv PAWL_NODE | sort | xargs
  a a b b
  $ job sh -c 'mpirun.openmpi -machinefile $PBS_NODEFILE allreduce-openmpi4'
  4 ranks on 2 hosts: sum 6
