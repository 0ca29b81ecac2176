A host with no agent is told of an outage of PostgreSQL, if MUNGE proves its user.

  $ . "$WORK/lib.sh"; machine head; plug head public 10.8.0.1; PG=$(ls -d /usr/lib/postgresql/*/bin | tail -1)
  $ machine old; plug old public 10.8.0.3; machine foreign; plug foreign public 10.8.0.4
  $ for key in realm other; do head -c 128 /dev/urandom >/srv/shared/$key; done
  $ start_munge head /srv/shared/realm; start_munge old /srv/shared/realm; start_munge foreign /srv/shared/other
  $ on bert@head $PG/initdb --no-sync --auth=trust --locale=C data >/dev/null
  $ postgres() { on bert@head $PG/pg_ctl $1 -D data -l log -m immediate -o '-h 127.0.0.1 -k /tmp' >/dev/null; }; postgres start
  $ on head pawl up --listen --no-jobs --detach --database postgresql://bert@127.0.0.1/postgres >/dev/null
  $ on head qmgr -c 'set server munge = true'; from() { on anna@$1 env PBS_DEFAULT=10.8.0.1 pawl "${@:2}"; }
  $ from old qsub -h -- true
  1.head

The outage is dated back, so that commands do not wait for its end.

  $ postgres stop; eventually on head grep -q 'is down' /var/spool/pawl/outage
  $ on head sed -i 's/^[0-9]*/1/' /var/spool/pawl/outage
  $ from old qsub -- true 2>&1 | grep -o 'PostgreSQL is down'; from old qstat 2>&1 | grep -o 'PostgreSQL is down'
  PostgreSQL is down
  PostgreSQL is down
  $ from foreign qsub -- true
  qsub: cannot connect to server 10.8.0.1 (errno=15010)
  [255]
  $ postgres start; eventually says 1.head from old qselect
