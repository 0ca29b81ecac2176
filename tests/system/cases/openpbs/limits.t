Input past a stated limit is refused at once, by name, and makes no job.

  $ . "$CONFORMANCE/lib.sh"
  $ yes '# filler' | u1 qsub
  qsub: jobscript size exceeded the jobscript_max_size
    the size of the script in bytes exceeds the limit of 16777216
  [71]
  $ held -l select=200001:ncpus=1
  qsub: Invalid request: the number of chunks exceeds the limit of 200000
  [156]
  $ held -J 1-4000000000; held -J 1-10001
  qsub: Array job exceeds server or queue size limit
    an array holds at most 1000000 elements
  qsub: Array job exceeds server or queue size limit
  [3]
  $ (ulimit -s unlimited; for n in $(seq 20); do export BIG$n=$(printf '%0120000d' 0); done; held -V)
  qsub: Invalid request: the size of the variables and arguments in bytes exceeds the limit of 2097152
  [156]
  $ (ulimit -s unlimited; u1 qdel $(seq 200001))
  qdel: Invalid request: the number of job ids exceeds the limit of 200000
  [156]
  $ qselect -x

An array of a million is a range: it is held, listed in part and deleted without being unfolded.

  $ qmgr -c 'set server max_array_size = 1000000'; A=$(sleeper -J 1-1000000%2); wait_up $(subjob $A 2)
  $ echo 'echo not blocked' | output_of
  not blocked
  $ u1 qhold $(subjob $A 10-999990); states $(subjob $A 9) $(subjob $A 500000)
  Q H
  $ qstat -t $A | head -n 4 | wc -l; echo ${PIPESTATUS[0]}
  4
  141
  $ u1 qdel $A; wait_done $A; ls -A | grep -c '^.up'
  2
