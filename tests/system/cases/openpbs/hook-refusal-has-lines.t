A hook's refusal keeps its line breaks, and no other control character.

  $ . "$CONFORMANCE/lib.sh"
  $ new_hook wordy queuejob <<'END'
  > import pbs
  > pbs.event().reject("closed\n  ask \x1b[1mthe desk\n")
  > END
  $ held >/dev/null 2>error; cat error
  qsub: closed
    ask ^[[1mthe desk
