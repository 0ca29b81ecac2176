PSI/J, with both of its executors. It asks who has logged in, so the case records that as a login would.
To it, a job was cancelled only if SIGKILL ended it. Its wrapper hides a failure from the batch system.

  $ . "$CLIENTS/lib.sh"
  $ qmgr -c 'set queue workq kill_delay = 0'
  $ (echo -n "$(id -u pbsuser1)" >/proc/self/loginuid; quietly using small python use_psij.py); outcomes
  pbs COMPLETED FAILED CANCELED 3 4
  pbs_classic COMPLETED FAILED CANCELED 3 4
  deleted succeeded
