pawl doctor names each fault and its remedy.

  $ . "$WORK/lib.sh"; cluster 1
  $ faults() { on "$@" | grep -A1 ^FAULT | tr -s ' '; }
  $ on n1 sh -c 'cd /srv/shared; pawl doctor' | cut -c1-21 | tr -s ' ' | sed 's/ $//' | grep -v cgroups
  ok server port
  ok agent
  ok certificate
  ok server
  ok clock
  ok accounts
  ok agent port
  note shared folders
  ok shared folders
  $ block() { on $1 nft "add table inet wall; add chain inet wall in { type filter hook input priority 0; }; add rule inet wall in tcp dport $2 tcp flags syn drop"; }
  $ block n1 15002; faults n1 pawl doctor; on n1 nft delete table inet wall
  FAULT agent port the agents of this host and the head cannot reach each other: * (glob)
   To mend it: open TCP port 15002 on this host, and the head's agent port on the head
  $ machine new; plug new private 10.7.0.50; block head 15001; faults new pawl doctor --server 10.7.0.1; on head nft delete table inet wall
  FAULT server port 10.7.0.1:15001 does not answer
   To mend it: if the head is up, a firewall blocks that TCP port; open it there
  FAULT server this host belongs to no cluster
   To mend it: run `pawl up`, or the join line that `pawl token` prints on the head
  $ faults n1 faketime -f +1h pawl doctor
  FAULT clock it differs from the head's by 3* s (glob)
   To mend it: run an NTP client, such as chrony, on every host
  $ faults n1 faketime -f +60d pawl doctor | head -1
  FAULT certificate it expired on * (glob)
  $ on bert@login qsub -z -h -- true; on n1 sed -i /^bert:/d /etc/passwd; faults n1 pawl doctor | head -1
  FAULT accounts owners of jobs have no account here: bert
  $ kill_agent n1; on n1 pawl doctor --json | jq -r '.[] | select(.check == "agent") | .remedy'
  pawl up --detach
