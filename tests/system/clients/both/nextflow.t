The command lines of Nextflow's executors `pbspro` and `pbs`, replayed.

  $ . "$CLIENTS/lib.sh"
  $ task() { printf '%s\n' '#!/bin/bash' '#PBS -N nf-align_1' "#PBS -o $PWD/.command.log" '#PBS -j oe' '#PBS -l walltime=00:05:00' "${@:2}" "$1" >.command.run; u1 qsub -N nf-align_1 .command.run; }
  $ size=$(pick 'select=1:ncpus=2:mem=1536mb' 'nodes=1:ppn=2 -l mem=1.5gb')
  $ task 'sleep 300' "#PBS -l $size" '#PBS -P genomes'; task 'exit 3'
  1.head
  2.head
  $ task "echo \$$(pick PBS_ARRAY_INDEX PBS_ARRAYID) >>$PWD/indices" "#PBS $(pick -J -t) 0-1"
  3[].head
  $ wait_done 2; wait_done '3[]'; wait_state 1 R; sort indices
  0
  1
  $ pro() { qstat -f $(qstat -B -f | sed -n 's/^Server: /@/p'); }
  $ (set -o pipefail; $(pick pro 'qstat -f -1') | grep -E '(Job Id:|job_state =)' | sed -n 1,2p)
  Job Id: 1.head
      job_state = R
  $ u1 qdel 1.head; outcomes
  deleted failed succeeded
