qrun refuses a job that is running or over, and a node that is unknown. It starts one in a stopped queue.

  $ . "$CONFORMANCE/lib.sh"
  $ admin 'set server scheduling = False'; qstop batch; echo "$AWAIT_GO" >job.sh
  $ a=$(u1 qsub job.sh) b=$(u1 qsub job.sh)
  $ outcome qrun -a $a | mask $a; wait_state $a R; qstart batch
  exit 0
  $ outcome qrun $a | sed "s/ MSG=.*//; s/ $a\$//"
  stderr: qrun: Request invalid for state of job
  exit 2
  $ outcome qrun -H n9 $b | mask $b; states $b
  stderr: qrun: Unknown node in hostlist 'n9...' for job J1.head
  exit 2
  Q
  $ outcome qrun 99999999
  stderr: qrun: Unknown Job Id Error MSG=cannot locate job 99999999.head
  exit 2
  $ touch go; wait_state $a C; outcome qrun $a | mask $a
  stderr: qrun: Request invalid for state of job MSG=invalid state for job - COMPLETE J1.head
  exit 2
