A $usecp rule holds for the files of the node's own host if it names that host, and not if it is for all hosts.

  $ . "$WORK/lib.sh"; pawl up --detach --node box:ncpus=2 >/dev/null
  $ mkdir -m 777 /srv/there /srv/here
  $ configure '$usecp *:/srv/there /srv/here'; wait_state $(submit -o /srv/there/first true) F
  $ configure '$usecp box:/srv/there /srv/here'; wait_state $(submit -o /srv/there/second true) F
  $ ls /srv/there/* /srv/here/*
  /srv/here/second
  /srv/there/first
  $ pawl down >/dev/null
