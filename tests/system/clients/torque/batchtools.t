R's batchtools. An error in R is a result to it, so the job itself succeeds.

  $ . "$CLIENTS/lib.sh"
  $ quietly using none Rscript use_batchtools.R; outcomes
  TRUE FALSE 1 4
  3 4 TRUE TRUE
  deleted succeeded
