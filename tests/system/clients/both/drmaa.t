The drmaa package for Python, on libdrmaa.

  $ . "$CLIENTS/lib.sh"
  $ quietly using small env "DRMAA_LIBRARY_PATH=$CLIENTS/lib/libdrmaa.so.1" python use_drmaa.py
  True 0 ["a, 'b' $c 2", 'read'] True
  3 InvalidJobException
  [('bulk.1', '1\n'), ('bulk.3', '3\n'), ('bulk.5', '5\n')]
  user_on_hold ExitTimeoutException
  True True SIGTERM InvalidJobException
  DeniedByDrmException 1

A C program gets counts as the standard's size_t.

  $ cc -Wall -Werror -o count count_drmaa.c -I"$CLIENTS/include" "$CLIENTS/lib/libdrmaa.so.1" -Wl,-rpath,"$CLIENTS/lib"; u1 ./count
  the count is right
