A job without a script shows its command. One with a script shows none.

  $ . "$CONFORMANCE/lib.sh"
  $ J=$(u1 qsub -h -- /bin/echo one 'a<b'); attrs $J executable argument_list
  executable = <jsdl-hpcpa:Executable>/bin/echo</jsdl-hpcpa:Executable>
  argument_list = <jsdl-hpcpa:Argument>one</jsdl-hpcpa:Argument><jsdl-hpcpa:Argument>a&lt;b</jsdl-hpcpa:Argument>
  $ attrs $(held) executable
  executable is unset

Holds are shown from the system's down to the user's.

  $ qhold -h os $J; attrs $J Hold_Types
  Hold_Types = sou

The output counts as staged out.

  $ qrls -h uos $J; nudge; wait_done $J; attrs $J Stageout_status
  Stageout_status = 1

SIGKILL ends a suspended job.

  $ J=$(lone_sleeper); wait_up $J; qsig -s suspend $J; wait_state $J S
  $ u1 qsig -s 9 $J; wait_done $J; attrs $J Exit_status
  Exit_status = 265
