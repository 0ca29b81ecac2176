A request for more ranks than a node file may list is refused.

  $ . "$CONFORMANCE/lib.sh"
  $ held -l select=200000:ncpus=0:mpiprocs=65536 >/dev/null 2>&1 && echo accepted || echo refused
  refused

Nor can an operator give a job that many.

  $ qmgr -c 'set server scheduling = false'; J=$(echo true | u1 qsub)
  $ masked $J -- qrun -H "$(yes '(n1:ncpus=0:mpiprocs=65536)' | head -100 | paste -sd+)" $J 2>&1 | head -1
  qrun: Invalid request: the number of MPI ranks exceeds the limit of 4194304 J1.head
