Names in mixed case, short or full, on 127.0.1.1, and a node that has only IPv6.

  $ . "$WORK/lib.sh"; machine head Head.Example.ORG; plug head private 10.7.0.1 fd07::1
  $ LINE=$(on head pawl up --listen --no-jobs --detach); echo "$LINE"
  pawl join Head,10.7.0.1,fd07::1 [0-9a-f]{64}\.[0-9a-f]{32} (re)
  $ machine n1 NODE1.example.org; plug n1 private fd07::11; on n1 sh -c "$LINE"
  This host has joined Head as NODE1.
  $ on head pbsnodes -F json node1.EXAMPLE.org | jq -c '.nodes[] | [.state, .resources_available.ncpus > 0, (.resources_available.mem | length > 3)]'
  ["free",true,true]
  $ J=$(on anna@head qsub -W block=true -l nodes=node1.example.org -o HEAD.example.org:out -- hostname); echo $J; on anna@head cat out
  1.Head
  NODE1.example.org
  $ for id in 1.head 1.HEAD.example.org 1.head@head.example.org; do on head qstat -x $id | awk 'END { print $1 }'; done | xargs
  1.Head 1.Head 1.Head

A token is for one host unless it is reusable; it expires, can be revoked, and pins the cluster.

  $ for n in 2 3; do machine n$n; plug n$n private 10.7.0.1$n; done
  $ refusal() { on n3 sh -c "$1" 2>&1 | sed 's/.*cause: //'; }
  $ ONCE=$(on head pawl token --role submit); on n2 sh -c "$ONCE"; refusal "$ONCE"
  This host has joined Head as n2.
  the token is unknown, used or expired; `pawl token` on the head makes another
  $ refusal "$(on head pawl token --valid 0)"
  the token is unknown, used or expired; `pawl token` on the head makes another
  $ refusal "$(echo $LINE | sed -E 's/ [0-9a-f]{8}/ 00000000/')"
  cannot reach the server at *: its certificate is not from this cluster (glob)
  $ refusal "$LINE --name node1"
  a host cannot join as NODE1: a host of that name is connected; choose another with --name
  $ on head pawl token --revoke; refusal "$LINE"
  the token is unknown, used or expired; `pawl token` on the head makes another
  $ on anna@head pawl token
  pawl: only a manager may change which hosts belong to the cluster
  [1]

Roles: only an admin host authenticates a manager, and a mere node submits only once it is listed.

  $ on n3 sh -c "$(on head pawl token --role admin)"; on head pawl hosts | awk '{ print $1, $2, $3 }'
  This host has joined Head as n3.
  Host Roles State
  Head head connected
  NODE1 node connected
  n2 submit connected
  n3 admin connected
  $ for host in n1 n2 n3; do on $host qmgr -z -c 'set server comment = mine'; echo $?; done | xargs
  175 175 0
  $ try() { for host in n1 n2; do on anna@$host qsub -z -h -- true 2>/dev/null; echo $?; done | xargs; }
  $ try; on head qmgr -c 'set server submit_hosts = node1'; try; on head qmgr -c 'set server flatuid = false'; try
  175 0
  0 0
  0 175
  $ on head qmgr -c 'unset server flatuid'

Certificates renew themselves, and deleting a node revokes its key.

  $ certificate() { on n1 cksum /var/spool/pawl/nodes/NODE1/mom_priv/host.certificate; }
  $ renewed() { local old=$(certificate); eventually not says "${old%% *}" certificate; }
  $ on head qmgr -c 'set server certificate_lifetime = 20'; OLD=$(certificate); kill_agent n1; on n1 pawl up --detach
  $ eventually not says "${OLD%% *}" certificate; renewed; on anna@n2 pawl run -- echo served
  served
  $ on head qmgr -c 'delete node node1'; eventually not on n1 qstat; on n1 pawl up --detach
  $ eventually says 'NODE1 .* waiting' on head pawl hosts; on head pbsnodes -a 2>&1
  pbsnodes: Server has no node list
  [1]
