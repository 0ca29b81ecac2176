A job that is held goes on later from where it stopped, through CRIU.

  $ . "$WORK/lib.sh"; pawl up --detach >/dev/null
  $ COUNT='echo began; echo kept >$TMPDIR/note; for ((n = 1; n < 1000; n++)); do echo $n; [ ! -e /srv/go.${PBS_JOBID%%.*} ] || break; sleep 0.3; done; cat $TMPDIR/note; exit 7'
  $ job=$(submit -c enabled -r n -l mem=200mb "$COUNT"); eventually grep -q 2 $job.box.OU
  $ anna qchkpt $job; job_attr $job job_state
  R
  $ for turn in 1 2; do
  >   anna qhold $job; wait_state $job H; ps -u anna -o args=; last=$(tail -n 1 $job.box.OU)
  >   anna qrls $job; eventually grep -qx $((last + 2)) $job.box.OU
  > done
  $ grep -c job.$job.3 /proc/$(ps -u anna -o pid= | head -n 1 | xargs)/cgroup
  1

It outlives a restart of the whole cluster too.

  $ pawl down; pawl up --detach >/dev/null; release $job; wait_state $job F; job_attr $job Exit_status
  7
  $ grep -v '[0-9]' $job.box.OU; grep '[0-9]' $job.box.OU | awk '$1 != NR'; ls $MOM/checkpoint /var/tmp | grep -v :
  began
  kept
  

A job whose image cannot be put in place goes on.

  $ job=$(submit -c enabled "$PAUSE"); wait_up $job; mkdir -p $MOM/checkpoint; touch $MOM/checkpoint/$job
  $ anna qhold $job 2>&1 | grep -c 'the job goes on'; rm -r $MOM/checkpoint/$job*
  1
  $ release $job; wait_state $job F; job_attr $job Exit_status
  0

What cannot be saved goes on, and the user is told why.

  $ job=$(submit -c enabled "(setsid sleep 1000 &); $PAUSE"); wait_up $job
  $ anna qhold $job
  qhold: No support for requested service: the checkpoint failed, and the job goes on: it has tasks or daemons that are not descendants of its script 3.box
  [181]
  $ release $job; wait_state $job F; job_attr $job Exit_status
  0

CRIU reopens files as root, so a path that has since become a link to another's file stops the resumption.

  $ echo secret >/root/canary; chmod 600 /root/canary
  $ job=$(submit -c enabled "exec 5>>/home/anna/log; $PAUSE; echo through >&5"); wait_up $job
  $ anna qhold $job; wait_state $job H; chmod 600 /home/anna/log; anna ln -sf /root/canary /home/anna/log; release $job
  $ anna qrls $job; eventually says cannot job_attr $job comment; job_attr $job job_state; cat /root/canary
  H
  secret
  $ qdel $job; eventually not says . ls $MOM/checkpoint
