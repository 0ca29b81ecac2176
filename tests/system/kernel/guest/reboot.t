`systemctl reboot` requeues every rerunnable job. The virtual machine is rebooted $REBOOTS times, twice unless that is set, and
keeps Pawl's home on a disk. Of every three boots, the second has cgroup version 1, and in the third the daemons are started
by hand and not by the package's units.

Of the four jobs, one dies of SIGTERM, one exits with 0 on it, one with 1, and one ignores it. That one leaves a note if a file
system is unmounted under it.

  $ export DISK=$WORK/reboot.disk; truncate -s 256M $DISK; mke2fs -q -t ext4 $DISK; reboots=${REBOOTS:-2}
  $ cat >boot <<'END'
  > . "$WORK/lib.sh"; : needs_systemd
  > eventually test -e /dev/nvme0n1; mount -t ext4 /dev/nvme0n1 /var/spool; ln -s "$WORK/bin/pawl" /usr/bin/pawl
  > mkdir /data; mount -t tmpfs tmpfs /data; touch /data/input; mkdir -p -m 777 /var/spool/notes
  > systemctl start sysinit.target dbus.socket dbus.service; eventually busctl status org.freedesktop.systemd1
  > if ((boot % 3 == 2)); then pawl up --detach >/dev/null; else systemctl start pbs; fi
  > if ((boot == 0)); then
  >   UP='touch /srv/up.${PBS_JOBID%%.*}'; WAIT='until [ -e /srv/go ]; do sleep 1; done'
  >   { submit "$UP; $WAIT"; submit "trap 'exit 0' TERM; $UP; $WAIT"; submit "trap 'exit 1' TERM; $UP; $WAIT"
  >     submit "trap '' TERM; $UP; until [ -e /srv/go ]; do [ -e /data/input ] || : >/var/spool/notes/unmounted; sleep 0.2; done"; } >/dev/null
  > fi
  > for job in 1 2 3 4; do wait_up $job; done
  > if ((boot < reboots)); then echo 'systemctl reboot' >/last; else touch go; for job in 1 2 3 4; do wait_state $job F; done; fi
  > qstat -xf -F json | jq -r '[.Jobs[] | "\(.job_state)\(.Exit_status // "")"] | join(" ")'
  > ((boot < reboots)) || echo "ended in order: $(($(cat $MOM/../mom_logs/2* | grep -c 'Ended: .*was taken down') - 4 * reboots)) amiss"
  > ls /var/spool/notes; [ -d /sys/fs/cgroup/memory ] || ((boot % 3 != 1)) || echo 'not under version 1'
  > END
  $ for boot in $(seq 0 $reboots); do
  >   export KERNEL_OPTIONS=systemd.unified_cgroup_hierarchy=$((boot % 3 != 1))
  >   { echo "boot=$boot reboots=$reboots"; cat boot; } | "$WORK/guest-shell"
  > done >states
  $ uniq states; [ $(grep -c '^R R R R$' states) = $reboots ]
  R R R R
  F0 F0 F0 F0
  ended in order: 0 amiss
