A cluster set up as its admin did with OpenPBS or TORQUE.

  $ . "$WORK/lib.sh"; machine head; plug head private 10.7.0.1
  $ for n in 1 2 3; do machine n$n; plug n$n private 10.7.0.1$n; on n$n sh -c 'echo 10.7.0.1 head >>/etc/hosts'; done
  $ on head pawl pbs_server -t create; on head pbs_sched; on head trqauthd
  This daemon is not needed: * (glob)
  This daemon is not needed: * (glob)
  $ on head qmgr -c 'create node alpha Mom=n1'; node_state alpha
  *down* (glob)

Each way to name the server leads to an agent that waits, and both sides say so.

  $ on n1 sh -c 'printf "PBS_SERVER=head\r\nPBS_HOME=/var/spool/pbs\r\n" >/etc/pbs.conf; mkdir -p /var/spool/pbs/mom_priv/jobs; pawl pbs_mom'
  pawl: this host waits until a manager runs `pawl approve n1` on the head; its key begins * (glob)
  $ on n2 sh -c 'mkdir -p /var/spool/torque; echo head >/var/spool/torque/server_name; pawl pbs_mom' 2>&1 | cut -c1-22
  pawl: this host waits 
  $ on n3 sh -s <<'END' 2>&1 | cut -c1-78
  > mkdir -p /var/spool/torque/mom_priv/jobs; cd /var/spool/torque
  > printf '%s\n' '$pbsserver head' '$clienthost head' '$log_file_suffix %h' '$restrict_user true' '$restrict_user_maxsysid 61001' '$frobnicate 1' >mom_priv/config
  > find . >/tmp/before; pawl pbs_mom -d /var/spool/torque; find . | cmp - /tmp/before
  > END
  pbs_mom: /var/spool/torque is another system's home, so it is only read; Pawl'
  pbs_mom: this line of the configuration has no effect: $frobnicate 1
  pawl: this host waits until a manager runs `pawl approve n3` on the head; its 
  $ on head pawl hosts | awk '/waiting/ { print $1, $(NF - 2), $(NF - 1), $NF }' | sort; on head sh -c 'grep -c "asks to join" /var/spool/pawl/server_logs/2*'
  n1 (pawl approve n1)
  n2 (pawl approve n2)
  n3 (pawl approve n3)
  3
  $ on n2 qstat
  qstat: cannot connect to server head (errno=15010)
  [255]

A server's approval is not enough, since any server could give it. The host must be told the server's code.

  $ for node in alpha n2 n3; do on head pawl approve $node; done; CONFIRM=$(on head pawl confirm); echo $CONFIRM
  pawl confirm ([0-9a-f]{4}-){4}[0-9a-f]{4} (re)
  $ logged() { eventually on n2 sh -c "grep -q '$1' /var/spool/pawl/nodes/n2/mom_logs/2*"; }
  $ logged "this host waits until you run .* has the code ${CONFIRM##* }"
  $ on n2 pawl confirm
  pawl: run this on the head, and then run here the line that it prints
  [1]
  $ on n2 pawl confirm 0000-0000-0000-0000-0000
  pawl: the server that answers has another code, so this host will not join it; check the code and the server's name
  [1]
  $ logged 'its code is not 0000-'; on head pawl hosts | awk '/^n2/ { print $3 }'; on n2 find /var/spool/pawl -name host.certificate
  away
  $ for host in n1 n2 n3; do on $host $CONFIRM; done; for node in alpha n2 n3; do wait_node $node free; done
  $ on anna@head pawl run -l nodes=alpha -- sh -c 'hostname; cat $PBS_NODEFILE'; on n1 find /var/spool/pbs -type f
  n1
  alpha
  $ on n3 ls /var/spool/pawl/nodes/n3/mom_logs
  \d{8}\.n3 (re)
  stderr
  $ on head momctl -h n2 -d 0 | grep -E '^(Host|State|NOTE)'; on head momctl -h n2 -q opsys
  Host: n2/n2   Version: 6.1.3
  State:                  free
  NOTE:  no local jobs detected
            n2:        opsys = 'opsys=linux'

$restrict_user ends the processes of those who have no job there, above $restrict_user_maxsysid.

  $ for user in anna bert; do on $user@n3 sh -c 'sleep 999 >/dev/null 2>&1 &'; done; eventually not on n3 pgrep -u bert; on n3 pgrep -cu anna
  1

pbs_server never wipes a queue unasked, nor touches an old home, and -D stays in the foreground.

  $ on anna@head qsub -h -- true; on head qterm; eventually not on head pgrep -f 'pawl server'; on head pbs_server -t create
  2.head
  pbs_server: /var/spool/pawl already has a queue; -t create discards it only with -f
  [1]
  $ on head pbs_server -D & eventually says 2.head on head qselect; on head qterm; wait $!
  $ on head sh -c 'mkdir -p /var/spool/torque/server_priv; pbs_server -d /var/spool/torque -t create -f; find /var/spool/torque | wc -l'
  pbs_server: /var/spool/torque is the home of another batch system; leave out -d, and then bring its settings along with: pawl import /var/spool/torque
  2
  $ on head pbs_server -t create -f; on head qselect
  pbs_server: the old database is kept in /var/spool/pawl/server_priv.* (glob)
