Toil, which deletes a job that runs for too long.

  $ . "$CLIENTS/lib.sh"
  $ toil() { quietly using toil python use_toil.py $1 "store.$1" --batchSystem torque --retryCount 0 --statePollingWait 1 --workDir "$PWD" --coordinationDir "$PWD" "${@:2}" >$1.out; }
  $ toil square & toil fail & toil linger --maxJobDuration 2 --rescueJobsFrequency 1 & wait
  $ cat square.out fail.out linger.out; outcomes
  (49, True)
  failed
  failed
  deleted failed succeeded
