The REST API and the metrics.

  $ . "$CLIENTS/lib.sh"
  $ serve; ONE=$(u1 pawl login --token ci) TWO=$(u2 pawl login --token ci) ROOT=$(pawl login --token ci)
  $ api() { curl -sS -X "$2" -H "Authorization: Bearer $1" -H 'Content-Type: application/json' "$URL/api/v1/$3" "${@:4}"; }
  $ status() { api "$@" -o body -w '%{http_code} %{content_type}' | sed 's, application/json,,; s/ $//'; [ ! -s body ] || jq -j '" \(.cause // .id)"' body; echo; : >body; }

The same key and body give the same job, which runs as the token's owner.

  $ job=$(jq -n --arg here "$PWD" '{script: "id -un; echo $SECRET; sleep 300", options: ["-N", "first"], folder: $here, variables: {SECRET: "hush"}}')
  $ curl -sN -H "Authorization: Bearer $ONE" "$URL/api/v1/events" >events & eventually grep -q ready events
  $ status $ONE POST jobs -d "$job" -H 'Idempotency-Key: a'; status $ONE POST jobs -d "$job" -H 'Idempotency-Key: a'
  201 1.head
  201 1.head
  $ has_spoken() { api $ONE GET jobs/1/output | grep -q hush; }; eventually has_spoken; api $ONE GET jobs/1/output
  {"text":"pbsuser1\nhush\n","next":14} (no-eol)

Others see that it runs, and no more.

  $ api $TWO GET jobs/1 | jq -r .state; for path in jobs jobs/1 jobs/1/why; do api $TWO GET $path; done | grep -c hush
  running
  0
  [1]
  $ status $TWO GET jobs/1/output; status $TWO DELETE jobs/1; status $TWO POST nodes/n2/drain -d '{}'; status wrong GET jobs
  403 NotOwner
  403 NotOwner
  403 Unauthorized
  401 Unauthorized
  $ status $TWO POST jobs -d '{"script": "true", "folder": "/root/.ssh"}'; status $ROOT POST nodes/n2/drain -d '{"reason": "fan"}'; node_attr n2 state
  422 BadValue
  204
  offline

Errors are JSON with a cause.

  $ status $ONE GET jobs/99; status $ONE GET nothing; status $ONE PUT jobs; status $ONE GET 'jobs?limit=0'; status $ONE POST jobs -d '{'
  404 UnknownJob
  404 NotFound
  405 MethodNotAllowed
  400 BadRequest
  400 BadRequest
  $ status $ONE POST jobs -d '{"script": "true", "options": ["-q", "none"]}'; head -c 40000000 /dev/zero >large; status $ONE POST jobs --data-binary @large
  422 UnknownQueue
  413 PayloadTooLarge

Pages follow one another, and events tell of each change.

  $ for job in 2 3 4; do held; done >/dev/null; next=$(api $ONE GET 'jobs?limit=3' | jq -r .next); api $ONE GET "jobs?limit=3&after=$next" | jq -c '[.items[].id, .next]'
  ["4.head",null]
  $ status $ONE DELETE jobs/1; eventually grep -q deleted events; sed -n 's/^data: //p' events | jq -r 'select(.id == "1.head").state' | xargs
  204
  waiting running deleted
  $ api $ONE GET 'history?since=yesterday' | jq -r '.items[].id'; api $ONE GET queues | jq -c '.items[] | [.name, .held]'
  1.head
  ["workq",3]
  $ status $ONE POST reservations -d "{\"start\": $((EPOCHSECONDS + 600)), \"end\": $((EPOCHSECONDS + 900)), \"select\": \"1:ncpus=1\"}"
  201 R5
  $ api $TWO GET reservations | jq -r '.items[].id'; status $TWO DELETE reservations/R5; status $ONE DELETE reservations/R5
  R5
  403 Unauthorized
  204

Prometheus accepts the metrics.

  $ curl -sS -H "Authorization: Bearer $ROOT" "$URL/metrics" >metrics; promtool check metrics <metrics
  $ grep -E '^pawl_(jobs.*held|nodes.*offline|job_wait_seconds_count)' metrics; grep -cE '^pawl_(commit|scheduling)_seconds_count [1-9]' metrics
  pawl_jobs{queue="workq",state="held"} 3
  pawl_nodes{state="offline"} 1
  pawl_job_wait_seconds_count 1
  2

The routes do what their document says. No job that is made up here may run.

  $ qmgr -c 'set server scheduling = false'; api $ONE GET openapi.json >openapi.json
  $ using web schemathesis run openapi.json --url "$URL" -H "Authorization: Bearer $TWO" --max-examples 20 --seed 1 --phases examples,coverage,fuzzing \
  >     --exclude-path /api/v1/events --exclude-operation-id sign_out --exclude-checks positive_data_acceptance >log || cat log

A token outlasts the dashboard, but not its revocation, which also ends its stream.

  $ u1 pawl login --revoke ci; wait %curl; status $ONE GET jobs; kill $WEB; wait $WEB; ! grep "$TWO" "$PBS_HOME/web/tokens.json"
  401 Unauthorized
  $ openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=head -addext subjectAltName=IP:127.0.0.1 -keyout key -out chain 2>/dev/null
  $ serve --certificate chain --key key; api $TWO GET session --cacert chain; echo; status $ONE GET session --cacert chain
  {"user":"pbsuser2","rank":"user","server":"head"}
  401 Unauthorized
  $ pawl web --listen 0.0.0.0:0
  pawl: off loopback, tokens would cross the network: give --certificate and --key
  [1]
