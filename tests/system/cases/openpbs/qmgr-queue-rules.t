The rules on a queue's name and type, and on attributes that belong to one type.

  $ . "$CONFORMANCE/lib.sh"
  $ qmgr -c 'create queue sixteen_letters_x' 2>/dev/null
  $ qmgr -c 'create queue bare'; qmgr -c 'list queue bare' | grep -v state_count
  Queue bare
      total_jobs = 0
  
  $ qmgr -c 'set queue bare enabled = true'
  qmgr obj=bare svr=default: Cannot enable queue, incomplete definition
  qmgr: Error (15030) returned from server
  [182]
  $ qmgr -c 'set queue bare queue_type = sideways'
  qmgr obj=bare svr=default: Illegal attribute or resource value
  qmgr: Error (15014) returned from server
  [166]
  $ qmgr -c 'set queue workq route_destinations = bare'
  qmgr obj=workq svr=default: Warning: type of queue workq incompatible with attribute route_destinations
  qmgr: Error (15026) returned from server
  [178]
  $ qmgr -c 'create queue door queue_type = route'; qmgr -c 'set queue door enabled = true'
  qmgr obj=door svr=default: Cannot enable queue, incomplete definition
  qmgr: Error (15030) returned from server
  [182]
  $ qmgr -c 'delete queue workq'
  $ qmgr -c 'unset queue bare nonsense'
  qmgr obj=bare svr=default: Undefined attribute 
  qmgr: Error (15002) returned from server
  [154]
