Unsetting a server attribute brings back its default, where it has one; lists grow and shrink with += and -=.

  $ . "$CONFORMANCE/lib.sh"
  $ qmgr -c 'set server max_array_size = 5, mail_from = hpc, comment = "back at noon"'
  $ qmgr -c 'print server' | grep -E 'max_array_size|mail_from|comment'
  set server mail_from = hpc
  set server comment = "back at noon"
  set server max_array_size = 5
  $ qmgr -c 'unset server max_array_size, mail_from, comment'; qmgr -c 'print server' | grep -E 'max_array_size|mail_from|comment'
  set server mail_from = adm
  set server max_array_size = 10000
  $ qmgr -c 'set server managers = "pbsuser1@*,pbsuser2@*"'; qmgr -c 'set server managers -= pbsuser1@*'; qmgr -c 'print server' | grep managers
  set server managers = pbsuser2@*
  $ qmgr -c 'set server operators = pbsuser1'
  $ qmgr -c 'set server server_state = Idle'
  qmgr obj= svr=default: Cannot set attribute, read only or insufficient permission  server_state
  qmgr: Error (15003) returned from server
  [155]
  $ qmgr -c 'set server job_history_duration = soon'
  qmgr obj= svr=default: Illegal attribute or resource value
  qmgr: Error (15014) returned from server
  [166]
