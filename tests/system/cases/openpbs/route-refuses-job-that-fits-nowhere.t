A job that no destination of its routing queue can ever take is refused, and the message names the limits.

  $ . "$CONFORMANCE/lib.sh"
  $ new_queue short resources_max.walltime=1:00:00; new_queue narrow resources_max.ncpus=1
  $ qmgr -c 'create queue door queue_type=route,route_destinations="short,narrow",enabled=true,started=true'
  $ echo true | u1 qsub -q door -l walltime=2:00:00 -l select=1:ncpus=2
  qsub: Job rejected by all possible destinations
    no destination of queue door takes the job: the job has walltime=02:00:00, and resources_max.walltime is 01:00:00 in queue short; the job has ncpus=2, and resources_max.ncpus is 1 in queue narrow
  [191]
  $ qselect -x

A job that fits a destination which is closed for now waits for it.

  $ qdisable narrow; J=$(echo true | u1 qsub -q door -l walltime=2:00:00); attrs $J queue
  queue = door
  $ qenable narrow; wait_done $J; attrs $J queue Exit_status
  queue = narrow
  Exit_status = 0
