A user gains nothing from the daemons being root.

  $ . "$CONFORMANCE/lib.sh"

The owner is the kernel's word, and a job is a fresh login with nothing of the daemons'.

  $ held -u pbsuser2; held -W group_list=root
  qsub: Bad UID for job execution
  qsub: Bad GID for job execution
  [197]
  $ J=$(echo true | PBS_DIALECT=torque u1 env USER=root LOGNAME=root qsub -h -P pbsuser2); attrs $J Job_Owner
  Job_Owner = pbsuser1@head
  $ [ "$(echo id | output_of)" = "$(u1 id)" ]
  $ output_of -- /bin/sh -c 'grep -E "^Cap(Eff|Prm|Amb)" /proc/self/status | cut -f2 | uniq; ls /proc/$$/fd'
  0000000000000000
  0
  1
  2
  $ qmgr -c 'unset server acl_roots'; echo true | qsub
  qsub: Bad UID for job execution
  [175]

Paths are opened as the user, with no shell.

  $ echo intact >canary; chmod 600 canary; u1 ln -s canary link
  $ J=$(echo 'echo spoiled' | u1 qsub -o link -e link); wait_done $J; cat canary; attrs $J run_count comment | mask | mask_times
  intact
  run_count = 1
  comment = Job run at DATE on (n1:ncpus=1) and failed: cannot open CWD/*link: Permission denied* (glob)
  $ J=$(echo 'echo literal' | u1 qsub -j oe -o '-;$(touch hit)`touch hit`'); wait_done $J; cat ./-*; ls hit ~pbsuser1/hit 2>/dev/null
  literal
  [2]
  $ u1 mkfifo fifo; STUCK=$(echo true | u1 qsub -o fifo); echo 'echo others run' | output_of
  others run
  $ u1 qdel $STUCK; wait_done $STUCK
  $ u1 mkdir tree; u1 touch tree/leaf
  $ echo "ln -s $PWD/tree \$TMPDIR/link; mkdir -m 0 \$TMPDIR/closed; echo \$TMPDIR" | output_of >scratch; ls tree; test -e $(cat scratch)
  leaf
  [1]

Variables are the owner's secret.

  $ J=$(sleeper -v MARKER=sw0rdfish); wait_up $J; u1 qstat -f -F json $J | jq -r '.Jobs[].Variable_List.MARKER'
  sw0rdfish
  $ { u2 qstat -f; u2 qstat -f -F json; u2 qstat --xml; u2 tracejob $J; u2 grep -rs . $PBS_HOME --exclude={pawl,pawl-qsub}; cat $PBS_HOME/server_logs/* $PBS_HOME/server_priv/accounting/*; } | grep -c sw0rdfish
  0
  [1]

Users' text stays text.

  $ J=$(held -A 'a;b "c" d=e'); u1 qdel $J; wait_done $J; grep -h ";$J;" $PBS_HOME/server_priv/accounting/* | awk -F';' '{ print NF }' | uniq
  4
  $ held -A $'two\nlines' 2>&1 | head -1
  qsub: illegal -A value
  $ f() { echo "a,b"; }; export -f f; J=$(ZIP=005 TEXT=$'<a>\n\e[2J"\\' held -V)
  $ u1 qstat -f -F json $J | jq -c '.Jobs[].Variable_List | [.ZIP, .TEXT, .["BASH_FUNC_f%%"]]'
  ["005","<a>\n\u001b[2J\"\\","() {  echo \"a,b\"\n}"]
  $ u1 qstat -f $J | grep -c $'\e'; u1 qstat --xml $J | python3 -c 'import sys, xml.dom.minidom as m; m.parse(sys.stdin)'
  0

Nobody grants more than they hold.

  $ qmgr -c 'set server operators = pbsuser2@*'; u2 qmgr -c 'set server managers += pbsuser2@*' 2>&1 | head -1
  qmgr obj= svr=default: Cannot set attribute, read only or insufficient permission  managers
  $ for name in mailer=/bin/sh acl_roots=root; do u2 qmgr -z -c "set server $name"; echo $?; done
  155
  155
  $ u1 pawl down 2>&1 | sed "s#$PBS_HOME#HOME#"; u1 qterm
  pawl: only the account that owns HOME (uid 0) may stop its daemons
  qterm: Unauthorized Request  head
  [2]

No request stops the service: not nonsense, not silence, not repeats.

  $ u1 python3 - <<'END'
  > import os, random, socket, subprocess
  > def dial():
  >     link = socket.socket(socket.AF_UNIX)
  >     link.connect(os.environ["PBS_HOME"] + "/socket")
  >     return link
  > hello = b"\0\0\0\x17\x82\xa7version\x02\xa4role\xa7Command"
  > idle = [dial() for _ in range(50)]
  > rng = random.Random(1)
  > for size in range(200):
  >     with dial() as link:
  >         link.sendall(hello * (size % 2) + rng.choice([size, 2**32 - 1]).to_bytes(4, "big") + rng.randbytes(size))
  > with dial() as link:
  >     body = b"\x82\xa7version\x02\xa4role\x81\xa5Agent\x81\xa4node\xa2n1"
  >     link.sendall(len(body).to_bytes(4, "big") + body)
  >     print(b"Unauthorized" in link.recv(4096), flush=True)
  > subprocess.run("qstat -B | wc -l", shell=True)
  > END
  True
  3
  $ J=$(held); masked $J -- u1 qorder $J $J; masked $J -- u1 qdel $J ${J%.head}
  qdel: Job has finished J1.head
  [35]
