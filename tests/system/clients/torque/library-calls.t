The calls that only libtorque has.

  $ . "$CLIENTS/lib.sh"
  $ cc -Wall -Werror -o calls only_torque.c -I"$CLIENTS/include/torque" -L"$CLIENTS/lib" -Wl,-rpath,"$CLIENTS/lib" -ltorque
  $ echo "touch $PWD/begun; exec sleep 300" >endless.sh; qmgr -c 'set node n2 properties = big'
  $ u1 ./calls
  nodes: 2 0 0 0
  nodes=big: 1 0 0 0
  nodes=2:ppn=2: 2 0 0 0
  0 of 2 in use; yes never ?
  nodes: 1 1 0 0
  nodes=big: 0 1 0 0
  nodes=2:ppn=2: 0 0 0 0
  1 of 2 in use; no never ?
  renamed ended with 265
  $ pbsnodes -o n1; u1 ./calls count
  nodes: 1 0 0 1
  nodes=big: 1 0 0 0
  nodes=2:ppn=2: 0 0 0 0
  1 of 2 in use; no never ?
