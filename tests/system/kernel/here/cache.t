File cache never kills a job, and is not counted as its memory.

  $ . "$WORK/lib.sh"; pawl up --detach >/dev/null; mkdir -m 777 "$WORK/cached"
  $ job=$(submit -l mem=64mb "dd if=/dev/zero of=$WORK/cached/big bs=1M count=300 status=none; cat $WORK/cached/big >/dev/null")
  $ wait_state $job F; job_attr $job Exit_status; [ $(job_attr $job resources_used.mem | tr -d kb) -lt 32768 ]
  0
  $ pawl down
