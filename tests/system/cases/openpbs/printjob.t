printjob shows a job to those who may see it, and its script only to its owner and to managers.

  $ . "$CONFORMANCE/lib.sh"
  $ printf '#!/bin/sh\n#PBS -N told\necho\tsecret1 \033[2J; sleep 300\n' >job.sh
  $ J=$(u1 qsub -v WORD=secret2 job.sh); wait_state $J R
  $ u1 printjob -a $J | mask $J | fields | grep .
  ---------------------------------------------------
  jobid: J1.head
  ---------------------------------------------------
  state: 0x4
  substate: 0x2a (42)
  stime: [1-9][0-9]+ (re)
  queue: workq
  $ printjob $PBS_HOME/mom_priv/jobs/$J.JB | grep -e ^--attr -e ^Job_Name -e ^ctime
  --attributes--
  Job_Name = told
  ctime = [0-9]+ (re)
  $ u1 printjob -s $J >shown; sed -n 2p shown | mask $J; sed '1,3d; $d' shown | cmp - job.sh; printjob -s $J | cmp - shown
  Jobscript for jobid:J1.head
  $ u1 printjob $J | grep -c secret2; u2 printjob $J | grep -e secret -e ^Job_Name
  2
  Job_Name = told
  $ u2 printjob -s $J 2>&1 | grep -c secret; u2 printjob -s $J 2>/dev/null
  0
  [1]

A script cannot drive the reader's terminal.

  $ script -qc "printjob -s $J" /dev/null </dev/null | grep -cF 'secret1 ^[[2J'
  1

Elements, ended jobs, jobs with no script, and what is no job.

  $ A=$(u1 qsub -h -J 1-3 job.sh); u1 printjob -a "${A/[]/[2]}" | grep jobid | mask $A | fields; u1 printjob -s "${A/[]/[2]}" | grep -c secret1
  jobid: J1[2].head
  1
  $ C=$(u1 qsub -- /bin/true); wait_done $C; u1 printjob -a 999 $C 2>&1 | grep -e ^state -e found | fields
  Job 999.head not found
  state: 0x9
  $ u1 printjob -s $C 2>&1 | mask $C
  printjob: job J1.head has no script
  $ printjob -a -s $J 2>&1 | head -1; printjob /etc/passwd
  usage: printjob [-a] [-s] job_identifier...
  printjob: illegally formed job identifier: /etc/passwd
  [1]
  $ qdel $J $A
