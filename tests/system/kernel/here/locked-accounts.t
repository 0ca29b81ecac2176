An account whose login shell refuses logins runs nothing, whichever shell the job names.

  $ . "$WORK/lib.sh"; pawl up --detach --node box:ncpus=2 >/dev/null
  $ shell() { sed -i "/^anna:/s#[^:]*\$#$1#" /etc/passwd; }
  $ fate() { job=$(submit "$@" 'touch /srv/ran.$PBS_JOBID'); wait_state $job F; ls ran.$job.box 2>/dev/null || job_attr $job comment; }
  $ shell /usr/sbin/nologin; fate
  *the account anna may not run jobs: its login shell is /usr/sbin/nologin (glob)
  $ shell /bin/false; fate -S /bin/sh
  *the account anna may not run jobs: its login shell is /bin/false (glob)
  $ ln -s /usr/sbin/nologin locked; shell /srv/locked; fate
  *the account anna may not run jobs: its login shell is /srv/locked (glob)
  $ anna qsub -I -- touch /srv/session </dev/null 2>&1 | grep -o 'anna may not run jobs'; ls session 2>/dev/null
  anna may not run jobs
  [2]

An empty field means /bin/sh.

  $ shell ''; eventually says '^/bin/sh$' job 'echo $SHELL'

A job that is running when its account is locked starts no more tasks.

  $ held=$(submit "pbsdsh -- echo before; $PAUSE; until ! pbsdsh -- true; do sleep 0.2; done"); wait_up $held
  $ shell /bin/false; release $held; wait_state $held F; grep -e before -e 'may not' $held.box.OU
  before
  pawl: on node box: the account anna may not run jobs: its login shell is /bin/false
  $ pawl down >/dev/null
