With query_other_jobs off, the fairshare listings name no other user, except to a manager.

  $ . "$CONFORMANCE/lib.sh"
  $ reach C $(echo true | u1 qsub) $(echo true | u2 qsub); pbsfs -s pbsuser1 1000; pbsfs -s pbsuser2 2000
  $ names() { "$@" 2>&1 | grep -o 'pbsuser[12]' | sort -u | xargs; }
  $ names u2 pbsfs; names u2 diagnose -f
  pbsuser1 pbsuser2
  pbsuser1 pbsuser2
  $ admin 'set server query_other_jobs = False'; names u2 pbsfs; names u2 pbsfs -t; names u2 diagnose -f
  pbsuser2
  pbsuser2
  pbsuser2
  $ u2 pbsfs -g pbsuser1
  Fairshare Entity pbsuser1 does not exist.
  [1]
  $ u2 pbsfs -g nosuchuser
  Fairshare Entity nosuchuser does not exist.
  [1]
  $ names pbsfs; names diagnose -f
  pbsuser1 pbsuser2
  pbsuser1 pbsuser2
