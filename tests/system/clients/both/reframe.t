ReFrame, with each scheduler that suits the dialect. It deletes a job that waits too long.

  $ . "$CLIENTS/lib.sh"
  $ jq -n --arg schedulers "$(pick 'pbs pbspro' torque)" '{environments: [{name: "plain"}], systems: [{name: "site", hostnames: [".*"],
  >     partitions: [$schedulers | split(" ")[] | {name: ., scheduler: ., launcher: "local", environs: ["plain"]}]}]}' >site.json
  $ using small reframe -C site.json -c use_reframe.py --run --report-file report.json >log 2>&1; grep -q "^\[.*Ran [36]/" log || grep -v RUN log | tail -n 30
  $ jq -r '.runs[0].testcases[] | "\(.name) \(.result) \(.fail_reason // "" | split(":")[0] // "")"' report.json | sort -u
  Failing fail sanity error
  Stuck fail job error
  Wide pass 
  $ outcomes
  deleted failed succeeded
