The guides for TORQUE, step by step. `unit` runs what systemd would.

  $ . "$WORK/lib.sh"; machine head head.example.org; plug head private 10.7.0.1
  $ for n in 1 2; do machine n$n; plug n$n private 10.7.0.1$n; on n$n sh -c 'echo 10.7.0.1 head.example.org >>/etc/hosts'; done
  $ for host in head n1 n2; do on $host sh -c 'mount -t tmpfs -o mode=755 tmpfs /var/lib; mkdir -p /etc/torque/mom'; done
  $ unit() { on $1 sh -c "pawl service $2 >/tmp/$2.log 2>&1 &"; }
  $ state() { on $1 pawl pbsnodes $2 | awk '$1 == "state" { print $3 }'; }

EPEL's files are in /etc/torque, and its home is /var/lib/torque. The server's unit takes up that cluster, and starts no other.

  $ on head sh -c 'echo head.example.org >/etc/torque/server_name; echo "\$pbsserver head.example.org" >/etc/torque/mom/config'
  $ on head pawl pbs_server -d /var/lib/torque -t create; on head pawl qterm; eventually not on head pgrep -f 'pawl server'
  $ on head sh -c 'echo n1 np=2 >/var/lib/torque/server_priv/nodes'; unit head server; eventually says down state head n1
  $ for line in 's s scheduling=true' 'c q batch queue_type=execution' 's q batch '{started=true,enabled=true,resources_default.nodes=1} \
  >     's s default_queue=batch' 'c n head.example.org'; do on head pawl qmgr -c "$line"; done
  $ on head ls /var/spool

The unit of the agent then makes the head a node, which confines its jobs.

  $ unit head agent; eventually says '^free' state head head
  $ eventually on head sh -c 'pawl pbsnodes head >/tmp/shown && grep -q "state = free" /tmp/shown && ! grep -q "runs no jobs" /tmp/shown'
  $ on head jq -r .old_config /var/lib/torque/layout.json
  /etc/torque/mom/config
  $ eventually says head.example.org on anna@head pawl run -- hostname

`torque.setup` looks for the server among the processes.

  $ on head ps -ef | grep -c '[p]bs_server'
  1

On another host, that unit fails until a file names the server. It then asks to join.

  $ on n1 pawl service agent
  pawl: no server is named in *; name the head with: echo PBS_SERVER=HEAD >>/etc/pbs.conf (glob)
  [1]
  $ on n1 sh -c 'echo "\$pbsserver head.example.org" >/etc/torque/mom/config'; unit n1 agent
  $ eventually on head pawl approve n1; eventually on n1 $(on head pawl confirm); eventually says '^free' state head n1

A node reads the `mom_priv/config` and the `pbs_environment` of its home.

  $ on n1 sh -c 'cd /var/spool/pawl; rm /etc/torque/mom/config; mkdir mom_priv; echo "\$job_limit nofile 777" >mom_priv/config; echo RACK=7 >pbs_environment'
  $ on n1 pawl up --restart --detach; eventually says '^free' state head n1
  $ on anna@head pawl run -l nodes=n1 -- sh -c 'echo $RACK $(ulimit -n)'
  7 777

Root takes nothing from a file or a home that another account could have put there.

  $ on n1 sh -c 'cd /var/spool/pawl; chown anna pbs_environment; pawl up --restart --detach'; eventually says '^free' state head n1
  $ on anna@head pawl run -l nodes=n1 -- sh -c 'echo ${RACK:-none}'
  none
  $ on n2 install -d -o anna /var/spool/pbs
  $ on anna@n2 sh -c 'cd /var/spool/pbs; mkdir -p mom_priv lib/python/pbs; echo {} >layout.json; echo "\$pbsserver head" >mom_priv/config'
  $ on n2 pawl pbs_mom; on n2 env PBS_HOME=/var/spool/pbs pawl pbs_python --hook none.py; on n2 pawl pbs_python --hook none.py
  pbs_mom: /var/spool/pbs/mom_priv/config is not read, since /var/spool/pbs/mom_priv/config belongs to uid 61001
  pbs_python: the pbs module is not loaded, since /var/spool/pbs/lib/python/pbs belongs to uid 61001
  pbs_python: the pbs module is not loaded, since /var/spool/pawl/lib/python/pbs cannot be reached: * (glob)
  [1]
  $ on n2 rm -r /var/spool/pbs

A host with no agent finds its server in /etc/torque/server_name.

  $ head -c 64 /dev/urandom >/srv/shared/key; start_munge head /srv/shared/key; start_munge n2 /srv/shared/key
  $ on head pawl qmgr -c 'set server munge = true'; on n2 sh -c 'echo head.example.org >/etc/torque/server_name'
  $ on anna@n2 pawl qstat -Q | grep -c ^batch
  1

Where Pawl differs, the message has the line to type.

  $ hint() { on $1 script -qec "$2" /dev/null </dev/null | tr -d '\r' | grep -oE "qmgr -c '[^']*'|pawl approve \w+" | sort -u; }
  $ hint head 'pawl qmgr -c "create node n9"'
  pawl approve n9
  $ hint anna@n1 'echo true | pawl qsub'
  qmgr -c 'set server submit_hosts += n1'
  $ hint anna@head 'echo true | pawl qsub -l nodes=24'
  qmgr -c 'set server bare_nodes = cores'
  $ on n2 pawl pbs_server -d /var/spool/elsewhere
  pbs_server: commands and units look for a cluster in /var/spool/pawl; point them here with: echo PBS_HOME=/var/spool/elsewhere >>/etc/pbs.conf

That server does not read another account's `nodes` file.

  $ on n2 sh -c 'cd /var/spool/elsewhere/server_priv; echo planted >nodes; chown anna nodes'
  $ on n2 env PBS_HOME=/var/spool/elsewhere sh -c 'pawl up --restart --detach; pawl pbsnodes -a' 2>&1 | grep -e 'not read' -e planted
  pawl: /var/spool/elsewhere/server_priv/nodes is not read, since /var/spool/elsewhere/server_priv/nodes belongs to uid 61001

A queue whose jobs have ended shows that nothing is assigned.

  $ eventually says 'resources_assigned.nodect = 0' on head pawl qstat -Qf batch
