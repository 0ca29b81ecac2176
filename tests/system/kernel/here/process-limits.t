What the kernel allows each process of a job. The agent starts with the limits of a stock login.

  $ . "$WORK/lib.sh"; start() { (ulimit -Sn $1; ulimit -Ss $2; pawl up --detach --node box:ncpus=2:mem=4gb >/dev/null); }; start 1024 8192
  $ soft() { echo "echo $(printf '$(ulimit -S%s) ' "$@")"; }
  $ torque() { local id=$(PBS_DIALECT=torque submit "$@"); wait_state $id F; cat $id.box.OU /srv/STDIN.o$id 2>/dev/null; true; }

Each dialect has its own defaults. Tasks and interactive jobs get the same.

  $ script /srv/show < <(soft n s); job '/srv/show; pbsdsh -- /srv/show'
  16384 unlimited
  16384 unlimited
  $ anna timeout 60 python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' qsub -I -- /srv/show </dev/null | grep -o '16384 unlimited'
  16384 unlimited
  $ read files stack < <(torque /srv/show); [ $files = 32768 ] || [ $files = $(ulimit -Hn) ]; echo $? $stack
  0 12288

A request sets what its dialect sets: here the resident memory, the data, the address space, the CPU time and the file size.

  $ for request in pmem=256mb mem=200mb pvmem=1gb vmem=2gb vmem=2gb,pvmem=1gb cput=100 cput=100,pcput=50 file=1mb; do job -l $request "$(soft m d v t f)"; done
  262144 unlimited unlimited unlimited unlimited
  204800 unlimited unlimited unlimited unlimited
  unlimited unlimited 1048576 unlimited unlimited
  unlimited unlimited 2097152 unlimited unlimited
  unlimited unlimited 1048576 unlimited unlimited
  unlimited unlimited unlimited 100 unlimited
  unlimited unlimited unlimited 50 unlimited
  unlimited unlimited unlimited unlimited 1024
  $ for request in pmem=256mb vmem=2gb vmem=1gb,pvmem=2gb pmem=256mb,pvmem=100mb cput=100 pcput=50; do torque -l $request "$(soft m d v t)"; done
  262144 262144 unlimited unlimited
  unlimited unlimited 2097152 unlimited
  unlimited unlimited 1048576 unlimited
  262144 262144 274432 unlimited
  unlimited unlimited unlimited unlimited
  unlimited unlimited unlimited 50

A chunk's `vmem` binds each process, and their sum.

  $ HOLD='python3 -c "import mmap, time; held = mmap.mmap(-1, 200 << 20); time.sleep(50)"'
  $ job -l select=1:vmem=300mb "ulimit -v; $HOLD & $HOLD" 2>&1 | grep -oE '^307200|killed: vmem .*' | sort
  307200
  killed: vmem *kb exceeded limit 307200kb (glob)

A single process that reaches `cput` still gets SIGTERM first, and the job says which limit it passed.

  $ job -l cput=1,pcput=1 'trap "echo saved; exit" TERM; while :; do :; done' 2>&1 | grep -oE '^saved|killed: cput .* limit 1' | sort
  killed: cput * exceeded limit 1 (glob)
  saved

So does one that sets a fatal handler for SIGXCPU, as Fortran programs do.

  $ job -l cput=1 'exec perl -e '\''$SIG{XCPU} = sub { exit 9 }; $SIG{TERM} = sub { print "saved\n"; exit }; 1 while 1'\' 2>&1 | grep '^saved'
  saved

At a lower `pcput` it gets SIGXCPU, and has the kill delay.

  $ job -l pcput=1 'trap "echo saved; ulimit -Ht; exit" XCPU; while :; do :; done'
  saved
  11

`$job_limit` names others. One that cannot be read takes the node offline.

  $ configure '$job_limit nofile 2048:4096' '$job_limit stack 64mb' '$job_limit core 1MB:unlimited' '$job_limit nproc 5000'
  $ job "$(soft n s c u); ulimit -Hn; ulimit -Hs" | xargs
  2048 65536 1024 5000 4096 65536
  $ configure '$job_limit stack 8192'; eventually says 'job_limit stack 8192. cannot take effect: .* a size with its unit' node_attr box comment
  $ configure; eventually says '^free$' node_attr box state

Higher limits of the agent's pass on.

  $ pawl down >/dev/null; start 18000 32768; job /srv/show; torque "$(soft s)"
  18000 unlimited
  32768
  $ pawl down >/dev/null
