#!/bin/bash
# shellcheck source=/dev/null
. "$CONFORMANCE/lib.sh"
cp "$CLIENTS"/workloads/* .
# These are the runner's. GNU parallel would read the one as its options, and qbatch copy the other into a script for sh.
unset PARALLEL
unset -f run_case

# using ENVIRONMENT COMMAND...: runs a command as a user, with the tools of a line of pins.txt.
using() { u1 env "PATH=/opt/pawl-tests/clients/$1/bin:$PATH" "HOME=$CASE_DIR" "${@:2}"; }
# quietly COMMAND...: shows its errors only if it fails.
quietly() {
    local errors=errors.$BASHPID
    "$@" 2>"$errors" || { tail -n 20 "$errors" >&2 && false; }
}
is_idle() { [ -z "$(qselect -s QRHWEB)" ]; }
# outcomes: how the jobs have ended, by Pawl's own account, each outcome once.
outcomes() { eventually is_idle && pawl history --json | jq -r '[.[].state] | unique | join(" ")'; }
# pick OPENPBS TORQUE
pick() { if [ "$PBS_DIALECT" = openpbs ]; then echo "$1"; else echo "$2"; fi; }
has_running() { [ -n "$(qselect -s R "$@")" ]; }

# serve [OPTION]...: starts the dashboard on a free port, until the case ends, and sets URL.
serve() {
    rm -f url
    pawl web --listen 127.0.0.1:0 "$@" >url &
    WEB=$!
    trap 'kill "$WEB"' EXIT
    eventually test -s url && URL=$(<url) && export URL
}
