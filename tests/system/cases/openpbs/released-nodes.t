A job that releases a node loses its processes there, and its script goes on with a shorter node file.

  $ . "$CONFORMANCE/lib.sh"
  $ cat >job.sh <<'EOF'
  > cd "$PBS_O_WORKDIR"
  > pbsdsh -n 1 -- /bin/sh -c "echo \$\$ >$PWD/task; exec sleep 300" &
  > until [ -s task ]; do sleep 0.1; done
  > cp "$PBS_HOME/aux/$PBS_JOBID" aux.before
  > pbs_release_nodes -k 0
  > cp "$PBS_HOME/aux/$PBS_JOBID" aux.after
  > cp "$PBS_NODEFILE" nodes
  > if [ -e "/proc/$(cat task)" ]; then echo alive; else echo gone; fi >fate
  > EOF
  $ J=$(u1 qsub -j oe -o log -l select=2:ncpus=4:mem=1gb job.sh); wait_done $J; cat nodes fate
  n1
  gone

The copy for the site's scripts follows, and goes with the job.

  $ xargs <aux.before; xargs <aux.after; test ! -e $PBS_HOME/aux/$J
  n1 n2
  n1

The accounting log has a record for each phase, and one for the whole job as it was submitted.

  $ eventually grep -q ";E;$J;" $PBS_HOME/server_priv/accounting/*
  $ grep -h ";[SuceE];$J;" $PBS_HOME/server_priv/accounting/* | sed -E 's/^[^;]*;(.);.* (exec_host=[^ ]*) .* Resource_List\.(select=[^ ]*) .*/\1 \2 \3/'
  S exec_host=n1/0*4+n2/0*4 select=2:ncpus=4:mem=1gb
  u exec_host=n1/0*4+n2/0*4 select=2:ncpus=4:mem=1gb
  c exec_host=n1/0*4 select=1:ncpus=4:mem=1048576kb
  e exec_host=n1/0*4 select=1:ncpus=4:mem=1048576kb
  E exec_host=n1/0*4+n2/0*4 select=2:ncpus=4:mem=1gb

With release_nodes_on_stageout, the other nodes go before the files are copied.

  $ J=$(u1 qsub -j oe -o log -l select=2:ncpus=4 -W release_nodes_on_stageout=true -W stageout=$PWD/result@head:$PWD/copy <<< "echo 42 >$PWD/result")
  $ wait_done $J; cat copy; attrs $J exec_host
  42
  exec_host = n1/0*4

Its options exclude each other.

  $ for options in '-a -k 1' '-k 1 n2' '-j 1 -k place=pack' '-a'; do u1 pbs_release_nodes $options 2>&1 | head -1; done
  pbs_release_nodes: -a and -k options cannot be used together
  pbs_release_nodes: cannot supply node list with -k option
  pbs_release_nodes: only a "select=" string is valid in -k option
  pbs_release_nodes: No jobid given
