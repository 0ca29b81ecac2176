`qrun` reports that a `runjob` hook has refused its job, also after it has preempted for that.

  $ . "$CONFORMANCE/lib.sh"
  $ new_hook gate runjob <<'END'
  > import pbs
  > if pbs.event().job.Job_Name == "bad":
  >     pbs.event().reject("not this one")
  > END
  $ qmgr -c 'set server scheduling = false'; B=$(sleeper -N bad -l select=1:ncpus=4:host=n1)
  $ qrun $B; echo $?; states $B
  qrun: PBS Error: not this one * (glob)
  2
  Q
  $ A=$(sleeper -l select=1:ncpus=4:host=n1); qrun $A && wait_up $A
  $ qrun $B; echo $?; wait_state $A R
  qrun: PBS Error: not this one * (glob)
  2
