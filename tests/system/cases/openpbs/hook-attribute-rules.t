The values that a hook's order, alarm, freq, user and fail_action may take.

  $ . "$CONFORMANCE/lib.sh"
  $ qmgr -c 'create hook h event=queuejob'
  $ qmgr -c 'set hook h order = 0'
  qmgr obj=h svr=default: Illegal attribute or resource value
  qmgr: Error (15014) returned from server
  [166]
  $ qmgr -c 'set hook h alarm = 0'
  qmgr obj=h svr=default: Illegal attribute or resource value
  qmgr: Error (15014) returned from server
  [166]
  $ qmgr -c 'set hook h freq = 10'
  $ qmgr -c 'set hook h fail_action = offline_vnodes'
  $ qmgr -c 'set hook h event = exechost_periodic'; qmgr -c 'set hook h freq = 30'; qmgr -c 'list hook h' | grep -E 'event|freq'
      event = exechost_periodic
      freq = 30
  $ qmgr -c 'import hook h application/x-python default missing.py'
  qmgr: missing.py: No such file or directory
  [1]
  $ u1 qmgr -c 'list hook h'
  qmgr obj= svr=default: pbsuser1@head is unauthorized to access hooks data from server head
  qmgr: hook error returned from server
  [1]
