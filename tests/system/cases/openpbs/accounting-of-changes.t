A job's Q record names its dependencies and its reservation, and an a record has each value as the job now holds it.

  $ . "$CONFORMANCE/lib.sh"
  $ record() { grep -h ";$1;$2;" $PBS_HOME/server_priv/accounting/* | cut -d';' -f4; }
  $ over() { u1 qdel $1; eventually grep -qs ";D;$1;" -r $PBS_HOME/server_priv/accounting; }
  $ A=$(held); B=$(held); C=$(held -W depend=afterok:$A:$B,afterany:$A); over $C
  $ record Q $C | grep -o 'depend=[^ ]*' | mask $A $B
  depend=afterok:J1.head:J2.head,afterany:J1.head
  $ R=$(u1 pbs_rsub -R $(date -d '+1 hour' +%Y%m%d%H%M) -D 600 | cut -d' ' -f1); J=$(held -q ${R%.head}); over $J
  $ record Q $J | grep -c " resvID=$R "
  1
  $ u1 qalter -l walltime=3600,software=x $A; qmgr -c 'set server resources_default.walltime = 30:00'
  $ u1 qalter -l walltime= $A; u1 qalter -l software= $A; u1 qalter -W run_count=7 $A; over $A; record a $A
  Resource_List.walltime=01:00:00 Resource_List.software=x
  Resource_List.walltime=00:30:00
  Resource_List.software=UNSET
  run_count=7

What a runjob hook changes is recorded too.

  $ printf 'import pbs\npbs.event().job.project = "abc"\n' >hook.py
  $ qmgr -c 'create hook h event=runjob'; qmgr -c 'import hook h application/x-python default hook.py'
  $ J=$(sleeper); wait_up $J; over $J; record a $J
  project=abc
