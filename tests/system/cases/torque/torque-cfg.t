Each parameter of torque.cfg takes effect or is named, and the submit filter sees every job.

  $ . "$CONFORMANCE/lib.sh"
  $ echo true >job.sh
  $ printf '# defaults\r\nRERUNNABLEBYDEFAULT = false\r\nFAULT_TOLERANT_BY_DEFAULT\ttrue\r\nVALIDATEPATH FALSE\r\nQSUBSENDUID\r\nQSUBSENDGROUPLIST true\r\nQSUBHOST other' >$PBS_HOME/torque.cfg
  $ j=$(u1 qsub -h -d /only/on/nodes job.sh); attrs $j Rerunable fault_tolerant init_work_dir group_list
  Rerunable = False
  fault_tolerant = True
  init_work_dir = /only/on/nodes
  group_list = pbsuser1
  $ job_attr $j Variable_List | tr , '\n' | grep -cx "PBS_O_UID=$(id -u pbsuser1)"
  1
  $ attrs $(u1 qsub -h -r y job.sh) Rerunable
  Rerunable = True
  $ u1 pawl check job.sh | grep -o 'torque.cfg.*'
  torque.cfg, line 7: QSUBHOST is refused: the server knows a host by the name that it joined with

The filter runs as the user, needs no #! line, and gets the arguments as they were typed and the script with Unix line ends.

  $ cat >filter <<'END'
  > printf '%s\n' "$(id -un)" "$@" >seen
  > echo '#PBS -N filtered'
  > tee script
  > END
  $ chmod 755 filter; echo "SUBMITFILTER $PWD/filter" >$PBS_HOME/torque.cfg
  $ printf 'true\r\n' >dos.sh; attrs $(u1 qsub -h -A "it's \$HOME" dos.sh) Job_Name; cat seen; cmp script job.sh
  Job_Name = filtered
  pbsuser1
  -h
  -A
  it's $HOME
  dos.sh

A job without a script gets the filter's directives, and still runs its command.

  $ u1 pawl run -- printenv PBS_JOBNAME
  filtered

Nobody runs a program that another user has named.

  $ chown pbsuser2 $PBS_HOME/torque.cfg; rm seen; outcome u1 qsub job.sh; test ! -e seen
  stderr: qsub: cannot use */torque.cfg: it names a program, and it or its folder belongs to another user (glob)
  exit 1
  $ chown root $PBS_HOME/torque.cfg

A filter that rejects the job, is killed, prints nothing or cannot run stops the submission, and so does a file that cannot be read.

  $ before=$(qselect | wc -l)
  $ echo 'exit 255' >filter; outcome u1 qsub job.sh
  stderr: qsub: Your job has been administratively rejected by the queueing system.
  stderr: qsub: There may be a more detailed explanation prior to this notice.
  exit 1
  $ echo 'cat; kill -KILL $$' >filter; outcome u1 qsub job.sh
  stderr: qsub: submit filter returned an error code, aborting job submission.
  exit 1
  $ echo 'exit 0' >filter; outcome u1 qsub job.sh | mask
  stderr: qsub: cannot use the submit filter CWD/filter: it printed no script, so the job would run nothing
  exit 1
  $ u1 pawl check -- true >/dev/null
  $ printf '#!/bin/sh\r\ncat\r\n' >filter; u1 qsub job.sh 2>&1 | tail -1 | mask
  qsub: cannot use the submit filter CWD/filter: it has CRLF line ends or a byte-order mark; save it as UTF-8 with LF
  $ rm filter; outcome u1 qsub job.sh | mask
  stderr: qsub: invalid submit filter: "CWD/filter"
  exit 1
  $ chmod 600 $PBS_HOME/torque.cfg; outcome u1 qsub job.sh
  stderr: qsub: cannot use */torque.cfg: Permission denied (glob)
  exit 1
  $ echo $(($(qselect | wc -l) - before))
  0
