The calls that only libpbs has.

  $ . "$CLIENTS/lib.sh"
  $ cc -Wall -Werror -o calls only_openpbs.c -I"$CLIENTS/include" -L"$CLIENTS/lib" -Wl,-rpath,"$CLIENTS/lib" -lpbs
  $ echo 'sleep 300' >endless.sh
  $ qmgr -c 'set server managers += pbsuser1@*, scheduling = false'; qmgr -c 'create hook idle event=movejob'
  $ u1 ./calls
  refused: Resource_List walltime soon 15014
  renamed
  runs on n2/0
  not deleted: nonsense 15001
  not deleted: 999 15001
  R3.head UNCONFIRMED
  R3.head ALTER REQUESTED
  lasts 1200
  S4.head CONFIRMED
  occurs 3 times
  M5.head CONFIRMED
  holds (n2:
  R6.head DENIED
  $ ./calls hooks
  2 hooks; idle is for movejob
  $ u1 env PBS_HOME="$PWD/nowhere" ./calls
  no cluster
