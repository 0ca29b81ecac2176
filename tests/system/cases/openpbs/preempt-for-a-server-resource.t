An express job that lacks a resource of the server, such as a licence, preempts a job that holds it.

  $ . "$CONFORMANCE/lib.sh"
  $ schedule_on seats; qmgr -c 'create resource seats type=long,flag=q'; qmgr -c 'set server resources_available.seats = 1'
  $ qmgr -c 'set sched preempt_order = R'; new_queue fast Priority=200
  $ A=$(sleeper -l seats=1); wait_up $A; B=$(sleeper -q fast -l seats=1); wait_state $B R; states $A $B
  Q R
