Each job sees a scratch folder of its own at the site's path, and gets its contents back by node.

  $ . "$WORK/lib.sh"; pawl up --node box:ncpus=4 --node other:ncpus=4 --detach >/dev/null
  $ mkdir /var/spool/scratch; qmgr -c 'set server local_scratch = /var/spool/scratch/$USER'
  $ first=$(submit -v PBS_LOCAL_SCRATCH=1 "echo one >/var/spool/scratch/anna/first; $PAUSE"); wait_up $first
  $ job -v PBS_LOCAL_SCRATCH=1 -l nodes=2 'cd $PBS_LOCAL_SCRATCH_DIR; pwd; ls; ln -s /etc/shadow link; mkfifo pipe
  > pbsdsh -- sh -c "mkdir /var/spool/scratch/anna/out; echo \$PAWL_NODE >/var/spool/scratch/anna/out/.name"'
  /var/spool/scratch/anna
  $ ls /var/spool/scratch/anna; (cd /home/anna; find . -mindepth 3 -printf '%p %u %y\n' | sort; cat 2.box/*/out/.name)
  ./2.box/box/link anna l
  ./2.box/box/out anna d
  ./2.box/box/out/.name anna f
  ./2.box/other/out anna d
  ./2.box/other/out/.name anna f
  box
  other

If the copy fails, nothing is removed.

  $ anna touch /home/anna/$first.box; release $first; wait_state $first F; job_attr $first comment
  * its files are kept on box in /var/tmp/pbs.1.box.*: the local scratch cannot be copied: * (glob)
  $ cat /var/tmp/pbs.1.*/local/first
  one

A job that keeps renaming links to another's tree in its folders harms nothing.

  $ mkdir -p tree/deep; echo intact >tree/deep/file; chmod -R a+rwX tree
  $ job -v PBS_LOCAL_SCRATCH=1 'for d in $TMPDIR $PBS_LOCAL_SCRATCH_DIR; do cd $d; mkdir real; ln -s /srv/tree link
  > (while mv -T real x && mv -T link real && mv -T x link; do :; done &) ; done; cd; sleep 0.3'
  $ cat tree/deep/file; ls /var/tmp | wc -l
  intact
  1

A link in the site's path is not followed.

  $ rmdir /var/spool/scratch/anna; ln -s /etc /var/spool/scratch/anna
  $ refused=$(submit -v PBS_LOCAL_SCRATCH=1 true)
  $ eventually says 'cannot mount the local scratch at /var/spool/scratch/anna, which must have no link in it' job_attr $refused comment
  $ pawl down
