C programs that are linked to libpbs.

  $ . "$CLIENTS/lib.sh"
  $ for name in batch tasks; do cc -Wall -Werror -I"$CLIENTS/include" -o $name $name.c -L"$CLIENTS/lib" -Wl,-rpath,"$CLIENTS/lib" -lpbs; done
  $ echo 'exit 3' >failing.sh; echo 'sleep 300' >endless.sh; u1 ./batch; outcomes
  default: head
  servers: head
  nodes: n1 n2
  1.head H 00:05:00
  held: 1.head
  second ended with 3
  unknown job: 15001
  unknown queue: 15018
  bad value: 15014
  not a manager: 15007
  threads: 1
  deleted failed
  $ u1 ./tasks
  tm_init: 17005
  $ echo "$PWD/tasks" | u1 pawl run -l nodes=2:ppn=1
  hello from n1
  ended with 3
  hello from n2
  ended with 3
  ended with 265
