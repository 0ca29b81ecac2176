On a terminal a refusal gets a second line, a script its warnings, and qmgr a prompt with line editing.

  $ . "$CONFORMANCE/lib.sh"
  $ at_terminal() { u1 script -qec "$1" /dev/null </dev/null | tr -d '\r'; }
  $ printf '#!/bin/sh\n#PBS -q wrokq\n' >job.sh; at_terminal 'qsub job.sh'
  qsub: Unknown queue
    line 2: there is no queue named "wrokq"; did you mean workq?
  $ printf '#PBS –h\n' >job.sh; at_terminal 'qsub -z job.sh'
  qsub: warning: line 1: a word processor's dash was read as a hyphen in -h
  $ at_terminal 'qsub -z -l select=1:ncpus=99 -- true'
  qsub: warning: no node can run this job as the cluster is now; `qstat -f` says what is lacking
  $ u1 pawl check -l select=1:ncpus=99 -- true | tail -1
  Queue workq would take the job, but it could never run: it needs ncpus=99, and * (glob)
  $ python3 - <<'END'
  > import os, pty
  > pid, terminal = pty.fork()
  > if pid == 0:
  >     os.execvpe("qmgr", ["qmgr"], dict(os.environ, TERM="xterm"))
  > def answer(keys):
  >     seen = b""
  >     while b"Qmgr: " not in seen.partition(b"\n")[2]:
  >         seen += os.read(terminal, 4096)
  >     os.write(terminal, keys)
  > answer(b"et server comment=one\x01s\r")
  > answer(b"\x1b[A_more\r")
  > answer(b"quit\r")
  > print(os.waitpid(pid, 0)[1])
  > END
  0
  $ qmgr -c 'list server comment' | xargs
  Server head comment = one_more
