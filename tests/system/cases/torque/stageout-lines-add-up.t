Each -W stageout line of a script adds to the list, so every result is copied back.

  $ . "$CONFORMANCE/lib.sh"
  $ u1 mkdir exec
  $ cat >job.sh <<END
  > #PBS -W stageout=$PWD/exec/table@head:$PWD/table.out
  > #PBS -W stageout=$PWD/exec/plot@head:$PWD/plot.out
  > cd $PWD/exec; echo 1 >table; echo 2 >plot
  > END
  $ j=$(u1 qsub job.sh); reach C $j
  $ ls *.out
  plot.out
  table.out

The command line adds to it too.

  $ j=$(u1 qsub -h -W stageout=log@head:log job.sh); job_attr $j stageout | tr , '\n' | wc -l; qdel $j
  3
