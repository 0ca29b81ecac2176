Unsetting max_array_size returns it to 10,000; it does not remove the cap.

  $ . "$CONFORMANCE/lib.sh"
  $ qmgr -c 'set server max_array_size = 20000'; held -J 1-10001 >/dev/null
  $ qmgr -c 'unset server max_array_size'; qmgr -c 'print server' | grep max_array_size
  set server max_array_size = 10000
  $ held -J 1-10000 >/dev/null
  $ first_line held -J 1-10001
  qsub: Array job exceeds server or queue size limit
  [3]
