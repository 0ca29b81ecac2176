The requests that TORQUE passes on to Maui and Moab have their effect.

  $ . "$CONFORMANCE/lib.sh"
  $ held() { echo true | u1 qsub -h "$@"; }
  $ chunks() { PBS_DIALECT=openpbs job_attr $(held "$@") schedselect; }
  $ first=$(held); attrs $(held -l depend=afterok:$first) depend | mask $first
  depend = afterok:J1.head
  $ attrs $(held -l jobflags=PREEMPTEE,dmem=512,var=stage=one) Resource_List.{flags,pmem,var}
  Resource_List.flags = preemptee
  Resource_List.pmem = 512mb
  Resource_List.var = stage=one
  $ attrs $(held -l minwclimit=10:00 -l walltime=1:00:00) Resource_List.{min,max}_walltime
  Resource_List.min_walltime = 00:10:00
  Resource_List.max_walltime = 01:00:00
  $ admin 'set node n2 properties = rocky9'; u1 pawl run -l opsys=rocky9 -- printenv PAWL_NODE
  n2

With exactnode, a bare count is one of nodes even where the site has it count cores.

  $ admin 'set server bare_nodes = cores'
  $ u1 pawl run -l nodes=2 -W x=NMATCHPOLICY:EXACTNODE -- printenv PBS_NUM_NODES
  2
  $ chunks -l nodes=4,tpn=2
  2:ncpus=2:mpiprocs=2

Each -L is a kind of chunk.

  $ chunks -L tasks=2:lprocs=2:memory=1gb -L tasks=1:feature=rocky9
  2:ncpus=2:mpiprocs=2:mem=1gb+1:ncpus=1:mpiprocs=1:rocky9=True
  $ printf '#PBS -L tasks=2\n#PBS -L tasks=3\ntrue\n' >job.sh
  $ for options in '' '-L tasks=4'; do job_attr $(u1 qsub -h $options job.sh) Resource_List.nodect; done
  5
  4
  $ u1 pawl check -L tasks=1:place=socket job.sh | grep -o 'and not place=socket'
  and not place=socket

Its errors name what was typed. A CPU can be one thread, so usecores cannot be promised.

  $ for options in '-L tasks=1 -l nodes=2' '-L tasks=1 -l mem=1gb' -Ltasks=1:{feature=big,usecores,usethreads}; do echo true | u1 pawl check $options | grep ^error; done
  error: -L cannot be combined with -l nodes; -L says what each task gets
  error: -L cannot be combined with -l mem; -L says what each task gets
  error: *no node has the property "big"* (glob)
  error: *ncpus_are_cores* (glob)
  [1]

A default node set binds every job but one that names its hosts.

  $ admin 'set server resources_default.nodeset = ONEOF:FEATURE:rocky9'
  $ for nodes in 1 n1; do u1 pawl run -l nodes=$nodes -- printenv PAWL_NODE; done
  n2
  n1
