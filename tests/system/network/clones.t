A machine that is started from a copy of a node's home is refused, and the node's jobs go on. So do their folders, in a
`$tmpdir` that the two share.

  $ . "$WORK/lib.sh"; cluster 1; machine n2; plug n2 private 10.7.0.12
  $ on n1 sh -c 'echo \$tmpdir /srv/shared >/var/spool/pawl/nodes/n1/mom_priv/config; pawl up --restart --detach'
  $ A=$(echo "touch \$TMPDIR/kept; $PAUSE; rm /srv/shared/pbs.*/tmp/kept" | anna qsub -r n); B=$(echo "echo ran >>/srv/shared/runs; $PAUSE" | anna qsub); wait_up $A; wait_up $B
  $ on n1 tar -C /var/spool --exclude=bin -cf - pawl 2>/dev/null | on n2 tar -C /var/spool -xf -
  $ on n2 pawl up --detach
  pawl: the server refuses this host's agent: this machine has the key of host n1, which is another machine that is connected; to enrol this one, run the line from `pawl token` here with --new-key, * (glob)
  $ on n2 pawl doctor | grep -c 'FAULT.*has the key of host n1'
  1
  $ on head sh -c 'grep -c "host n1;a second machine, at 10.7.0.12, has its key" /var/spool/pawl/server_logs/2*'
  1

It does not take the node's place while the server restarts and the node is away.

  $ kill_agent n1; kill_server; on head pawl up --detach
  $ eventually on n2 sh -c 'grep -q "that still has jobs" /var/spool/pawl/nodes/n1/mom_logs/2*'
  $ on n1 pawl up --detach; wait_node n1 free

With a key of its own it is a new node. The node itself keeps its key for as long as it has jobs.

  $ on n1 sh -c "$(on head pawl token) --new-key"
  pawl: this host has jobs, and the server has not refused it as a copy
  [1]
  $ on n2 sh -c "$(on head pawl token) --new-key"; wait_node n2 free
  This host has joined head as n2.
  $ for job in $A $B; do release $job; wait_state $job F; job_attr $job Exit_status; done; cat /srv/shared/runs
  0
  0
  ran
