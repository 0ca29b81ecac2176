Limits on users, groups, projects and everyone: how they are added, printed, removed and refused.

  $ . "$CONFORMANCE/lib.sh"
  $ qmgr -c 'set server max_run = "[u:pbsuser1=2],[g:pbsuser2=3]"'; qmgr -c 'set server max_run += "[p:ocean=4], [o:PBS_ALL=9]"'
  $ qmgr -c 'print server' | grep max_run | sed 's/ +\?= / /' | sort
  set server max_run "[g:pbsuser2=3]"
  set server max_run "[o:PBS_ALL=9]"
  set server max_run "[p:ocean=4]"
  set server max_run "[u:pbsuser1=2]"
  $ qmgr -c 'set server max_run -= "[g:pbsuser2]"'; qmgr -c 'print server' | grep -c max_run
  3
  $ first_line qmgr -c 'set server max_run = "[x:pbsuser1=2]"'
  qmgr obj= svr=default: Illegal attribute or resource value
  [166]
  $ first_line qmgr -c 'set server max_run += "[o:pbsuser1=2]"'
  qmgr obj= svr=default: Illegal attribute or resource value
  [166]
  $ first_line qmgr -c 'set server max_run = 3'
  qmgr obj= svr=default: Illegal attribute or resource value
  [166]
  $ qmgr -c 'set server max_user_run = 2'
