pbsparse reads every record of the accounting log.

  $ . "$CLIENTS/lib.sh"
  $ echo true | u1 qsub -N a.b.c -l select=2:ncpus=2:mem=1gb,walltime=5:00 -A 'x y;z' >ids
  $ echo 'exit 3' | u1 qsub -J 1-2 >ids; echo 'sleep 300' | u1 qsub >ids; wait_state 3 R; u1 qdel 3; outcomes
  deleted failed succeeded
  $ eventually grep -rq ';E;3.head;' "$PBS_HOME/server_priv/accounting"; cat "$PBS_HOME"/server_priv/accounting/* >log
  $ using small python - <<END
  > from pbsparse import get_pbs_records
  > records = list(get_pbs_records("log", process=True))
  > print(len(records) == len(open("log").readlines()))
  > for end in sorted((record for record in records if record.type == "E"), key=lambda record: record.id):
  >     print(end.id, end.Exit_status, end.Resource_List["ncpus"], end.get_nodes() if end.short_id == "1" else "-")
  > END
  True
  1.head 0 4 ['n1', 'n1']
  2[1].head 3 1 -
  2[2].head 3 1 -
  2[].head 1 1 -
  3.head 271 1 -
