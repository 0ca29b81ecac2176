Under systemd, an agent makes cgroups only in a scope that it has been delegated.

  $ . "$WORK/lib.sh"; : needs_systemd
  $ systemctl start dbus.socket dbus.service; eventually busctl status org.freedesktop.systemd1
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

The package's units take over a cluster that was started by hand. A restart of both daemons leaves a job running, and
under its limits.

  $ ln -s "$WORK/bin/pawl" /usr/bin/pawl; systemd-analyze verify --man=no {pbs,pawl-{server,agent,web}}.service
  $ job=$(submit -l mem=64mb "$PAUSE; echo went on; exec probe hold 100"); wait_up $job
  $ daemons() { cat /var/spool/pawl/server_priv/server.lock $MOM/mom.lock; }
  $ before=$(daemons); systemctl start pbs; between=$(daemons); systemctl restart pbs; { echo "$before"; echo "$between"; daemons; } | sort -u | wc -l
  6
  $ systemctl is-active pbs_server pbs_mom | xargs; job_attr $job job_state
  active active
  R

Each new agent joins the scope that the job keeps alive, so that jobs have the node's memory only once. `MemoryMax=` on the
unit bounds them.

  $ ls -d /sys/fs/cgroup/system.slice/pawl-agent-*.scope | wc -l
  1
  $ systemctl set-property --runtime pawl-agent MemoryMax=500M; eventually says '^370688kb' node_attr box resources_available.mem
  $ cat /sys/fs/cgroup/system.slice/pawl-agent-*.scope/pawl.*/memory.max
  379584512

The OOM killer spares the daemons. Jobs and the site's scripts do not inherit that, and jobs with no `mem` go first.

  $ for pid in $(daemons) $(ps -o ppid= -p $(job_attr $job session_id)); do cat /proc/$pid/oom_score_adj; done | xargs
  -999 -999 -999
  $ script $MOM/prologue <<<'cat /proc/self/oom_score_adj'
  $ SCORES='cat /proc/self/oom_score_adj; pbsdsh -n 0 -- cat /proc/self/oom_score_adj'; job "$SCORES" | xargs
  0 1000 1000
  $ mkdir /etc/systemd/system/pawl-agent.service.d; printf '[Service]\nOOMScoreAdjust=-1000\n' >/etc/systemd/system/pawl-agent.service.d/oom.conf
  $ systemctl daemon-reload; systemctl restart pawl-agent; cat /proc/$(<$MOM/mom.lock)/oom_score_adj
  -1000
  $ job -l mem=64mb "$SCORES; exec probe hold 100" 2>&1 | grep -oE '^[0-9]+$|mem exceeded limit 65536kb' | uniq; rm $MOM/prologue
  0
  mem exceeded limit 65536kb

A daemon that is killed comes back. One that is told to stop does not.

  $ agent=$(<$MOM/mom.lock); kill -9 $agent; eventually not says "^$agent\$" cat $MOM/mom.lock; eventually systemctl is-active pbs_mom
  $ qterm -t quick; eventually says '^inactive' systemctl is-active pbs_server; systemctl start pbs_server
  $ release $job; wait_state $job F; job_attr $job Exit_status; head -n 1 $job.box.OU
  -27
  went on

TORQUE's guides start two more units.

  $ systemctl enable -q --now trqauthd pbs_sched; systemctl is-active trqauthd pbs_sched | xargs
  active active

pbs.conf says which daemons a host has, and a start that fails says so.

  $ echo PBS_START_SERVER=0 >/etc/pbs.conf; systemctl restart pbs; systemctl is-active pbs_server pbs_mom | xargs
  inactive active
  $ printf 'PBS_START_SERVER=1\nPBS_BATCH_SERVICE_PORT=x\n' >/etc/pbs.conf; systemctl restart pbs 2>/dev/null
  [1]
  $ systemctl stop pbs pawl-server pawl-agent; printf 'PBS_SERVER=box\nPBS_START_SERVER=1\nPBS_START_MOM=1\n' >/etc/pbs.conf
  $ rm -r /var/spool/pawl
  $ systemctl start pbs pawl-web; job 'echo $PBS_JOBID'; anna pawl login | cut -d '#' -f 1
  1.box
  http://127.0.0.1:15080/
