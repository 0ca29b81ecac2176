A server that is stopped as it sends a backlog of mail sends each mail once.

The case has a cluster of its own. Its mailer is slow to end, so the stop finds one under way.

  $ . "$CONFORMANCE/lib.sh"
  $ pawl=$(realpath "$(command -v pawl)"); export PBS_HOME=$CASE_DIR/own
  $ up() { $pawl up --home $PBS_HOME --name head --node m:ncpus=1 --detach >/dev/null 2>&1; }
  $ down() { $pawl down --home $PBS_HOME >/dev/null 2>&1; }
  $ has() { [ $(sort -u sent | wc -l) -ge $1 ]; }
  $ printf '#!/bin/sh\ngrep ^Subject: >>%s/sent; sleep 0.5\n' $PWD >mailer; chmod 755 mailer; touch sent; chmod 666 sent
  $ up; qmgr -c "set server mailer = $PWD/mailer"
  $ first=$(held); for n in 1 2 3 4 5 6; do u1 qsub -m a -W depend=afterok:$first <<< true; done >/dev/null
  $ u1 qdel $first; eventually has 1; down; up; eventually has 6; down
  $ sort sent | uniq -d
