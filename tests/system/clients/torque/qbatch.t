qbatch makes arrays of commands, and finds the jobs to wait for in qstat's XML.

  $ . "$CLIENTS/lib.sh"
  $ qbatch() { using small qbatch --system pbs --ppj 1 --chunksize 1 --cores 1 --walltime 0:05:00 --mem 500M "$@"; }
  $ printf '%s\n' "until [ -e go ]; do sleep 0.1; done; echo 1 >one" 'echo 2 >two' >parts; qbatch parts
  1[].head
  $ qbatch --depend 'part*' --jobname sum -- 'cat one two >sum'; job_attr 2 job_state
  2.head
  H
  $ touch go; wait_done 2; cat sum
  1
  2
  $ qbatch --jobname failing -- false; qbatch --jobname endless -- sleep 300; wait_state 4 R; u1 qdel 4; outcomes
  3.head
  4.head
  deleted failed succeeded
