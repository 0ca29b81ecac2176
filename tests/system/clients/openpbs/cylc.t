cylc submits, polls and kills its tasks.

  $ . "$CLIENTS/lib.sh"
  $ u1 mkdir -p .cylc/flow source; cp flow.cylc source; cat >.cylc/flow/global.cylc <<END
  > [scheduler]
  >     [[host self-identification]]
  >         method = hardwired
  >         host = localhost
  > [platforms]
  >     [[localhost, cluster]]
  >         hosts = localhost
  >         install target = localhost
  >         cylc path = /opt/pawl-tests/clients/cylc/bin
  >         global init-script = export HOME=$PWD
  >     [[cluster]]
  >         job runner = pbs
  > END
  $ quietly using cylc cylc vip --no-detach --workflow-name flow ./source >log
  $ using cylc cylc workflow-state flow/run1 --max-polls 1 | sort
  1/checker:succeeded
  1/endless:failed
  1/failing:failed
  1/killer:succeeded
  1/work:succeeded
  $ outcomes
  deleted failed succeeded
