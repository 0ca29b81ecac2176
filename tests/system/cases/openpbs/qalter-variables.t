qalter -v sets some variables of a job and leaves the others. They are as private as those from qsub.

  $ . "$CONFORMANCE/lib.sh"
  $ J=$(echo 'echo "$A $B $C $D"' | u1 qsub -h -j oe -o out -v A=kept,B=old)
  $ u1 qalter -v B=first,C="'x,y'" $J; u1 env D=sw0rdfish qalter -v B=new,D $J
  $ u1 qstat -f -F json $J | jq -c '.Jobs[].Variable_List | [.A, .B, .C, .D]'
  ["kept","new","x,y","sw0rdfish"]
  $ qmgr -c 'set server query_other_jobs = True'; u2 qstat -f $J | grep -c 'Job_Name\|sw0rdfish'
  1

An operator cannot put variables into another user's job, and a modifyjob hook sees them.

  $ qmgr -c 'set server operators += pbsuser2@*'; u2 qalter -N renamed $J; u2 qalter -v A=theirs $J 2>&1 | grep -o Unauthorized
  Unauthorized
  $ printf 'import pbs\nif "BANNED" in pbs.event().job.Variable_List: pbs.event().reject("not that one")\n' >hook.py
  $ qmgr -c 'create hook guard event=modifyjob'; qmgr -c 'import hook guard application/x-python default hook.py'
  $ u1 qalter -v BANNED=1 $J 2>&1 | grep -o 'not that one'
  not that one

What the hook removes from the request or adds to it counts.

  $ printf 'import pbs\nasked = pbs.event().job.Variable_List\ndel asked["A"]\nasked["F"] = "added"\n' >hook.py
  $ qmgr -c 'import hook guard application/x-python default hook.py'; u1 qalter -v A=removed,E=asked $J
  hook 'guard' contents overwritten
  $ u1 qstat -f -F json $J | jq -c '.Jobs[].Variable_List | [.A, .E, .F]'
  ["kept","asked","added"]

The job runs with them, and so does a retry.

  $ u1 qrls $J; wait_done $J; cat out; rm out
  kept new x,y sw0rdfish
  $ wait_done $(u1 pawl retry $J); cat out
  kept new x,y sw0rdfish
  $ eventually grep -rq ";E;$J;" $PBS_HOME/server_priv/accounting; grep -rl sw0rdfish $PBS_HOME/server_priv/accounting $PBS_HOME/server_logs
  [1]

A running job has its variables already.

  $ R=$(sleeper); wait_up $R; u1 qalter -v A=removed,B=late $R 2>&1 | grep -o 'while job running'
  while job running

A hook that always sets one bars no other change.

  $ printf 'import pbs\npbs.event().job.Variable_List["F"] = "added"\n' >hook.py
  $ qmgr -c 'import hook guard application/x-python default hook.py'; u1 qalter -N renamed $R; job_attr $R Job_Name; qdel $R
  hook 'guard' contents overwritten
  renamed
