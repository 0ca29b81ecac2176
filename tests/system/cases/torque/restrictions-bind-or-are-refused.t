A setting that would restrict jobs, and that Pawl does not enforce, is refused and not stored.

  $ . "$CONFORMANCE/lib.sh"
  $ refused() { ! qmgr -c "set $1 $2 = $3" 2>why && grep -q 'No support' why && ! qmgr -c "list $1" | grep -w "$2" || echo "accepted: $2"; }
  $ refused 'node n1' acl pbsuser2
  $ refused 'queue batch' required_login_property login
  $ refused server acl_user_hosts pbsuser2@head
  $ refused server acl_group_hosts pbsuser2@head
  $ refused server authorized_users pbsuser2@head
  $ refused server job_exclusive_on_use True

A queue's hostlist binds: its jobs run there, and wait while those nodes are full.

  $ admin 'set queue batch hostlist = n2' 'create queue other queue_type = execution, enabled = True, started = True'
  $ A=$(echo "$AWAIT_GO" | u1 qsub -l nodes=1:ppn=4); reach R $A
  $ B=$(echo true | u1 qsub); reach C $(echo true | u1 qsub -q other); states $B
  Q
  $ touch go; reach C $A $B; for job in $A $B; do job_attr $job exec_host | cut -d/ -f1; done
  n2
  n2
