The accounting log has TORQUE's form, and plain qstat forgets an ended job before the history does.

  $ . "$CONFORMANCE/lib.sh"
  $ j=$(echo 'exit 3' | u1 qsub -N books -l nodes=2:ppn=2); reach C $j
  $ grep -h ";$j;" $PBS_HOME/server_priv/accounting/* >lines; cut -d';' -f2 lines | xargs; head -1 lines | cut -d';' -f4
  Q S E
  queue=batch
  $ tail -1 lines | cut -d';' -f4 | tr ' ' '\n' | grep -E '^(owner|exec_host|Exit_status|Resource_List.nodes|total_execution_slots|unique_node_count)=' | sort
  Exit_status=3
  Resource_List.nodes=2:ppn=2
  exec_host=n1/0-1+n2/0-1
  owner=pbsuser1@head
  total_execution_slots=4
  unique_node_count=2
  $ admin 'set server keep_completed = 0'; qstat; qstat -H | grep -c books; PBS_DIALECT=openpbs qstat -x | tail -1 | mask $j | fields
  1
  J1.head books pbsuser1 00:00:00 F batch
