Ended elements can be purged one by one, and the array goes with the last.

  $ . "$CONFORMANCE/lib.sh"
  $ j=$(echo true | u1 qsub -t 1-2,30-31%1); reach C $(member $j 1 2 30 31) "$j"
  $ qdel -p "$(member $j 2)"; qselect | mask $j | xargs
  J1[1].head J1[30].head J1[31].head
  $ outcome qstat "$(member $j 2)" | mask $j
  stderr: qstat: Unknown Job Id Error J1[2].head
  exit 153
  $ qstat "${j%%[*}-30.head" | tail -n +3 | mask $j | fields
  J1[30].head STDIN-30 pbsuser1 00:00:00 C batch
  $ qdel -p $(qselect); qstat
