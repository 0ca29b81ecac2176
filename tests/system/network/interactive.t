qsub -I from a submit host with no route to the nodes: window size, Ctrl-C, and the last output.

  $ . "$WORK/lib.sh"; cluster 2
  $ anna at_terminal qsub -I -l nodes=2 <<'END'
  > size 30 100
  > expect job \S+ ready
  > type echo on-$(hostname) $PBS_ENVIRONMENT $(stty size) $(pbsdsh -n 1 hostname)\r
  > expect on-n\d.*(?=\n)
  > type sh -c 'echo arm""ed; exec sleep 999'\r
  > expect armed
  > type \x03
  > type echo still-$((6 * 7))\r
  > expect still-42
  > type seq 200000; exit\r
  > expect \b200000(?=\n)
  > END
  job 1.head ready
  on-n1 PBS_INTERACTIVE 30 100 n2
  armed
  still-42
  200000
  qsub: job 1.head completed [0]
  $ anna at_terminal qsub -I -- sh -c 'trap "stty size; exit" WINCH; echo armed; while sleep .1; do :; done' <<'END'
  > expect armed
  > size 41 77
  > expect 41 77
  > END
  armed
  41 77
  qsub: job 2.head completed [0]
  $ echo 'expect ran-\w+' | anna env PBS_DIALECT=torque at_terminal qsub -I -x 'echo ran-$(hostname)'
  ran-n1
  qsub: job 3.head completed [0]

It does not notice a restart of the server and of every agent on its way.

  $ anna at_terminal qsub -I >session <<'END' &
  > type X=kept; echo be''gun\r
  > expect begun
  > touch /srv/shared/begun
  > await /srv/shared/killed
  > type echo $X-while-away\r
  > expect kept-while-away
  > touch /srv/shared/answered
  > await /srv/shared/restarted
  > type echo $X-after; exit\r
  > expect kept-after
  > END
  $ eventually test -e /srv/shared/begun; kill_server; touch /srv/shared/killed; eventually test -e /srv/shared/answered
  $ for host in head n1 login; do kill_agent $host; done; touch /srv/shared/restarted
  $ for host in head n1 login; do on $host pawl up --detach; done; wait $!; cat session
  begun
  kept-while-away
  kept-after
  qsub: job 4.head completed [0]

-X reaches a real X server, whose cookie stays on the submit host.

  $ anna sh -c 'touch .Xauthority; xauth add :7 . $(mcookie); Xvfb :7 -auth .Xauthority -screen 0 321x123x24 >/dev/null 2>&1 &'
  $ eventually anna env DISPLAY=:7 xdpyinfo; COOKIE=$(anna xauth list | awk '{ print $3 }')
  $ anna env DISPLAY=:7 at_terminal qsub -I -X <<END
  > type xdpyinfo | grep dimensions; echo leaked=\$(xauth list | grep -c $COOKIE); XAUTHORITY=/dev/null xdpyinfo >/dev/null 2>&1; echo stranger=\$?; exit\r
  > expect \d+x\d+ pixels
  > expect leaked=\d
  > expect stranger=\d
  > END
  321x123 pixels
  leaked=0
  stranger=1
  qsub: job 5.head completed [0]

pawl shell opens a shell in one's own job, and nobody else can spawn in it, attach to it or signal it.

  $ J=$(echo "$PAUSE" | anna qsub -l nodes=2); wait_up $J
  $ anna at_terminal pawl shell $J --node n2 <<'END'
  > type echo in-$PBS_JOBID-$(hostname); exit 3\r
  > expect in-\d\S+
  > END
  in-6.head-n2
  * [3] (glob)
  $ on bert@login pawl shell $J -- id </dev/null; on bert@n1 env PBS_JOBID=$J pbs_tmrsh -n n2 id; on bert@n1 pbs_attach -j $J id; on bert@login qsig -s KILL $J
  pawl: job 6 belongs to anna
  pbs_tmrsh: * (glob)
  pbs_attach: no such job of yours runs on this node
  qsig: Unauthorized Request  6.head
  [159]

pbs_attach takes only the caller's processes, and those end with the job.

  $ VICTIM=$(on bert@n2 sh -c 'sleep 998 >/dev/null 2>&1 & echo $!'); on anna@n2 pbs_attach -j $J -p $VICTIM
  pbs_attach: process * is not yours (glob)
  [1]
  $ on anna@n2 setsid pbs_attach -j $J sleep 999 >/dev/null 2>&1 & eventually on n2 pgrep -f '^sleep 999'
  $ release $J; wait_state $J F; eventually not on n2 pgrep -u anna; on n2 pgrep -cu bert
  1
