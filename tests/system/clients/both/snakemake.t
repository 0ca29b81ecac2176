Snakemake's generic executor, with the usual script for a job's status.

  $ . "$CLIENTS/lib.sh"
  $ cat >status <<END; chmod 755 status
  > #!/bin/sh
  > qstat $(pick -xf -f) "\$1" | awk 'tolower(\$1) == "exit_status" { end = \$3 ? "failed" : "success" } END { print end ? end : "running" }'
  > END
  $ options=(--executor cluster-generic --jobs 2 --seconds-between-status-checks 1 --cluster-generic-cancel-cmd qdel)
  $ options+=(--cluster-generic-submit-cmd 'qsub -N {rule} -l nodes=1:ppn={threads}' --cluster-generic-status-cmd "$PWD/status")
  $ using snakemake snakemake total failing --keep-going "${options[@]}" 2>log; echo $?; cat total; grep -c '^Error in rule failing' log | sed 's/[1-9]/some/'
  1
  1 2
  2 2
  some
  $ using snakemake python interrupt.py snakemake endless "${options[@]}"
  $ outcomes
  deleted failed succeeded
