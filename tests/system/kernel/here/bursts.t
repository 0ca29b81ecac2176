In a burst of brief jobs, one takes over the folder of the last. Nothing passes from one to the next.

  $ . "$WORK/lib.sh"; mkdir -m 1777 $WORK/disk; mount --bind $WORK/disk /var/tmp; pawl up --detach --node box:ncpus=1 >/dev/null
  $ burst() { qmgr -c 'set server scheduling = false'; last=$("$@" | tail -n 1); qmgr -c 'set server scheduling = true'; wait_state "$last" F; }
  $ small() { submit -S /bin/sh -o /dev/null -l mem=100mb "$@"; }

Every third job spoils something. Each finds its own folder as new, its own script, and cgroups of its own name.

  $ script $WORK/bin/probe-attributes <<'END'
  > python3 -c 'import os, sys; [print(name, os.listxattr(name)) for name in sys.argv[1:] if os.listxattr(name)]' "$@"
  > END
  $ mark() { echo "python3 -c 'import os; os.setxattr(\"$1\", \"user.mark\", b\"1\")'"; }
  $ cat >look <<'END'
  > cd $TMPDIR/..; n=${PBS_JOBID%%.*}
  > { stat -c '%n %a %h %F' . * | sed "s/^$PBS_JOBID/ID/"; cat nodes slots; ls -A tmp; readlink pawl-rsh; } >/srv/seen.$n
  > grep -v -e job.$n.1 -e '^[0-9]*:[^:]*:/$' /proc/self/cgroup | grep pawl\\. >>/srv/seen.$n
  > probe-attributes . * >>/srv/seen.$n
  > lsattr -d . tmp script | cut -d " " -f 1 | tr -cd dA >>/srv/seen.$n
  > stat -c "%i %w" . >/srv/folder.$n
  > END
  $ spoilers=('echo evil >nodes' 'echo bad >nodes' 'touch tmp/x' 'touch extra' 'chmod 755 .' 'chmod 777 tmp' 'chmod 644 slots'
  > 'ln -sf /etc/passwd slots' 'rm gpus; mkfifo gpus' 'rm gpus; mkdir gpus' 'rm pawl-rsh' 'ln -sf /bin/sh pawl-rsh'
  > 'ln nodes /var/tmp/link' 'rmdir tmp; ln -s /srv tmp' 'rm script' "$(mark tmp)" "$(mark .)" "$(mark script)"
  > 'chattr +d tmp' 'chattr +A script')
  $ spoil() { for spoiler in "${spoilers[@]}"; do for line in : "$spoiler" :; do small ". /srv/look; $line; echo \$n >>/srv/ran"; done; done; }
  $ burst spoil; wc -l <ran; sort -u ran | wc -l; md5sum seen.* | cut -d ' ' -f 1 | sort -u | wc -l; cat seen.1
  60
  60
  1
  . 700 3 directory
  ID 600 2 regular file
  addresses 600 1 regular file
  gpus 600 1 regular empty file
  machines 600 1 regular file
  nodes 600 2 regular file
  pawl-rsh 777 1 symbolic link
  script 700 1 regular file
  slots 600 1 regular file
  start 600 1 regular empty file
  tmp 700 2 directory
  box
  box slots=1
  /var/spool/pawl/bin/pawl
  $ rm /var/tmp/link; ls look
  look

Some did share a folder. Each has its session on record.

  $ [ $(sort -u folder.* | wc -l) -lt 60 ]
  $ qstat -xf | grep -c session_id; cat $MOM/../mom_logs/* | grep -c 'Started, pid'
  60
  60

A job gets its own limit, and is charged with nothing that an earlier one used or left in memory.

  $ mix() { for _ in 1 2 3; do small :; done; small -l mem=20mb 'exec probe hold 40'; for _ in 1 2 3; do small -l mem=20mb :; done
  > small 'exec probe hold 40'; for _ in 1 2 3; do small :; done; small 'for n in 1 2 3; do head -c 20M /dev/zero >/srv/big$n; done'; small :; }
  $ burst mix; for job in {61..73}; do job_attr $job Exit_status; done | xargs
  0 0 0 -27 0 0 0 0 0 0 0 0 0
  $ for job in 65 69 73; do [ $(job_attr $job resources_used.mem | tr -d kb) -lt 30000 ] || echo "$job is charged too much"; done

A long job that follows a brief one is seen to run, and can be signalled. Nothing is left after a burst.

  $ qmgr -c 'set server scheduling = false'; for _ in 1 2 3; do small : >/dev/null; done; long=$(small "$PAUSE")
  $ qmgr -c 'set server scheduling = true'; eventually says '^[0-9]+$' job_attr $long session_id
  $ qsig -s KILL $long; wait_state $long F; job_attr $long Exit_status
  265
  $ own=$(job 'grep -o "pawl\.[0-9a-f]*" /proc/self/cgroup | head -1'); burst small -J 1-20 :
  $ eventually not says . find /var/tmp /sys/fs/cgroup/ -path '/var/tmp/*' -o -type d -path "*/$own/*" ! -name no-mem

The next agent finds a job that followed a burst. It drops a record that holds another job than its name says.

  $ qmgr -c 'set server scheduling = false'; small -J 1-20 : >/dev/null; long=$(small "$PAUSE; exit 7")
  $ qmgr -c 'set server scheduling = true'; wait_up $long; xargs kill -KILL <$MOM/mom.lock
  $ cp $MOM/jobs/$long-1.run $MOM/jobs/999-1.run; pawl up --detach >/dev/null
  $ release $long; wait_state $long F; job_attr $long Exit_status; job_attr $long run_count
  7
  1
  $ eventually not says . find $MOM/jobs -mindepth 1
  $ pawl down >/dev/null

On a node that pins, each job of a burst has the CPUs that it was given, whichever the last one had.

  $ rm -r /var/spool/pawl; pawl up --detach >/dev/null; all=$(nproc)
  $ widths() { for n in 1 1 1 $all $all $all 1 1 $all 1 1 1; do small -l ncpus=$n "echo \$((\$(env -u OMP_NUM_THREADS nproc) - $n)) >>/srv/surplus"; done; }
  $ burst widths; eventually not says . qstat; xargs <surplus
  0 0 0 0 0 0 0 0 0 0 0 0
  $ pawl down >/dev/null
