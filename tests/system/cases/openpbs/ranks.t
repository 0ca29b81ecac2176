A request for more ranks than a node file may list is refused.

  $ . "$CONFORMANCE/lib.sh"
  $ held -l select=200000:ncpus=0:mpiprocs=65536 >/dev/null 2>&1 && echo accepted || echo refused
  refused

A job that comes by that many in another way ends with the reason, and the server goes on.

  $ qmgr -c 'set server scheduling = false'; J=$(echo true | u1 qsub)
  $ qrun -H "$(yes '(n1:ncpus=0:mpiprocs=65536)' | head -100 | paste -sd+)" $J; wait_done $J
  $ u1 pawl why $J | grep -o 'It could not .*'
  It could not be started: the number of MPI ranks exceeds the limit of 4194304.
