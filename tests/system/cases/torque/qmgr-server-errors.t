Users may read the server's settings but not change them, and nobody may set a count or give a value of the wrong kind.

  $ . "$CONFORMANCE/lib.sh"
  $ u1 qmgr -c 'list server default_queue' | fields
  Server head
  default_queue = batch
  
  $ outcome u1 qmgr -c 'set server keep_completed = 5'
  stderr: qmgr obj= svr=default: Unauthorized Request  MSG=error in permissions (PERM_OPorMGR)
  exit 2
  $ outcome u1 qmgr -c 'create queue mine queue_type=execution'
  stderr: qmgr obj=mine svr=default: Unauthorized Request  MSG=error in permissions (PERM_MANAGER)
  exit 2
  $ outcome qmgr -c 'set server total_jobs = 5'
  stderr: qmgr obj= svr=default: Cannot set attribute, read only or insufficient permission  total_jobs
  exit 2
  $ outcome qmgr -c 'set server scheduling = perhaps'
  stderr: qmgr obj= svr=default: Illegal attribute or resource value for scheduling
  exit 2
  $ outcome qmgr -c 'set server resources_max.walltime = long'
  stderr: qmgr obj= svr=default: Illegal attribute or resource value for resources_max.walltime
  exit 2
  $ outcome qmgr -c 'set server managers += pbsuser1'
  exit 0
  $ outcome qmgr -c 'delete queue nowhere'
  stderr: qmgr obj=nowhere svr=default: Unknown queue
  exit 2
