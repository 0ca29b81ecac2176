Which values a command refuses itself, which its server refuses, and with what error.

  $ . "$CONFORMANCE/lib.sh"
  $ held -l max_walltime=20:00
  qsub: Cannot have "max_walltime" without "min_walltime"
  [58]
  $ held -l min_walltime=30:00,max_walltime=20:00
  qsub: "min_walltime" can not be greater than "max_walltime"
  [59]
  $ held -l nodes=1:ppn=x
  qsub: node(s) specification error
  [241]
  $ held -J 1-3 -W max_run_subjobs=abc 2>/dev/null
  [166]
  $ held -v =1
  qsub: cannot send environment with the job
  [1]
  $ u1 qalter -W release_nodes_on_stageout=abc $(held) 2>/dev/null
  [166]
  $ u1 pbs_ralter -N name x-y
  pbs_ralter: illegally formed reservation identifier: x-y
  [2]
  $ qhold 1..head
  qhold: illegally formed job identifier: 1..head
  [1]
  $ qselect -p u
  qselect: Illegal attribute or resource value
  [166]
  $ first_line qselect -c 0
  qselect: illegal -c value
  [2]
  $ qselect -q nowhere; qstat nowhere
  qselect: Unknown queue destination
  qstat: Unknown queue destination nowhere
  [170]
  $ START=$(date -d '1 day' +%Y%m%d%H%M)
  $ for option in -N -m -U; do first_line u1 pbs_rsub -R $START -D 60 $option ''; done
  pbs_rsub: illegal -N value
  pbs_rsub: illegal -m value
  pbs_rsub: illegal -U value
  [2]
  $ u1 pbs_rsub -R $START -D abc
  pbs_rsub: Illegal attribute or resource value Resource_List.walltime
  [166]
  $ first_line u1 pbs_ralter -W nothing=1 R1
  pbs_ralter: illegal -W value
  [2]

An empty account or project is no fault.

  $ attrs $(held -A '' -P '') Account_Name project
  Account_Name is unset
  project = _pbs_project_default
