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

An array that fills all nodes at once costs another user nothing. Odd elements exit when the disk is full, and even ones
go on. Each loses its large file, and nothing else goes.

  $ mkdir second; mount -t tmpfs -o size=8m,mode=1777 tmpfs second; MOM=${MOM/box/other} configure '$tmpdir /srv/second'
  $ for disk in temporary second; do anna dd if=/dev/zero of=$disk/older bs=1M count=2 status=none; done
  $ fate() { wait_state $1 F; job_attr $1 comment | sed 's/.* and was aborted: //'; }
  $ array=$(submit -J 1-4 -l select=1:ncpus=2 'cd ${TMPDIR%/pbs.*}; n=$PBS_ARRAY_INDEX; echo small >small.$n; touch /srv/began.$n
  > until [ -e /srv/began.1 -a -e /srv/began.2 ]; do sleep 0.1; done; cat /dev/zero >ballast; ((n % 2)) || sleep 1000')
  $ others=$(for n in {1..8}; do as bert qsub -r n -o /dev/null -j oe <<<'head -c 1M /dev/zero >$TMPDIR/data'; done)
  $ for n in 1 2 3 4; do fate "${array%[*}[$n]"; done | sed 's/box\|other/NODE/; s/temporary\|second/DISK/g' | uniq -c
  \s*4 it filled the disk of node NODE with files in /srv/DISK, so these were removed: 1 file of 6mb at /srv/DISK/ballast (re)
  $ for job in $others; do wait_state $job F; job_attr $job Exit_status; job_attr $job run_count; done | sort -u | xargs
  0 1
  $ for node in box other; do eventually says '^free$' node_attr $node state; done; ls temporary second | grep -v '^pbs\|:' | sort | xargs
  older older small.1 small.2 small.3 small.4
  $ cat $MOM/../../*/mom_logs/* | grep -c ';removed 1 file of 6mb at /srv/[a-z]*/ballast$'; rm {temporary,second}/{older,small.*} 2>/dev/null; comment null
  4
  null

The same holds on a sister, for inodes, and for a job's own folder.

  $ fate $(submit -l select=2:ncpus=2 -l place=scatter 'pbs_tmrsh other "cat /dev/zero >/srv/second/ballast"; true')
  it filled the disk of node other with files in /srv/second, so these were removed: 1 file of 8mb at /srv/second/ballast
  $ fate $(submit -l host=box 'cd /srv/temporary; mkdir many; touch many/{1..2000}; true'); rm -r temporary/many
  it filled the inodes of node box with files in /srv/temporary, so these were removed: 2?? files of 0mb at /srv/temporary/many (glob)
  $ fate $(submit -l host=box 'cat /dev/zero >$TMPDIR/ballast; sleep 1000')
  it filled the disk of node box with files in /srv/temporary

A second name, a folder that is named like a job's, and a deep tree hide nothing.

  $ fate $(submit -l host=box 'cd /srv/temporary; deep=pbs.mine/$(printf "d/%.0s" {1..250}); mkdir -p $deep; touch $deep/ballast
  > ln $deep/ballast pbs.mine/again; cat /dev/zero >pbs.mine/again; true'); find temporary/pbs.mine -type f; rm -r temporary/pbs.mine
  it filled the disk of node box with files in /srv/temporary, so these were removed: 1 file of 8mb at /srv/temporary/pbs.mine

The job's output stays if it can.

  $ fate $(submit -l host=box -j oe -o /srv/temporary/out 'head -c 5M /dev/zero; cat /dev/zero >/srv/temporary/ballast; true'); rm temporary/out
  it filled the disk of node box with files in /srv/temporary, so these were removed: 1 file of 3mb at /srv/temporary/ballast* (glob)

The owner's other job on the node goes on, and keeps its file. Nor is it blamed when root fills the disk.

  $ anna touch temporary/old
  $ bystander=$(submit -l host=box "$PAUSE; head -c 1M /dev/zero >/srv/temporary/wanted; touch /srv/written; until [ -e /srv/done ]; do sleep 0.2; done")
  $ filler=$(submit -l host=box "$PAUSE; cat /dev/zero >/srv/temporary/ballast; sleep 1000"); wait_up $bystander; wait_up $filler
  $ release $bystander; eventually test -e written; release $filler; fate $filler
  it filled the disk of node box with files in /srv/temporary, so these were removed: 1 file of 7mb at /srv/temporary/ballast
  $ comment null; cat /dev/zero >temporary/log 2>/dev/null; comment ERROR; touch done; wait_state $bystander F; job_attr $bystander Exit_status
  null
  ERROR the temporary folder /srv/temporary is full
  0
  $ rm temporary/{wanted,log}; comment null
  null

Another user's jobs that fail meanwhile run again, or say why they failed. The owner's own failure is not excused.

  $ for node in box other; do qmgr -c "set node $node resources_available.ncpus=4"; done
  $ victim='id=${PBS_JOBID%%.*}; [ -e /srv/failed.$id ] && exit 0; touch /srv/up.$id
  > while head -c 4K /dev/zero >>$TMPDIR/data; do sleep 0.05; done; touch /srv/failed.$id; exit 1'
  $ again=$(as bert qsub -l host=box -o /dev/null -j oe <<<"$victim" | cut -d. -f1); wait_up $again
  $ once=$(as bert qsub -l host=box -r n -o /dev/null -j oe <<<"$victim" | cut -d. -f1); wait_up $once
  $ own=$(submit -l host=box "$victim"); wait_up $own
  $ filler=$(submit -l host=box "trap '' TERM; cat /dev/zero >/srv/temporary/ballast
  > for id in $again $once $own; do until [ -e /srv/failed.\$id ]; do sleep 0.1; done; done"); wait_state $filler F
  $ for job in $again $once $own; do wait_state $job F; job_attr $job Exit_status; job_attr $job run_count; done | xargs
  0 2 1 1 1 1
  $ for job in $once $own; do job_attr $job comment | sed 's/.* and failed; //'; done
  /srv/temporary on node box was full while it ran
  its owner's files filled /srv/temporary on node box while it ran, and the newest may have been removed

With several elements on a node, each of which exits when the disk is full, the array gets to its end and leaves room.

  $ has_room() { (($(stat -f -c '%a * 20 >= %b' $1))); }
  $ array=$(submit -J 1-24 'cat /dev/zero >${TMPDIR%/pbs.*}/element.$PBS_ARRAY_INDEX'); wait_state "$array" F
  $ for node in box other; do eventually says '^free$' node_attr $node state; done; has_room temporary && has_room second
  $ rm -f {temporary,second}/element.*; comment null
  null

So it does on a disk that the node does not need, and where a file does not show who made it.

  $ truncate -s 48M image; mkfs.ext4 -q -N 2000 image; mount -o loop image /var/tmp; chmod 1777 /var/tmp
  $ array=$(submit -J 1-12 -l host=box 'cat /dev/zero >/var/tmp/element.$PBS_ARRAY_INDEX'); wait_state "$array" F
  $ has_room /var/tmp; as bert pawl run -l host=box <<<'head -c 1M /dev/zero >/var/tmp/bert'; rm -f /var/tmp/{bert,element.*}

What was written last goes. A larger result of another job stays, as do an input that was moved there and a login's files.

  $ parts='mkdir /var/tmp/parts; for n in {1..60}; do head -c 1M /dev/zero >/var/tmp/parts/$n; done'
  $ bystander=$(submit -l host=box "head -c 8M /dev/zero >/var/tmp/result; $PAUSE"); wait_up $bystander
  $ fate $(submit -l host=box "$parts; sleep 1000"); release $bystander; wait_state $bystander F
  it filled the disk of node box with files in /var/tmp, so these were removed: * files of ?mb at /var/tmp/parts (glob)
  $ job_attr $bystander Exit_status; stat -c %s /var/tmp/result; has_room /var/tmp && rm -r /var/tmp/{result,parts}
  0
  8388608
  $ anna sh -c 'head -c 12M /dev/zero >~/input'; fate $(submit -l host=box "mv ~/input /var/tmp; $parts; true")
  it filled the disk of node box with files in /var/tmp, so these were removed: * files of ?mb at /var/tmp/parts (glob)
  $ rm -r /var/tmp/{input,parts}
  $ filler=$(submit -l host=box "$PAUSE; mkdir /var/tmp/parts; for n in {1..2100}; do echo data >/var/tmp/parts/\$n; done; true"); wait_up $filler
  $ anna sh -c 'mkdir /var/tmp/source; touch $(seq -f /var/tmp/source/%g.c 50)'; release $filler; fate $filler; ls /var/tmp/source | wc -l
  it filled the inodes of node box with files in /var/tmp, so these were removed: 2?? files of ?mb at /var/tmp/parts (glob)
  50
  $ umount -l /var/tmp

A file that is older than the user's jobs on the node is never removed. A user who has filled a node with one gets no other.

  $ filler=$(submit -l host=box 'cat /dev/zero >>/srv/temporary/old; true'); wait_state $filler F; comment 'ERROR.*has filled'; next=$(submit true)
  ERROR the temporary folder /srv/temporary is full - anna has filled it with 8mb in /srv/temporary, so that user's jobs start on no node
  $ as bert pawl run <<<'echo $PAWL_NODE'; job_attr $next comment
  other
  Not Running: User's files have filled node box
  $ rm temporary/old; wait_state $next F; job_attr $next Exit_status; comment null
  0
  null

Nor can checkpoints fill the disk that they are kept on.

  $ mkdir -p $MOM/checkpoint; mount -t tmpfs -o size=1m tmpfs $MOM/checkpoint; script save <<<'cat /dev/zero >$5/image 2>/dev/null; true'
  $ configure '$checkpoint_script /srv/save' '$restart_script /bin/true'
  $ large=$(submit -c enabled "$PAUSE"); wait_up $large; anna qchkpt $large 2>&1 | grep -o 'its image would .* full'; ls $MOM/checkpoint
  its image would leave the node's disk nearly full

Files in a tmpfs can fill the memory. Here jobs get a hundredth of it.

  $ qdel $large; wait_state $large F; configure; cgroups '.cgroup.memory.reserve_percent=99'
  $ fate $(submit -l host=box 'exec cat /dev/zero >/var/tmp/ballast'); ls /var/tmp | grep -v ^pbs; comment null
  it filled the memory of node box with files in /var/tmp, so these were removed: 1 file of *mb at /var/tmp/ballast (glob)
  null
  $ pawl down >/dev/null
