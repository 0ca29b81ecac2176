Maui's commands, with a running job, a wide one that waits for it, one that would delay that, and a held one.

  $ . "$CONFORMANCE/lib.sh"
  $ dates() { sed -E 's/[A-Z][a-z]{2} [A-Z][a-z]{2} [ 0-9]{2} [0-9:]{8}( 20[0-9]{2})?/Www Mmm dd hh:mm:ss/g; s/(00:5[0-9]|1:5[0-9]|2:5[0-9]|-00:0[0-9]):[0-9]{2}/~/g'; }
  $ for request in nodes=1:ppn=4,walltime=59:00 nodes=2:ppn=4,walltime=1:00:00 nodes=1:ppn=2,walltime=26:00:00; do echo sleep 1000 | u1 qsub -l $request; done
  1.head
  2.head
  3.head
  $ echo true | u2 qsub -h; eventually sh -c 'showq | grep Running'; showq | dates
  4.head
  ACTIVE JOBS--------------------
  JOBNAME            USERNAME      STATE  PROC   REMAINING            STARTTIME
  
  1                  pbsuser1    Running     4    ~  Www Mmm dd hh:mm:ss
  
       1 Active Job        4 of    8 Processors Active (50.00%)
                           1 of    2 Nodes Active      (50.00%)
  
  IDLE JOBS----------------------
  JOBNAME            USERNAME      STATE  PROC     WCLIMIT            QUEUETIME
  
  2                  pbsuser1       Idle     8     1:00:00  Www Mmm dd hh:mm:ss
  3                  pbsuser1       Idle     2  1:02:00:00  Www Mmm dd hh:mm:ss
  
  2 Idle Jobs
  
  BLOCKED JOBS----------------
  JOBNAME            USERNAME      STATE  PROC     WCLIMIT            QUEUETIME
  
  4                  pbsuser2       Hold     1 99:23:59:59  Www Mmm dd hh:mm:ss
  
  Total Jobs: 4   Active Jobs: 1   Idle Jobs: 2   Blocked Jobs: 1
  $ showq -i | awk '/pbsuser/ { print $1 }'; showq -r | awk '/pbsuser/ { print $1, $9 }'; showq -u pbsuser2 | tail -n 1
  2*
  3
  1 n1
  Total Jobs: 1   Active Jobs: 0   Idle Jobs: 0   Blocked Jobs: 1
  $ showstart 2 | dates
  job 2 requires 8 procs for 1:00:00
  Earliest start in         ~ on Www Mmm dd hh:mm:ss
  Earliest completion in     ~ on Www Mmm dd hh:mm:ss
  Best Partition: DEFAULT
  
  $ u1 showbf | dates | tail -n 2; u1 showbf -d 2:00:00 | tail -n 2
    4 procs available for      ~
  
  no procs available
  

The other tables have Maui's columns.

  $ showq -r | sed -n '1p; $p'; showq -i | head -n 1; showq -b
             JobName  S Par  Effic  XFactor  Q      User    Group    MHost Procs   Remaining            StartTime
    1 Job        4 of     8 Processors Active (50.00%)
             JobName    Priority  XFactor  Q      User    Group  Procs     WCLimit     Class      SystemQueueTime
             JobName      User               Reason
  
                   4  pbsuser2 'Hold'
  $ diagnose -j | grep -E '^(Name|2|Total) ' | sed -E 's/00:0[0-9]:[0-9]{2}/00:00:00/'
  Name                  State Par Proc QOS     WCLimit R  Min     User    Group  Account  QueuedTime  Network  Opsys   Arch    Mem   Disk  Procs       Class Features
  2                      Idle ALL    8 DEF     1:00:00 1    8 pbsuser1 pbsuser1        -    00:00:00   [NONE] [NONE] [NONE]    >=0    >=0    NC0   [batch:1] [NONE]
  Total Jobs: 4  Active Jobs: 1
  $ diagnose -n | awk '/^(n.|-+) / { print $1, $2, $3, $13 }' | xargs; checknode n1 | grep ^Classes
  n1 Busy 0:4 [batch_0:4] n2 Idle 4:4 [batch_4:4] ----- --- 4:8
  Classes:    [batch 0:4]
  $ showres -n | tail -n +3 | cut -c 1-66
              NodeName       Type      ReservationID   JobState Task
  
                    n1        Job                  1    Running    4
  1 nodes reserved
  $ checkjob -v 2 | sed -n '/^Req/,/^PartitionMask/p' | grep -v -e '^$' -e ^IWD
  Req[0]  TaskCount: 8  Partition: ALL
  Network: [NONE]  Memory >= 0  Disk >= 0  Swap >= 0
  Opsys: [NONE]  Arch: [NONE]  Features: [NONE]
  Dedicated Resources Per Task: PROCS: 1
  TasksPerNode: 4  NodeCount: 2
  Bypass: 0  StartCount: 0
  PartitionMask: [ALL]
  $ showstats -u | tail -n +2 | awk '{ print $1, $2, $3, NF }'
  user Jobs Procs 16
  pbsuser1 1 4 16
  pbsuser2 0 0 16

