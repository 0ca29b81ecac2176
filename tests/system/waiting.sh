#!/bin/bash
# Waiting for conditions, for $PATIENCE seconds at most, and other helpers that the families of cases share.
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
# figure NAME COMMAND...: runs a command that must succeed, and adds the time it took to the file $FIGURES, if any.
figure() {
    local began=${EPOCHREALTIME/./}
    "${@:2}" >/dev/null || return
    echo "$1: $(((${EPOCHREALTIME/./} - began) / 1000)) ms" >>"${FIGURES:-/dev/null}"
}
# Open MPI says this whenever its launcher happens to start before it has run on itself.
without_noise() { "$@" 2>&1 | sed '/Warning: setpgid.* failed in parent/d' && return "${PIPESTATUS[0]}"; }
