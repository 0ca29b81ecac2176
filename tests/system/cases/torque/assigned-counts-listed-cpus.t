A queue and the server count as assigned only the CPUs that running jobs ask for as `ncpus`.

  $ . "$CONFORMANCE/lib.sh"
  $ a=$(echo "$AWAIT_GO" | u1 qsub -l ncpus=3) b=$(echo "$AWAIT_GO" | u1 qsub -l nodes=1:ppn=2); reach R $a; reach R $b
  $ echo true | u1 qsub -z -h -l ncpus=2
  $ { qstat -Qf batch; qstat -Bf; } | grep assigned.ncpus | fields
  resources_assigned.ncpus = 3
  resources_assigned.ncpus = 3
  $ touch go; reach C $a; reach C $b; qstat -Qf batch | grep -c assigned.ncpus
  0
  [1]
