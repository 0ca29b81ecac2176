Each job runs once, with one end record and no stray mail, whatever is killed and however one node in four
turns bad. SOAK="JOBS KILLS" sets the size.

  $ . "$WORK/lib.sh"; mount -t tmpfs -o size=1g,mode=755 tmpfs /var/spool
  $ pawl up --detach --node n1:ncpus=2 --node n2:ncpus=2 --node n3:ncpus=2 --node n4:ncpus=2 >/dev/null
  $ script mailer <<<'grep ^Subject: >>/srv/mail'; qmgr -c 'set server mailer = /srv/mailer'
  $ soak ${SOAK:-1500 30} $(ls -d /usr/lib/postgresql/*/bin | tail -1) 2>errors || cat errors
  done
  $ cat errors >>"${FIGURES:-/dev/null}"; pawl down
