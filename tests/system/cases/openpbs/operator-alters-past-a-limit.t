An operator may alter a job past its queue's limit, which its owner may not, and tracejob says so.

  $ . "$CONFORMANCE/lib.sh"
  $ qmgr -c 'set queue workq resources_max.walltime = 1:00:00'; qmgr -c 'set server operators = pbsuser2@*'
  $ J=$(held -l walltime=10:00); masked $J -- u1 qalter -l walltime=2:00:00 $J
  qalter: Job violates queue and/or server resource limits J1.head
  [188]
  $ u2 qalter -l walltime=2:00:00 $J; attrs $J Resource_List.walltime
  Resource_List.walltime = 02:00:00
  $ u1 tracejob $J | grep -i -e limit -e modif | cut -c21- | fields
  S Limits overridden by pbsuser2@head: the job has walltime=02:00:00, and resources_max.walltime is 01:00:00 in queue workq
  S Job Modified at request of pbsuser2@head
