Pawl does not handle Kerberos credentials, so a setting that requires them is refused and not stored.

  $ . "$CONFORMANCE/lib.sh"
  $ qmgr -c 'set server require_cred_enable = true'
  qmgr obj= svr=default: No support for requested service require_cred_enable
  qmgr: Error (15029) returned from server
  [181]
  $ qmgr -c 'set queue workq require_cred_enable = true'
  qmgr obj=workq svr=default: No support for requested service require_cred_enable
  qmgr: Error (15029) returned from server
  [181]
  $ qmgr -c 'print server' | grep require_cred
  [1]
