A subjob that has ended while its array goes on is refused for its state, or as a subjob, and not as a finished job.

  $ . "$CONFORMANCE/lib.sh"
  $ A=$(held -J 1-3); u1 qdel $(subjob $A 1)
  $ for command in qhold qrls 'qalter -N x' 'qmove workq' qsig 'qmsg hello'; do masked $A -- $command $(subjob $A 1); echo $?; done
  qhold: Invalid request J1[1].head
  156
  qrls: Invalid request J1[1].head
  156
  qalter: Invalid request J1[1].head
  156
  qmove: Invalid request J1[1].head
  156
  qsig: Request invalid for state of job J1[1].head
  168
  qmsg: not supported for Array Jobs J1[1].head
  181
  $ masked $A -- qsig $(subjob $A 9)
  qsig: Unknown Job Id J1[9].head
  [153]

The caller's rank is judged before an array's state.

  $ for command in qrerun 'qsig -s suspend'; do masked $A -- u1 $command $A; done
  qrerun: Unauthorized Request  J1[].head
  qsig: Unauthorized Request  J1[].head
  [159]

qorder tells a subjob and a finished job from one in the wrong state.

  $ B=$(held); C=$(held); u1 qdel $C
  $ masked $A $B -- u1 qorder $(subjob $A 2) $B
  qorder: Invalid request J1[2].head or J2.head
  [156]
  $ u1 qorder $B $C
  qorder: Job has finished
  [35]
