Each -W stagein line of a script adds to the list. Those of the command line add up too, and take the place of the script's.

  $ . "$CONFORMANCE/lib.sh"
  $ printf '#PBS -W stagein=a@head:a\n#PBS -W stagein=b@head:b\n#PBS -W stageout=r@head:r\n' >job.sh
  $ lists() { j=$(u1 qsub -h "$@" job.sh); job_attr $j stagein; job_attr $j stageout; qdel $j; }
  $ lists
  a@head:a,b@head:b
  r@head:r
  $ lists -W stagein=c@head:c -W stagein=d@head:d
  c@head:c,d@head:d
  r@head:r
