A hook may quote a job's variables when it refuses a change, so an operator is not told its reason.

  $ . "$CONFORMANCE/lib.sh"
  $ cat >quote.py <<'END'
  > import pbs
  > pbs.event().reject("bad K: " + pbs.event().job_o.Variable_List["K"])
  > END
  $ qmgr -c 'create hook quote event=modifyjob'
  $ qmgr -c 'import hook quote application/x-python default quote.py'
  $ qmgr -c 'set server operators+=pbsuser2@*'
  $ JOB=$(u1 qsub -h -v K=secret -- /bin/true)
  $ u1 qalter -N x $JOB 2>&1 | grep -o 'bad K: secret'
  bad K: secret
  $ u2 qalter -N x $JOB
  qalter: a hook has refused it, for a reason that only the job's owner and managers are told 1.head
  [32]
