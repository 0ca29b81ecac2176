A job that is dropped because its dependency cannot be met takes its own dependents with it, even one with `afternotok`.

  $ . "$CONFORMANCE/lib.sh"
  $ A=$(sleeper); wait_up $A; B=$(sleeper -W depend=afterok:$A); C=$(sleeper -W depend=afternotok:$B)
  $ qdel $A; wait_done $B; wait_done $C; attrs $C job_state stime
  job_state = F
  stime is unset
  $ grep -h ";A;$C;" $PBS_HOME/server_priv/accounting/* | cut -d';' -f4 | mask $B
  Job deleted as result of dependency on job J1.head (afternotok can no longer be met)
