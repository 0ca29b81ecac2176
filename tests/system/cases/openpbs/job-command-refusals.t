qdel takes an id that is given twice, repeats an unknown one as it was typed, and tells a finished subjob from a finished job.

  $ . "$CONFORMANCE/lib.sh"
  $ A=$(held); B=$(held); u1 qdel $A $B $A $B; states $A $B
  F F
  $ u1 qdel 100000
  qdel: Unknown Job Id 100000
  [153]
  $ A=$(held -J 1-2); u1 qdel $(subjob $A 1); masked $A -- u1 qdel $(subjob $A 1)
  qdel: Request invalid for finished array subjob J1[1].head
  [55]

qsub wants a command after two dashes, unless they are an option's value.

  $ echo true >job.sh; for words in -- 'job.sh --'; do first_line u1 qsub $words </dev/null | cut -d' ' -f1; done
  usage:
  usage:
  $ job_attr $(held -A --) Account_Name
  --

The command line overrides the limit that a script sets on its subjobs.

  $ printf '#PBS -J 1-4%%2\ntrue\n' >job.sh; job_attr $(u1 qsub -h -W max_run_subjobs=3 job.sh) max_run_subjobs
  3
