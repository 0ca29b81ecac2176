A node that cannot look up an account, as when its name service is down, does not destroy that user's whole queue.

  $ . "$CONFORMANCE/lib.sh"
  $ lock=$PBS_HOME/nodes/n1/mom_priv/mom.lock; old=$(cat $lock); kill $old; eventually test ! -e /proc/$old/exe
  $ grep -v '^pbsuser1:' /etc/passwd >passwd
  $ unshare --mount sh -c 'mount --bind passwd /etc/passwd; pawl up --home $PBS_HOME --detach' >/dev/null
  $ for n in $(seq 12); do u1 qsub -z -l select=1:ncpus=4 -- /bin/true; done; eventually sh -c '[ -z "$(qselect)" ]'
  $ pawl history --outcome aborted --json | jq length
  0
  $ pbsnodes -l | fields
  n1 offline 3 jobs failed to start here and then started elsewhere: the owner's account or group was not found; it is tried again after 30 s
  $ kill $(cat $lock)
