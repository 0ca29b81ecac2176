A reservation can be changed, and is denied where there is no room.

  $ . "$CONFORMANCE/lib.sh"
  $ at() { date -d "$1" +%Y%m%d%H%M; }; START=$(at '+1 hour')
  $ u1 pbs_rsub -R $START -D 1:00:00 -l select=2:ncpus=4 >reply; R=$(cut -d' ' -f1 reply); mask_resv <reply
  RN.head UNCONFIRMED
  $ u2 pbs_rsub -R $START -D 60 -I 5 | mask_resv
  RN.head DENIED
  $ u2 pbs_rsub -R $(at '+3 hours') -D 60 -I 5 | mask_resv
  RN.head CONFIRMED
  $ u1 pbs_ralter -I 5 -D 1:30:00 -N longer $R | mask_resv; resv_attr $R reserve_duration; resv_attr $R Reserve_Name
  pbs_ralter: RN.head CONFIRMED
  5400
  longer
  $ u1 pbs_ralter -I 5 -D 5:00:00 $R | mask_resv; resv_attr $R reserve_duration
  pbs_ralter: RN.head DENIED
  5400
  $ u2 pbs_ralter -D 60 $R
  pbs_ralter: Unauthorized Request 
  [159]
  $ u1 pbs_rsub -R $START
  pbs_rsub: Bad time specification(s)
  [238]
