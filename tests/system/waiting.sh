#!/bin/bash
# Waiting for conditions, for $PATIENCE seconds at most.
eventually() {
    local deadline=$((SECONDS + PATIENCE))
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || { echo "timed out: $*" && return 1; }
        sleep 0.1
    done
}
not() { ! "$@"; }
# says PATTERN COMMAND...
says() { "${@:2}" 2>&1 | grep -Eq -- "$1"; }
