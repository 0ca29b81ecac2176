A logout harms no job, though logind is set to remove all that the user leaves. With
KERNEL_OPTIONS=systemd.unified_cgroup_hierarchy=0, this runs under cgroup version 1.

  $ . "$WORK/lib.sh"; : needs_systemd needs_services
  $ echo polkitd:x:102:101::/:/bin/false >>/etc/passwd; mkdir -p /var/lib/systemd /run/systemd/machines; ln -s "$WORK/bin/pawl" /usr/bin/pawl
  $ printf '[Login]\nRemoveIPC=yes\nKillUserProcesses=yes\nKillExcludeUsers=nobody\nUserStopDelaySec=0\n' >/etc/systemd/logind.conf
  $ systemctl start dbus.socket dbus.service systemd-logind
  $ login() { runuser -u "$1" -- bash -c "$2"; eventually not says "$1" loginctl list-sessions; }
  $ gone() { eventually not says "$1" loginctl list-users; }
  $ login anna 'echo lost >/dev/shm/before; echo $XDG_RUNTIME_DIR'; gone anna; ls /dev/shm
  /run/user/61001

The job keeps its shared memory, and the runtime folder that it got from the login. The admin who started Pawl has logged
out too, which ends the server but not the agent.

  $ login root 'pawl up --detach >/dev/null'; gone root; agent=$(<$MOM/mom.lock); pawl up --detach >/dev/null; [ $(<$MOM/mom.lock) = $agent ]
  $ cat >script <<END
  > echo kept | tee /dev/shm/during >\$XDG_RUNTIME_DIR/state; probe segment 1 >/dev/null; $PAUSE
  > cat /dev/shm/during \$XDG_RUNTIME_DIR/state; sed 1d /proc/sysvipc/shm | wc -l
  > END
  $ login anna 'qsub -z -V -j oe -o /srv/out script; until [ -e /srv/up.1 ]; do sleep 0.2; done'; gone anna
  $ release 1; wait_state 1 F; cat out; job_attr 1 run_count
  kept
  kept
  1
  1
  $ pawl down

An agent that is not root has its jobs under the user's own systemd. So the account lingers until `pawl down`.

  $ rm -r /var/spool/pawl up.1 go.1 out; export PBS_HOME=/home/bert/pawl; PATH=$PBS_HOME/bin:$PATH
  $ login bert 'pawl up --detach >/dev/null; qsub -z -V -j oe -o /srv/out script; until [ -e /srv/up.1 ]; do sleep 0.2; done'
  $ loginctl show-user bert -p State
  State=lingering
  $ release 1; eventually grep -qx 1 out; cat out
  kept
  kept
  1
  $ login bert 'pawl up --detach >/dev/null; pawl down'; gone bert
