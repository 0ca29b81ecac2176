The PAM module admits only those with a job on the node, and the login then belongs to that job.

  $ . "$WORK/lib.sh"; pawl up --detach >/dev/null
  $ script /var/spool/session <<<'grep -c "memory:.*/job\.1\." /proc/self/cgroup >/srv/inside; exec sleep 777'
  $ printf '%s\n' "account required $WORK/lib/pam_pawl.so" "session required $WORK/lib/pam_pawl.so" \
  >   'session required pam_exec.so /var/spool/session' >/etc/pam.d/node
  $ pamtester node anna acct_mgmt
  Access denied: anna has no job on box
  pamtester: Permission denied
  [1]
  $ job=$(submit "$PAUSE"); wait_up $job
  $ pamtester node anna acct_mgmt; pamtester node bert acct_mgmt 2>/dev/null
  pamtester: account management done.
  [1]
  $ as bert pamtester node anna acct_mgmt 2>&1 | head -n 1
  Access denied: only root may ask about a login
  $ (pamtester node anna open_session &); eventually test -s inside; cat inside
  1
  $ release $job; wait_state $job F; ps -e -o args= | grep -E '^(sleep 777|pamtester)'
  [1]

Root gets in even with no agent, and nobody else does.

  $ pawl down; pamtester node root acct_mgmt; pamtester node anna acct_mgmt 2>/dev/null
  pamtester: account management done.
  [1]
