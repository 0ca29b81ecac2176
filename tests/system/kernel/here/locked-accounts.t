An account whose login shell refuses logins runs nothing, whichever shell the job names.

  $ . "$WORK/lib.sh"; pawl up --detach --node box:ncpus=2 >/dev/null
  $ shell() { sed -i "/^anna:/s#[^:]*\$#$1#" /etc/passwd; }
  $ fate() { job=$(submit "$@" 'touch /srv/ran'); wait_state $job F; job_attr $job comment; }
  $ shell /usr/sbin/nologin; fate
  *the account anna may not run jobs: its login shell is /usr/sbin/nologin (glob)
  $ shell /bin/false; eventually says 'login shell is /bin/false' fate -S /bin/sh
  $ ln -s /usr/sbin/nologin locked; shell /srv/locked; eventually says 'login shell is /srv/locked' fate
  $ in_terminal() { anna timeout 60 python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' "$@" </dev/null; }
  $ in_terminal qsub -I -- touch /srv/ran | grep -o 'anna may not run jobs'; ls ran 2>/dev/null
  anna may not run jobs
  [2]

An empty field means /bin/sh.

  $ shell ''; eventually says '^/bin/sh$' job 'echo $SHELL'

A job that is running when its account is locked starts no more tasks.

  $ held=$(submit "pbsdsh -- echo before; $PAUSE; until pbsdsh -- true 2>&1 | grep .; do sleep 0.2; done"); wait_up $held
  $ shell /bin/false; release $held; wait_state $held F; grep -e before -e 'may not' $held.box.OU
  before
  pawl: on node box: the account anna may not run jobs: its login shell is /bin/false
  $ pawl down >/dev/null
