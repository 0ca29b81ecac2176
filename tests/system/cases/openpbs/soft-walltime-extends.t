An operator gives a running job a `soft_walltime`. Once it has run longer, `qstat` shows the extension.

  $ . "$CONFORMANCE/lib.sh"
  $ J=$(sleeper -l walltime=600); wait_up $J; qalter -l soft_walltime=300 $J; qstat -f $J | grep -o '[^ ]*soft_walltime.*'
  Resource_List.soft_walltime = 00:05:00
  $ is_extended() { qstat -f $J | grep -q 'estimated.soft_walltime = 00:0'; }
  $ qalter -l soft_walltime=1 $J; eventually is_extended
