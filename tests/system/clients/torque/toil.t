Toil, which hands qdel an id with its line break.

  $ . "$CLIENTS/lib.sh"
  $ options=(--batchSystem torque --retryCount 0 --statePollingWait 1 --workDir "$PWD" --coordinationDir "$PWD")
  $ for work in square fail; do quietly using toil python use_toil.py $work store.$work "${options[@]}"; done
  (49, True)
  failed
  $ using toil python interrupt.py python use_toil.py linger store "${options[@]}"; outcomes
  deleted failed succeeded
