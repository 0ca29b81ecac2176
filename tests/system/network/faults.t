A partition made with nftables, and healed.

  $ . "$WORK/lib.sh"; cluster 3
  $ submit() { echo "echo attempt on \$(hostname); $PAUSE" | anna qsub -j oe "$@"; }
  $ FIXED=$(submit -r n -l nodes=n1 -o fixed); DELETED=$(submit -l nodes=n1); FREE=$(submit -o free); WIDE=$(submit -l nodes=2 -o wide)
  $ for J in $FIXED $DELETED $FREE $WIDE; do wait_up $J; job_attr $J exec_host; done
  n1/0
  n1/1
  n1/2
  n1/3+n2/0
  $ eventually says 'attempt on n1' anna cat free
  $ on head qmgr -c 'set server node_fail_requeue = 0'; partition n1; wait_node n1 down
  $ anna qdel $DELETED; job_attr $FREE job_state
  R

Once a node has been silent for long enough, only its rerunnable jobs go elsewhere.

  $ rm /srv/shared/up.$FREE /srv/shared/up.$WIDE; on head qmgr -c 'set server node_fail_requeue = 1'
  $ wait_up $FREE; wait_up $WIDE; for J in $FIXED $FREE $WIDE; do job_attr $J exec_host; done
  n1/0
  n2/* (glob)
  n2/*+n3/0 (glob)

It comes back by itself. The deleted job and the superseded attempts are killed; the other goes on.

  $ on n1 pgrep -c pawl-shepherd; heal n1; wait_node n1 free; eventually says '^1$' on n1 pgrep -c pawl-shepherd
  4
  $ for J in $FIXED $FREE $WIDE; do release $J; done
  $ for J in $FIXED $DELETED $FREE $WIDE; do wait_state $J F; job_attr $J run_count; done | xargs
  1 1 2 2
  $ anna cat fixed free
  attempt on n1
  attempt on n1
  attempt on n2

A job's nodes start together or not at all.

  $ on n3 sed -i /^bert:/d /etc/passwd; J=$(on bert@login qsub -l nodes=3 -- touch /srv/shared/ran)
  $ eventually says '^Not Running: on node n3: there is no account named bert$' job_attr $J comment
  $ on bert@login qdel $J; wait_state $J F; ls /srv/shared/ran; eventually not says . on n2 ls /var/tmp
  ls: cannot access '/srv/shared/ran': No such file or directory

A node whose address changes keeps its job, and can be reached at the new one. The server takes 20 s to notice, and
then waits as long for a rival.

  $ J=$(submit -r n -l nodes=n2); wait_up $J
  $ on n2 sh -c 'ip address flush dev eth-private; ip address add 10.7.0.99/24 dev eth-private'
  $ PATIENCE=$((PATIENCE + 40)) eventually says '^n2 .* 10.7.0.99' on head pawl hosts; anna pawl shell $J -- hostname </dev/null
  n2
  $ release $J; wait_state $J F; job_attr $J Exit_status
  0

`pawl down` on a node hands its jobs back.

  $ J=$(submit); wait_up $J; job_attr $J exec_host; on n1 pawl down; eventually says n2 job_attr $J exec_host
  n1/0
