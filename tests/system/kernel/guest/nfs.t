Output on a file system with quotas, and on NFS. Two nodes mount that at /nfs, each with a cache of its own.

  $ export DISK=$WORK/nfs.disk; truncate -s 64M $DISK; mke2fs -q -t ext4 -O quota $DISK
  $ cat >boot <<'END'
  > . "$WORK/lib.sh"; : needs_services
  > for module in /usr/lib/modules/*.ko; do insmod $module; done
  > mkdir /export /nfs; eventually test -e /dev/nvme0n1; mount -t ext4 -o usrquota /dev/nvme0n1 /export; chmod 1777 /export
  > mount -t nfsd nfsd /proc/fs/nfsd; exportfs -i -o rw,fsid=0,no_subtree_check 127.0.0.1:/export
  > rpc.mountd -N 3; rpc.nfsd -N 3 -H 127.0.0.1 --grace-time 10 4
  > NFS='mount -t nfs4 -o vers=4.2,addr=127.0.0.1,clientaddr=127.0.0.1,nosharecache,actimeo=600 127.0.0.1:/ /nfs'
  > $NFS; pawl up --detach --node box:ncpus=1 --node other:ncpus=1 >/dev/null
  > agent=$(<${MOM/box/other}/mom.lock); kill $agent; eventually test ! -e /proc/$agent/exe
  > unshare -m sh -c "umount /nfs; $NFS; pawl up --detach" >/dev/null
  > cat >turns <<'SCRIPT'
  > turn=/srv/turn.${PBS_JOBID%%[*}; await() { until [ -e $turn.$1 ]; do sleep 0.1; done; }
  > [ -z "$DIRECT" ] || exec >>$DIRECT
  > touch $turn.$PBS_ARRAY_INDEX; await 1; await 2
  > for line in $(seq 100); do echo "$PAWL_NODE $line"; done
  > touch $turn.done.$PBS_ARRAY_INDEX; await done.1; await done.2
  > SCRIPT
  > array() { wait_state $(submit -J 1-2 "$@" "$(</srv/turns)") F; }
  > lines() { grep -aE '^(box|other) [0-9]+$' /export/$1 | sort -u | wc -l; }
  > array -v DIRECT=/nfs/direct; echo "appended by the script itself: $(lines direct | sed 's/^200$/all/; s/^[0-9]*$/some/')"
  > array -o /nfs/shared; echo "one file: $(lines shared)"
  > cd /nfs; array -o '$PBS_O_WORKDIR/named'; echo "named through a variable: $(lines named)"; cd /srv
  > nsenter -m -t $(<${MOM/box/other}/mom.lock) mount --bind /nfs /export
  > array -o /export/served; echo "one node is the file server: $(lines served)"
  > qmgr -c 'set node other state = offline'
  > comment() { job=$(submit "$@"); wait_state $job F; echo "$2: $(job_attr $job comment | sed 's/.* and finished/finished/')"; }
  > setquota -u anna 0 1024 0 0 /export
  > for place in export nfs; do
  >   comment -o /$place/little 'echo little'; comment -o /$place/much 'head -c 2000000 /dev/zero; true'; rm /export/much
  > done
  > END
  $ "$WORK/guest-shell" <boot
  appended by the script itself: some
  one file: 200
  named through a variable: 200
  one node is the file server: 200
  /export/little: finished
  /export/much: finished; its output may be incomplete, as the disk or the quota for it was full
  /nfs/little: finished
  /nfs/much: finished; its output may be incomplete, as the disk or the quota for it was full
