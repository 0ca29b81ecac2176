Output and staging with no shared folder, between a submit host and nodes that have no route to it.
The homes have the same path everywhere, and the uids differ.

  $ . "$WORK/lib.sh"; UIDS_DIFFER=1 cluster 2
  $ on login ip route get 10.7.0.11 2>&1
  RTNETLINK answers: Network is unreachable
  [2]
  $ J=$(echo "echo early; echo oops >&2; $PAUSE; echo late" | anna qsub -N live -W umask=027); wait_up $J
  $ eventually says early anna cat live.o0 live.o1; anna pawl logs $J 2>&1
  early
  oops
  $ on bert@login pawl logs $J
  pawl: job 1 is someone else's
  [1]
  $ anna pawl logs -f $J >followed 2>/dev/null & eventually grep -q early followed; release $J; wait $!; cat followed
  early
  late
  $ wait_state $J F; anna cat live.o1 live.e1; anna stat -c '%U %a' live.o1; on anna@n1 ls; on n1 ls /var/tmp
  early
  late
  oops
  anna 640

A server setting holds the output back, even in a shared folder.

  $ on head qmgr -c 'set server hold_output = true'
  $ J=$(echo "echo held; $PAUSE" | anna qsub -j oe -o /srv/shared/held); wait_up $J; anna pawl logs $J; ls /srv/shared/held
  held
  ls: cannot access '/srv/shared/held': No such file or directory
  [2]
  $ release $J; wait_state $J F; cat /srv/shared/held; on head qmgr -c 'unset server hold_output'
  held

A shared folder is written in place; -k keeps a stream on the node; -R removes one after success.

  $ echo 'readlink /proc/$$/fd/1' | anna qsub -W block=true -z -o /srv/shared/direct; cat /srv/shared/direct
  /srv/shared/direct
  $ anna qsub -W block=true -z -N kept -k o -R e -l nodes=n2 -- echo stays; on anna@n2 sh -c 'cat kept.o*'; anna ls | grep -c kept
  stays
  0
  [1]

$usecp is honoured.

  $ on anna@n2 mkdir mounted; on n2 sh -c 'echo "\$usecp *:/home/anna /home/anna/mounted" >config; momctl -r config'
  $ eventually anna sh -c 'qsub -W block=true -l nodes=n2 -j oe -o mapped -- echo mapped; ! rm mapped'; on anna@n2 cat mounted/mapped
  mapped

Staging copies files, folders and patterns, and names with punctuation stay names.

  $ anna sh -c 'mkdir -p in/deep results; echo one >in/deep/a; echo two >"-\$(touch hit);x"'
  $ cat >/srv/shared/stage.sh <<'END'
  > cat data/deep/a ./-odd >r1.txt; echo three >r2.txt; echo four >'`touch hit`'
  > END
  $ anna qsub -W block=true -z -l nodes=n1 -W sandbox=PRIVATE -W 'stagein=data@login:in,-odd@login:-$(touch hit);x' \
  >     -W 'stageout=r*.txt@login:results,`touch hit`@login:results' /srv/shared/stage.sh
  $ anna sh -c 'cd results; grep . *'; anna find . -name hit; on n1 find /home /var/tmp -mindepth 2 -type f
  `touch hit`:four
  r1.txt:one
  r1.txt:two
  r2.txt:three

Copies run as the user, and with bounded memory.

  $ on login sh -c 'echo secret >/tmp/canary; chmod 600 /tmp/canary'
  $ J=$(anna qsub -W stagein=loot@login:/tmp/canary -- cat loot); wait_state $J F; job_attr $J comment
  Job run at * and failed: stagein of /tmp/canary failed: on login: cannot read /tmp/canary: Permission denied* (glob)
  $ anna sh -c 'head -c 150M /dev/urandom >big'
  $ J=$(anna qsub -l nodes=n1 -W stagein=big@login:big,stageout=big@login:back -- true); wait_state $J F; anna cmp big back
  $ for host in login head n1; do on $host sh -c 'grep VmHWM /proc/$(cat /var/spool/pawl/nodes/*/mom_priv/mom.lock)/status'; done | awk '$2 > 60000'

A copy that fails keeps the files, says where, and frees the node.

  $ J=$(echo 'echo precious >result' | anna qsub -l nodes=n1:ppn=4 -W sandbox=PRIVATE,stageout=result@login:/no/such/folder/x)
  $ wait_state $J F; job_attr $J comment; on n1 sh -c 'cat /var/tmp/pbs.*/tmp/result'; node_state n1
  Job run at * its files are kept on n1 in /var/tmp/pbs.*: stageout of */result failed: on login: cannot write /no/such/folder/x* (glob)
  precious
  free

With no sandbox the file is in the home, and the job's folder is not kept.

  $ J=$(echo 'echo precious >unsent' | anna qsub -l nodes=n1 -W stageout=unsent@login:/no/such/folder/x)
  $ wait_state $J F; job_attr $J comment; on n1 sh -c "cat ~anna/unsent; ls /var/tmp | grep -c '^pbs\.${J%%.*}\.'"
  Job run at * its files are kept on n1 where the job wrote them: stageout of */unsent failed: on login: cannot write * (glob)
  precious
  0
  [1]

Output that cannot be copied is kept in the job's folder.

  $ J=$(echo "$PAUSE; echo stranded" | anna qsub -l nodes=n1 -j oe); wait_up $J; kill_agent login; release $J
  $ wait_state $J F; job_attr $J comment; on n1 sh -c 'cat /var/tmp/pbs.*/stdout'
  Job run at * its files are kept on n1 in /var/tmp/pbs.*: cannot reach the agent of login* (glob)
  stranded
