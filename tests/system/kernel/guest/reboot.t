`systemctl reboot` requeues every rerunnable job. The virtual machine is rebooted $REBOOTS times, once unless that is set, and
keeps Pawl's home on a disk. The package's units start the daemons, but on every third boot they are started by hand.

Of the four jobs, one dies of SIGTERM, one exits with 0 on it, one with 1, and one ignores it.
With KERNEL_OPTIONS=systemd.unified_cgroup_hierarchy=0 and up to two reboots, it runs under cgroup version 1.

  $ export DISK=$WORK/reboot.disk; truncate -s 256M $DISK; mke2fs -q -t ext4 $DISK; reboots=${REBOOTS:-1}
  $ cat >boot <<'END'
  > . "$WORK/lib.sh"; : needs_systemd
  > eventually test -e /dev/nvme0n1; mount -t ext4 /dev/nvme0n1 /var/spool; ln -s "$WORK/bin/pawl" /usr/bin/pawl
  > systemctl start dbus.socket dbus.service; eventually busctl status org.freedesktop.systemd1
  > if ((boot % 3 == 2)); then pawl up --detach >/dev/null; else systemctl start pbs; fi
  > if ((boot == 0)); then
  >   UP='touch /srv/up.${PBS_JOBID%%.*}'; WAIT='until [ -e /srv/go ]; do sleep 1; done'
  >   { submit "$UP; $WAIT"; submit "trap 'exit 0' TERM; $UP; $WAIT"; submit "trap 'exit 1' TERM; $UP; $WAIT"
  >     submit "trap '' TERM; $UP; $WAIT"; } >/dev/null
  > fi
  > for job in 1 2 3 4; do wait_up $job; done
  > if ((boot < reboots)); then echo 'systemctl reboot' >/last; else touch go; for job in 1 2 3 4; do wait_state $job F; done; fi
  > qstat -xf -F json | jq -r '[.Jobs[] | "\(.job_state)\(.Exit_status // "")"] | join(" ")'
  > ((boot < reboots)) || echo "ended in order: $(($(cat $MOM/../mom_logs/2* | grep -c 'Ended: .*was taken down') - 4 * reboots)) amiss"
  > END
  $ for boot in $(seq 0 $reboots); do { echo "boot=$boot reboots=$reboots"; cat boot; } | "$WORK/guest-shell"; done >states
  $ uniq states; [ $(grep -c '^R R R R$' states) = $reboots ]
  R R R R
  F0 F0 F0 F0
  ended in order: 0 amiss
