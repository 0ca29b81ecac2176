The owner of a reservation for other users may use it too. One that names no chunks is not packed.

  $ . "$CONFORMANCE/lib.sh"
  $ R=$(u1 pbs_rsub -R $(date -d '1 day' +%Y%m%d%H%M) -D 600 -U pbsuser2); R=${R%% *}; wait_resv $R RESV_CONFIRMED
  $ resv_attr $R Authorized_Users; resv_attr $R Resource_List.place
  pbsuser1@head,pbsuser2
  free
  $ job_attr $(held -q ${R%%.*}) queue | mask_resv
  RN
