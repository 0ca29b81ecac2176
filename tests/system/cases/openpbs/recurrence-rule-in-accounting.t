A standing reservation's record has its rule with the semicolons.

  $ . "$CONFORMANCE/lib.sh"
  $ R=$(u1 env PBS_TZID=UTC pbs_rsub -R 203501011200 -D 600 -r 'FREQ=WEEKLY; BYDAY=MO,TU;COUNT=3' -l select=1 | cut -d' ' -f1)
  $ grep -h ";U;$R;" $PBS_HOME/server_priv/accounting/* | cut -d';' -f4-
  requestor=pbsuser1@head recurrence_rrule=FREQ=WEEKLY;BYDAY=MO,TU;COUNT=3 timezone=UTC
