C programs that are linked to libpbs, and to libtorque.

  $ . "$CLIENTS/lib.sh"
  $ flags=(-I"$CLIENTS/$(pick include include/torque)" -L"$CLIENTS/lib" -Wl,-rpath,"$CLIENTS/lib" -l$(pick pbs torque))
  $ for name in batch tasks; do cc -Wall -Werror -o $name $name.c "${flags[@]}"; done
  $ echo 'exit 3' >failing.sh; echo 'sleep 300' >endless.sh; u1 ./batch | sed "s/$(pick 15018 15020)/QUEUE/; s/$(pick 15014 15016)/VALUE/"; outcomes
  default: head
  servers: head
  nodes: n1 n2
  1.head H 00:05:00
  held: 1.head
  second ended with 3
  unknown job: 15001
  unknown queue: QUEUE
  bad value: VALUE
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
  Linux n2, cut to Linux n, with nodect=2
  ended with 265