Every command gives the same reason.

  $ u1 pawl why 3 | dates
  Job 3.head (STDIN) of pbsuser1 in queue batch is waiting.
  Not Running: Job would conflict with reservation or top job
  No nodes have room now: it would run into a reservation, or delay a job ahead of it.
  It asks for 1:ncpus=2:mpiprocs=2. The nodes:
        1  kept for a reservation or a job ahead
        1  less than ncpus=2 free
  It is number 2 of 2 in the queue order. Its priority:
    queue priority  0
    waited          00:00:* (glob)
  Estimated start: Www Mmm dd hh:mm:ss, in 0~.
  With walltime=~ it would start now.
  $ job_attr 3 comment; checkjob 3 | grep 'cannot run'; pawl why 3 --json | jq -r .reason
  Not Running: Job would conflict with reservation or top job
  job cannot run in partition DEFAULT (Not Running: Job would conflict with reservation or top job)
  Not Running: Job would conflict with reservation or top job
  $ qstat -T 2 | tail -n 1; qstat -f -F json 2 | jq -r '.Jobs[].estimated.start_time' | dates
  2.head .* Q \d\d:\d\d (re)
  Www Mmm dd hh:mm:ss
  $ echo true | u1 pawl check -l nodes=2:ppn=4,walltime=60 | tail -n 1 | dates
  Queue batch would take the job, but it would not start now (estimated start: Www Mmm dd hh:mm:ss). Not Running: * (glob)
  $ diagnose -q | tail -n 1; mdiag -p | grep -c waited; mdiag -n | tail -n 1; checknode n1 | grep -E '^(State|Ded|JobL)' | cut -c1-30
  job 4                    is blocked: It is held; qrls releases it.
  2
  Total Nodes: 2  (Active: 1  Idle: 1  Down: 0)
  State:      Busy  (in current 
  Dedicated  Resources: PROCS: 4
  JobList:  1
  $ showstart 4; checkjob 99
  ERROR:    'showstart' failed
  ERROR:    cannot determine start time for job 4: It is held; qrls releases it.
  ERROR:    'checkjob' failed
  ERROR:  cannot locate job '99'
  [1]

Operators move jobs along; users cannot.

  $ u1 setspri 5 3 2>&1 | tail -n 1; setspri 5 3; wait_state 3 R
  ERROR:    only an operator or a manager may set system_priority
  job system priority adjusted
  $ sethold 2; showq -b | awk '$1 == 2 { print $3 }'; releasehold -a 2; u1 canceljob 1 2 3
  job holds adjusted
  'BatchHold'
  job holds adjusted
  job '1' cancelled
  job '2' cancelled
  job '3' cancelled
  $ qstop batch; u2 releasehold 4; runjob -n n2 4; wait_done 4; qstart batch; pawl why 4 | tail -n 1 | dates; wait_done 1; wait_done 3
  job holds adjusted
  job '4' started
  It ended on Www Mmm dd hh:mm:ss. Its script exited with status 0.
  $ showstats | grep Successful | fields; showstats -u | awk '/pbsuser/ { print $1, $5 }' | sort; pbsfs | awk '{ print $1 }' | xargs
  Successful/Completed Jobs: 1/3 (33.333%)
  pbsuser1 2
  pbsuser2 1
  Fairshare TREEROOT pbsuser1 pbsuser2
  $ pbsfs -s pbsuser2 100000; pbsfs -c pbsuser1 pbsuser2; u1 pbsfs -d
  pbsuser1
  pbsfs: Unauthorized Request 
  [159]

A reservation admits those on its lists, from any queue.

  $ setres -d 1:00:00 -n class -u pbsuser2 'n[12]'
  reservation created
  
  reservation 'class.0' created on 2 nodes (2 tasks)
  n1:1
  n2:1
  $ out=$(echo true | u1 qsub); u2 pawl run -- echo admitted; u2 pawl run -W x=FLAGS:ADVRES:class.0 -- printenv PBS_QUEUE; job_attr $out job_state
  admitted
  M5
  Q
  $ showres | dates | grep class | fields; releaseres class.0; wait_done $out
  class.0 User - * 1:00:00 2/8 Www Mmm dd hh:mm:ss (glob)
  released User reservation 'class.0'

Extensions and classes of service are honoured, or refused by name.

  $ qmgr -c 'create qos debug Priority=10, resources_max.walltime=600'; qmgr -c 'set node n2 partition=fat'; qmgr -c 'print server' | grep 'qos debug'
  # Create and define qos debug
  create qos debug
  set qos debug Priority = 10
  set qos debug resources_max.walltime = 00:10:00
  $ u1 pawl run -l walltime=60 -W 'x=QOS:debug;PARTITION:fat' -- printenv PAWL_NODE; u1 pawl run -W x=HOSTLIST:n2 -- printenv PAWL_NODE
  n2
  n2
  $ for option in -lqos=debug -lqos=debgu -Wx=SIGNAL:10; do echo true | u1 pawl check $option | grep error; done
  error: QoS debug needs a walltime of at most 00:10:00
  error: there is no QoS named "debgu"; did you mean debug?
  error: *signal is not supported: this Moab extension is not honoured (glob)

The history and the accounting log can be replayed under other settings.

  $ pawl simulate --history --set 'set server max_running = 1' --add-nodes 2:ncpus=4 --json | jq -c '[.before.jobs, .after.jobs, (.by_user | keys), .not_run.after]'
  [8,8,["pbsuser1","pbsuser2"],{}]
  $ eventually sh -c '[ $(cat $PBS_HOME/server_priv/accounting/* | grep -c ";E;") = 8 ]'
  $ pawl simulate --accounting $PBS_HOME/server_priv/accounting/* --nodes 1:ncpus=2 --add-nodes 1:ncpus=4 --policy learned | grep -E '^(all|not run)' | fields | cut -d' ' -f1-4
  all 6 7 * (glob)
  not run before: 1:
  not run before: 1:
  not run after: 1:
  $ pawl simulate --history --set 'set sched job_sort_formula = "1 +"'
  pawl: * is refused: job_sort_formula cannot be "1 +": expected a number or a name at its end (glob)
  [1]
