A job that ends on a machine which the server refuses leaves its folder alone, since the host may be using it. A copy of a
node's memory has live shepherds. So has this machine, whose place has been given to a copy of its home.

  $ . "$WORK/lib.sh"; cluster 1; machine n2; plug n2 private 10.7.0.12
  $ on n1 sh -c 'echo \$tmpdir /srv/shared >/var/spool/pawl/nodes/n1/mom_priv/config; pawl up --restart --detach'
  $ on n1 tar -C /var/spool --exclude=bin -cf - pawl 2>/dev/null | on n2 tar -C /var/spool -xf -
  $ start() { echo "touch \$TMPDIR/kept; $PAUSE" | anna qsub; }; A=$(start); B=$(start); wait_up $A; wait_up $B
  $ kill_agent n1; wait_node n1 down; on head qdel -W force $A $B; on n2 pawl up --detach >/dev/null 2>&1; wait_node n1 free
  $ on n1 pawl up --detach 2>&1 | grep -c 'the server refuses'
  1
  $ shepherds() { on n1 pgrep -cx pawl-shepherd; }
  $ release $A; eventually says '^1$' shepherds; ls /srv/shared/pbs.$A.*/tmp
  kept

That holds after the machine has become a host of its own.

  $ on n1 sh -c "$(on head pawl token) --new-key --name n3" >/dev/null; wait_node n3 free
  $ release $B; eventually says '^0$' shepherds; ls /srv/shared/pbs.$B.*/tmp
  kept
