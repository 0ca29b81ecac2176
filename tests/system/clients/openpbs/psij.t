PSI/J, with both of its executors.

  $ . "$CLIENTS/lib.sh"
  $ quietly using small python use_psij.py; outcomes
  pbs COMPLETED FAILED CANCELED 3 4
  pbs_classic COMPLETED FAILED CANCELED 3 4
  deleted failed succeeded
