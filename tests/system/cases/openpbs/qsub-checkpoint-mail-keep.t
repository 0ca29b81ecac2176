The values that qsub takes for -c, -m, -k and -R, and those it refuses.

  $ . "$CONFORMANCE/lib.sh"
  $ for c in n s c c=15 w w=30; do job_attr $(held -c $c) Checkpoint; done
  n
  s
  c
  c=15
  w
  w=30
  $ for m in n ae bea; do job_attr $(held -m $m) Mail_Points; done
  n
  ae
  bea
  $ for k in eo oed n; do job_attr $(held -k $k) Keep_Files; done
  eo
  oed
  n
  $ first_line held -c x
  qsub: illegal -c value
  [2]
  $ first_line held -m na
  qsub: illegal -m value
  [2]
  $ first_line held -k x
  qsub: illegal -k value
  [2]
  $ first_line held -R x
  qsub: illegal -R value
  [2]
  $ job_attr $(held -m j) Mail_Points
  j
