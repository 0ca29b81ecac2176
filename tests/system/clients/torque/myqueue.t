myqueue, which takes every job that qstat lists for a live one. Its wrapper hides a failure from the batch system.

  $ . "$CLIENTS/lib.sh"
  $ qmgr -c 'set server keep_completed = 0'
  $ u1 mkdir .myqueue; echo "config = {'scheduler': 'pbs', 'nodes': [('small', {'cores': 4})]}" >.myqueue/config.py
  $ mq() { quietly using small mq "$@"; }
  $ mq submit 'shell:sleep 300' -R 1:5m >log; mq submit 'shell:echo first' -R 1:5m >log; mq submit shell:false -R 1:5m >log
  $ mq submit 'shell:echo second' -d 'shell:echo+first' -R 1:5m >log; wait_done 4; wait_done 3
  $ mq list -c is | awk '/^ *[0-9]/ { print $1, $2 }'
  1 running
  2 done
  3 FAILED
  4 done
  $ mq rm -i 1 >log; mq daemon stop >log; outcomes
  deleted succeeded
