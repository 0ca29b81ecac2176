A node takes no more jobs from a user whose files have left its temporary folder close to full. It takes others'.

  $ . "$WORK/lib.sh"; pawl up --detach --node box:ncpus=2 --node other:ncpus=2 >/dev/null
  $ mkdir temporary; mount -t tmpfs -o size=8m,nr_inodes=2000,mode=1777 tmpfs temporary; configure '$tmpdir /srv/temporary'
  $ comment() { eventually says "$1" node_attr box comment; node_attr box comment; }
  $ job 'head -c 7500K /dev/zero >/srv/temporary/left'; comment anna
  it takes no jobs of anna, who has left 8mb in /srv/temporary, which is more than is free
  $ job 'echo $PAWL_NODE'; as bert pawl run <<<'echo $PAWL_NODE'
  other
  box
  $ pawl doctor | grep -c '^FAULT nodes *box: it takes no jobs of anna'
  1
  $ wide=$(submit -l select=2:ncpus=2 true); pawl why $wide | grep -o "1  hold too many of its owner's files"
  1  hold too many of its owner's files

A job that names the node can clear up there.

  $ job -l host=box 'rm /srv/temporary/left'; wait_state $wide F; comment null
  null

Inodes count too, as in many small folders that are kept. The folder of a job that is running does not count.

  $ running=$(submit "head -c 7500K /dev/zero >\$TMPDIR/data; $PAUSE"); wait_up $running
  $ as bert mkdir temporary/pbs.{1000..2849}.box.kept; comment bert
  it takes no jobs of bert, who has left 1850 files in /srv/temporary, which is more than is free
  $ release $running; wait_state $running F; rmdir temporary/*.kept; comment null
  null

A user who has filled a node gets no other.

  $ filler=$(submit 'cat /dev/zero >/srv/temporary/ballast; true'); wait_state $filler F; comment 'ERROR.*has filled'; next=$(submit true)
  ERROR the temporary folder /srv/temporary is full - anna has filled it with 8mb in /srv/temporary, so that user's jobs start on no node
  $ as bert pawl run <<<'echo $PAWL_NODE'; job_attr $next comment
  other
  Not Running: User's files have filled node box
  $ rm temporary/ballast; wait_state $next F; job_attr $next Exit_status; comment null
  0
  null

Nor can checkpoints fill the disk that they are kept on.

  $ mkdir -p $MOM/checkpoint; mount -t tmpfs -o size=1m tmpfs $MOM/checkpoint; script save <<<'cat /dev/zero >$5/image 2>/dev/null; true'
  $ configure '$checkpoint_script /srv/save' '$restart_script /bin/true'
  $ large=$(submit -c enabled "$PAUSE"); wait_up $large; anna qchkpt $large 2>&1 | grep -o 'its image would .* full'; ls $MOM/checkpoint
  its image would leave the node's disk nearly full
  $ pawl down >/dev/null
