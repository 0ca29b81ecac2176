Two heads share a database on a third machine. Whatever befalls the one that leads, the other takes over.

  $ . "$WORK/lib.sh"; machine db; plug db private 10.7.0.5; machine n1; plug n1 private 10.7.0.11
  $ for number in 1 2; do machine h$number; plug h$number private 10.7.0.$number; done
  $ machine login; plug login private 10.7.0.9; PG=$(ls -d /usr/lib/postgresql/*/bin | tail -1)
  $ on bert@db $PG/initdb --no-sync --auth=trust --locale=C data >/dev/null
  $ on bert@db sh -c 'echo "host all all 10.7.0.0/24 trust" >>data/pg_hba.conf'
  $ postgres() { on bert@db $PG/pg_ctl $1 -D data -l log -m immediate -o '-h 10.7.0.5 -k /tmp' >/dev/null; }; postgres start
  $ on h1 pawl up --listen --no-jobs --detach --database postgresql://bert@10.7.0.5/postgres 2>&1 | grep -o 'sslmode.*'
  sslmode=disable does without
  $ up() { on $1 pawl up --listen --no-jobs --detach --database 'postgresql://bert@10.7.0.5/postgres?sslmode=disable'; }
  $ LINE=$(up h1); on n1 sh -c "$LINE" >/dev/null; on login sh -c "$(on h1 pawl token --role submit)" >/dev/null
  $ up h2 >/dev/null; eventually says 'h1, h2' on h2 pawl database; on h2 pawl database | tail -1; on h1 qmgr -c 'set node n1 resources_available.ncpus=4'
  Of its heads (h1, h2), h1 leads.
  $ eventually on n1 grep -qa 10.7.0.2: /var/spool/pawl/nodes/n1/mom_priv/heads
  $ eventually on login grep -qa 10.7.0.2: /var/spool/pawl/nodes/login/mom_priv/heads
  $ job_attr() { anna qstat -xf -F json "$1" | jq -r ".Jobs[].$2"; }
  $ signal() { on $1 sh -c "xargs kill -$2 </var/spool/pawl/server_priv/server.lock"; }
  $ leader() { on $1 pawl database --json | jq -r .leader; }
  $ LONG=$(echo "$PAUSE" | anna qsub -r n); wait_up $LONG

Jobs are submitted all the while, so each fault meets a qsub in flight.

  $ touch ids; anna sh -c 'until [ -e stop ]; do echo "echo \$PBS_JOBID >>/srv/shared/ran" | qsub -o /dev/null -j oe || echo failed; sleep 0.2; done' >ids &
  $ moves_on() { local before=$(wc -l <ids); eventually sh -c "[ \$(wc -l <ids) -gt $((before + 2)) ]"; }
  $ moves_on; signal h1 KILL; figure 'serving after the leader is killed' anna qstat -B; moves_on; leader h2
  h2
  $ up h1 >/dev/null; signal h2 STOP; figure 'serving after the leader freezes' anna qstat -B; moves_on; leader h1
  h1

One that wakes finds that it is deposed, and stands by.

  $ stood_by() { on $1 sh -c 'cat /var/spool/pawl/server_logs/2*' | grep -c 'standing by'; }
  $ signal h2 CONT; eventually says '^2$' stood_by h2; moves_on; leader h2
  h1
  $ partition h1; figure 'serving after the leader is cut off' anna qstat -B; moves_on; leader h2
  h2
  $ heal h1; eventually says '^h2$' leader h1

The database crashes and comes back.

  $ postgres restart; moves_on; anna touch stop; wait $!; release $LONG; eventually not says . anna qselect

Each qsub got one id, each job ran once, and each head has all the end records once.

  $ sort ids | uniq -d; sort /srv/shared/ran | diff - <(sort ids); anna qselect -x | sort | diff - <(echo $LONG | sort - ids)
  $ job_attr $LONG run_count; job_attr $LONG Exit_status
  1
  0
  $ has_accounting() { on $1 sh -c 'cat /var/spool/pawl/server_priv/accounting/*' | grep ';E;' | cut -d';' -f3 | sort | cmp - <(echo $LONG | sort - ids); }
  $ eventually has_accounting h1; eventually has_accounting h2
