pbs_rstat pads the day with a zero, and does not fail for a reservation that is gone.

  $ . "$CONFORMANCE/lib.sh"
  $ R=$(u1 pbs_rsub -R 203501021200 -D 60 -l select=2:ncpus=4 -I 10 | cut -d' ' -f1)
  $ resv_attr $R reserve_start; resv_attr $R interactive
  Tue Jan 02 12:00:00 2035
  10
  $ pbs_rstat -B R9999999
  pbs_rstat: Unknown Reservation Id

An end with no date follows the start. A start that is worked out must not have passed.

  $ S=$(u1 pbs_rsub -R 203501021300 -E 1330 -l select=2:ncpus=4 | cut -d' ' -f1); resv_attr $S reserve_duration
  1800
  $ u1 pbs_rsub -E $(date -d '+60 seconds' +%Y%m%d%H%M.%S) -D 70
  pbs_rsub: Bad time specification(s)
  [238]

A change that is not waited for is acknowledged as in OpenPBS, and its denial follows.

  $ u1 pbs_ralter -D 2:00:00 $R | mask_resv
  pbs_ralter: RN.head ALTER REQUESTED
  pbs_ralter: RN.head DENIED

Hosts for maintenance must exist, and be named once.

  $ u1 pbs_rsub -R 203501031200 -D 60 --hosts n1 nowhere
  pbs_rsub: Host with resources not found: nowhere
  [2]
  $ u1 pbs_rsub -R 203501031200 -D 60 --hosts n1 n1 2>&1 | sed -n 1p
  pbs_rsub: Duplicate host: n1

A running reservation counts as assigned, on its node and at the server.

  $ T=$(u1 pbs_rsub -R $(date -d '+3 seconds' +%Y%m%d%H%M.%S) -D 10:00 -l select=1:ncpus=3:host=n2 -I 10 | cut -d' ' -f1)
  $ wait_resv $T RESV_RUNNING; node_attr n2 resources_assigned.ncpus; qstat -Bf | grep resources_assigned.ncpus
  3
      resources_assigned.ncpus = 3
