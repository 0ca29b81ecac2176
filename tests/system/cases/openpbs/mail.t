Mail goes through the server's mailer, with no shell, and an array sends one summary.

  $ . "$CONFORMANCE/lib.sh"
  $ mkdir -m 777 box; printf '#!/bin/sh\n{ echo "uid $(id -u): $*"; cat; } >%s/box/.$$; mv %s/box/.$$ %s/box/$$\n' $PWD $PWD $PWD >mailer; chmod 755 mailer
  $ qmgr -c "set server mailer = $PWD/mailer"
  $ has() { [ $(ls box | wc -l) = $1 ]; }
  $ J=$(echo 'exit 3' | u1 qsub -N post -m abe -M me@example.org); eventually has 2
  $ cat box/* | grep -E '^(To|Subject|Begun|Execution|Exit_status)' | mask $J | sort -u
  Begun execution
  Execution terminated
  Exit_status=3
  Subject: PBS JOB J1.head
  To: me@example.org
  $ grep -h '^uid' box/* | grep -c '^uid 0:'; rm box/*
  0
  $ A=$(echo true | u1 qsub -J 1-30 -m ae); wait_done $A; J=$(echo true | u1 qsub -m e); eventually grep -q "JOB $J" -r box; has 2; rm box/*
  $ for address in -oQ/tmp 'a@b|id' $'a@b\nBcc: c@d'; do held -M "$address" 2>&1 | head -1; done
  qsub: illegal -M value
  qsub: illegal -M value
  qsub: illegal -M value

The owner is told of a failed stageout whatever the mail points, once for a whole array, and not with `-m p`.

  $ unsent() { echo "echo precious >$PWD/work/result" | u1 qsub -W stageout=$PWD/work/result@head:/proc/nowhere/x "$@"; }
  $ letter() { eventually has 1; grep -hE '^(Post|Exit_status|Their)' box/*; rm box/*; }
  $ mkdir -m 777 work; for points in e n; do J=$(unsent -m $points); letter; done
  Post job file processing error; its files are kept on * where the job wrote them: stageout of */work/result failed: * (glob)
  Exit_status=0
  Post job file processing error; its files are kept on * where the job wrote them: stageout of */work/result failed: * (glob)
  Exit_status=0
  $ wait_done $(unsent -m p); A=$(unsent -J 1-3); wait_done $A; letter | grep -v ^Exit
  Post job file processing error in 3 of its elements
  Their comments say where the files are kept: qstat -xft '*' (glob)

A mailer of the form smtp://HOST:PORT is spoken to directly.

  $ timeout 60 python3 - >smtp.log 2>&1 <<'END' &
  > import socket
  > server = socket.create_server(("127.0.0.1", 0))
  > print(server.getsockname()[1], flush=True)
  > link = server.accept()[0].makefile("rw", newline="\r\n")
  > reply = lambda text: (link.write(text + "\n"), link.flush())
  > reply("220 test")
  > in_data = False
  > for line in map(str.rstrip, link):
  >     print(line, flush=True)
  >     if line == "DATA": in_data = True; reply("354 go on")
  >     elif line == "." or not in_data: in_data = False; reply("250 ok")
  >     if line in (".", "QUIT"): break
  > END
  $ eventually test -s smtp.log; qmgr -c "set server mailer = smtp://127.0.0.1:$(head -1 smtp.log)"
  $ J=$(echo true | u1 qsub -m e -M me@example.org); eventually grep -qx '\.' smtp.log; grep -E '^(RCPT|Subject)' smtp.log | mask $J
  RCPT TO:<me@example.org>
  Subject: PBS JOB J1.head
