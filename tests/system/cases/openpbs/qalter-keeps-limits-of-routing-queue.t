A job routed into a from_route_only queue cannot be altered past the limits of the queue that routed it.

  $ . "$CONFORMANCE/lib.sh"
  $ new_queue inner from_route_only=true started=false
  $ qmgr -c 'create queue door queue_type=route,route_destinations=inner,enabled=true,started=true'
  $ qmgr -c 'set queue door resources_max.walltime=1:00:00,resources_max.ncpus=2'
  $ J=$(echo true | u1 qsub -q door -l walltime=10:00); wait_attr $J queue inner
  $ masked $J -- u1 qalter -l walltime=2:00:00 $J
  qalter: Job violates queue and/or server resource limits J1.head
  [188]
  $ masked $J -- u1 qalter -l select=1:ncpus=3 $J
  qalter: Job violates queue and/or server resource limits J1.head
  [188]
  $ u1 qalter -l walltime=1:00:00 $J; attrs $J Resource_List.walltime Resource_List.ncpus
  Resource_List.walltime = 01:00:00
  Resource_List.ncpus = 1
