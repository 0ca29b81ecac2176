Under systemd, an agent makes cgroups only in a scope that it has been delegated.

  $ . "$WORK/lib.sh"; : needs_systemd
  $ cat >/etc/systemd/system/dbus.socket <<END
  > [Unit]
  > DefaultDependencies=no
  > [Socket]
  > ListenStream=/run/dbus/system_bus_socket
  > END
  $ cat >/etc/systemd/system/dbus.service <<END
  > [Unit]
  > DefaultDependencies=no
  > [Service]
  > ExecStart=/usr/bin/dbus-daemon --system --address=systemd: --nofork --nopidfile --systemd-activation
  > END
  $ systemctl daemon-reload; systemctl start dbus.socket dbus.service; eventually busctl status org.freedesktop.systemd1
  $ pawl up --detach >/dev/null; node_attr box unenforced
  null
  $ job=$(submit -l mem=64mb "cat /proc/self/cgroup; $PAUSE; exec probe hold 100"); wait_up $job; cat $job.box.OU
  0::/system.slice/pawl-agent-*.scope/pawl.*/job.1.1.* (glob)
  $ ls -d /sys/fs/cgroup/system.slice/case.service/*/ 2>/dev/null | wc -l
  0

Its limits outlast a reload of systemd and a new agent.

  $ systemctl daemon-reload; xargs kill -9 <$MOM/mom.lock; eventually says down node_attr box state; pawl up --detach >/dev/null
  $ release $job; wait_state $job F; job_attr $job Exit_status
  -27
