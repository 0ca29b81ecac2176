#!/bin/sh
# This is /etc/init.d/pbs. Under systemd it stands for the unit; elsewhere, as in a container, it starts the daemons itself.
# chkconfig: 35 90 10
# description: Pawl, a batch system
### BEGIN INIT INFO
# Provides:          pbs
# Required-Start:    $network $remote_fs
# Required-Stop:     $network $remote_fs
# Default-Start:     2 3 4 5
# Default-Stop:      0 1 6
# Short-Description: Pawl, a batch system
### END INIT INFO
set -e

case ${1:-} in
    start | stop | restart | status) ;;
    *) echo "usage: $0 start|stop|restart|status" >&2 && exit 2 ;;
esac
[ ! -d /run/systemd/system ] || exec systemctl "$1" pbs.service

setting() { sed -n "s/^$1=//p" "${PBS_CONF_FILE:-/etc/pbs.conf}" 2>/dev/null | tr -d '"\r' | tail -n 1; }

start() {
    server=$(setting PBS_START_SERVER) node=$(setting PBS_START_MOM)
    case ${server:-}:${node:-} in
        :) pawl up --detach ;;
        1:1) pbs_server && pbs_mom ;;
        1:*) pbs_server ;;
        *:1) pbs_mom ;;
        *) echo "Nothing was started: set PBS_START_SERVER=1 or PBS_START_MOM=1 in /etc/pbs.conf." >&2 && exit 1 ;;
    esac
}

case $1 in
    start) start ;;
    stop) pawl down ;;
    restart) start && pawl up --restart --detach ;;
    status) qstat -B ;;
esac
