A job is written to the database's log, the log is synced, and only then is qsub answered.

  $ . "$WORK/lib.sh"; pawl up --detach --node n1:ncpus=2 >/dev/null
  $ trace() { strace -f -y -s 5000 -o /srv/trace "${@:2}" -p $(cat $1) 2>/srv/tracer & eventually grep -q attached /srv/tracer; }
  $ untrace() { kill $!; wait $!; rm /srv/tracer; }
  $ trace /var/spool/pawl/server_priv/server.lock -e trace=pwrite64,fsync,fdatasync,write,writev,sendto,sendmsg
  $ submit -h -N needle true; untrace
  1
  $ awk '/pwrite64.*pawl.db-wal.*needle/ { print "written"; seen = 1 }
  >   seen && /sync\(.*pawl.db-wal/ { syncer = $1 }
  >   $1 == syncer && /sync.* = 0$/ { print "synced"; syncer = "" }
  >   /socket:.*Submitted/ { print "answered"; exit }' trace | uniq
  written
  synced
  answered

If the sync fails, nothing is acknowledged; the job is made once the disk works again, and only once.

  $ trace /var/spool/pawl/server_priv/server.lock -e trace=fsync,fdatasync -e inject=fsync,fdatasync:error=EIO
  $ TRACER=$!; submit -h -N patient true >answer & eventually grep -rq 'starting again from disk' /var/spool/pawl/server_logs
  $ cat answer; kill $TRACER; wait; rm /srv/tracer; cat answer; qselect -N patient
  2
  2.box

Whichever step of becoming the user fails, or only seems to work, nothing runs.

  $ for fault in {setgroups,setresgid,setresuid}:error=EPERM {setresgid,setresuid}:retval=0; do
  >   eventually not pgrep pawl-shepherd
  >   trace /var/spool/pawl/nodes/n1/mom_priv/mom.lock -e trace=${fault%:*} -e inject=$fault
  >   job=$(submit 'id >>/srv/ran'); eventually eval 'job_attr $job comment | grep "^Not Running" >refusal'
  >   sed 's/Not Running: //' refusal; qdel $job; wait_state $job F; untrace
  > done; ls ran
  cannot set the job's groups: EPERM: Operation not permitted
  cannot set the job's group: EPERM: Operation not permitted
  cannot become the job's owner: EPERM: Operation not permitted
  the change of group did not hold
  the change of user did not hold
  ls: cannot access 'ran': No such file or directory
  [2]

An output file that becomes a link to root's is untouched by a requeue, a message, a deletion and an ordinary end.

  $ echo intact >canary; swap='ln -sf /srv/canary /home/anna/out'
  $ for fate in qrerun qdel 'qmsg -O -E spoiled' true; do
  >   rm -f /home/anna/out; job=$(submit -o /home/anna/out "$swap; $PAUSE"); wait_up $job
  >   $fate $job; release $job; wait_state $job F
  > done; cat canary
  intact
  $ pawl down
