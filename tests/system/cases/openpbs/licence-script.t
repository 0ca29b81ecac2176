A script that `pawl import` has taken from `sched_config` says how many licences are free.

  $ . "$CONFORMANCE/lib.sh"
  $ count=$PBS_HOME/server_priv/count; free=$PBS_HOME/server_priv/free
  $ echo 'cat "$1"' >$count; chmod 755 $count; echo 1 >$free
  $ qmgr -c 'create resource seats type=long'
  $ echo "server_dyn_res: \"seats !$count $free\"" >sched_config; pawl import --yes sched_config >/dev/null 2>&1
  $ says() { pawl why $1 | grep -q "$2"; }
  $ A=$(sleeper -l seats=2); eventually says $A 'finds enough'; job_attr $A comment
  Can Never Run: Insufficient amount of server resource: seats (R: 2 A: 1 T: 1)
  $ echo 2 >$free; wait_state $A R

One that others could change is not run.

  $ chmod 757 $count; B=$(sleeper -l seats=1); eventually says $B 'other accounts may write to'
  $ pawl doctor | grep -c '^FAULT server_dyn_res .*other accounts may write to'
  1

One that hangs is killed with what it has started, and other jobs start meanwhile.

  $ qmgr -c 'set sched server_dyn_res_alarm = 3'
  $ echo 'sleep 600 & echo $! >>"$1.pids"; wait' >$count; chmod 755 $count
  $ C=$(sleeper -l seats=1); D=$(sleeper); wait_state $D R
  $ eventually says $C 'printed no line within the 3 s'; states $B $C
  Q Q
  $ is_gone() { ! grep -qs '^State:.[^Z]' /proc/$1/status; }; eventually is_gone $(head -1 $free.pids)

Without a script, nothing limits the resource.

  $ qmgr -c 'unset sched server_dyn_res.seats'; qmgr -c 'unset sched server_dyn_res_alarm'; wait_state $B R
