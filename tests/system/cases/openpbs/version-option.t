Every command answers --version alone, and has its own status for an unknown option or a missing operand.

  $ . "$CONFORMANCE/lib.sh"
  $ for c in qsub qstat qdel qalter qhold qrls qmove qmsg qorder qrerun qselect qsig qrun qmgr pbsnodes pbs_rsub pbs_rstat pbs_rdel pbs_ralter; do $c --version | sed 's/= [0-9].*/= N/'; done | uniq -c | fields
  19 pbs_version = N
  $ for c in qstat qalter qhold qrls qmsg qrerun qselect qsig qrun qdel; do $c -Y >/dev/null 2>&1; echo "$c $?"; done | xargs
  qstat 2 qalter 2 qhold 2 qrls 2 qmsg 2 qrerun 2 qselect 2 qsig 2 qrun 1 qdel 2
  $ for c in qalter qhold qrls qmove qmsg qrerun qsig qrun pbs_rdel; do $c >/dev/null 2>&1; echo "$c $?"; done | xargs
  qalter 2 qhold 2 qrls 2 qmove 2 qmsg 2 qrerun 2 qsig 2 qrun 1 pbs_rdel 2
  $ qstat --version 9999999 >/dev/null 2>&1
