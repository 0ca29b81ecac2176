qalter -v is taken while a job runs, and counts from its next run.

  $ . "$CONFORMANCE/lib.sh"
  $ j=$(printf 'echo $A >>%s/seen\n%s\n' $PWD "$AWAIT_GO" | u1 qsub -v A=old); eventually test -s seen
  $ reach R $j; u1 qalter -v A=new $j; qrerun $j; eventually grep -q new seen; touch go; cat seen
  old
  new
