#!/bin/bash
# One machine named box, with the accounts anna and bert and a folder /srv that all may write to.
# shellcheck source=tests/system/waiting.sh
. "$WORK/waiting.sh"
unset TMPDIR TEMP TMP
mkdir -p /srv
for folder in /home /srv /var/spool /var/tmp /dev/shm; do mount -t tmpfs -o mode=755 tmpfs "$folder"; done
chmod 1777 /srv /var/tmp /dev/shm
mkdir /srv/.upper /srv/.work
[ -n "${IS_GUEST:-}" ] || mount -t overlay -o lowerdir=/etc,upperdir=/srv/.upper,workdir=/srv/.work overlay /etc
uid=61000
for user in anna bert; do
    echo "$user:x:$((++uid)):$uid::/home/$user:/bin/bash" >>/etc/passwd
    echo "$user:x:$uid:" >>/etc/group
    mkdir -m 700 "/home/$user" && chown "$uid:$uid" "/home/$user"
done
echo "PATH=\$PATH:$WORK/bin" >/etc/profile
hostname box
ip link set lo up
cd /srv || exit
export PATH=/var/spool/pawl/bin:$WORK/bin:$PATH
# shellcheck disable=SC2034 # For the cases.
MOM=/var/spool/pawl/nodes/box/mom_priv

as() { setpriv --reuid "$1" --regid "$1" --init-groups env "HOME=/home/$1" "USER=$1" "${@:2}"; }
anna() { as anna "$@"; }
# job [OPTION]... SCRIPT: runs a script as anna and prints its output.
job() { anna pawl run "${@:1:$#-1}" <<<"${*: -1}"; }
# submit [OPTION]... SCRIPT: prints the job's number. Its output and errors go to /srv/NUMBER.box.OU.
submit() { anna qsub -j oe -o /srv/ "${@:1:$#-1}" <<<"${*: -1}" | sed 's/\..*//'; }
job_attr() { qstat -xf -F json "$1" | jq -r ".Jobs[].$2"; }
node_attr() { pbsnodes -F json "$1" | jq -r ".nodes[].$2"; }
wait_state() { eventually says "^$2\$" job_attr "$1" job_state; }
# script PATH: writes standard input to a program of root's.
script() { { echo '#!/bin/bash' && cat; } >"$1.new" && chmod 755 "$1.new" && mv "$1.new" "$1"; }
# configure LINE...: replaces the agent's configuration, and waits until it has read that.
configure() {
    printf '%s\n' "$@" "\$read $((++configured))" >"$MOM/config"
    xargs kill -HUP <"$MOM/mom.lock"
    eventually grep -rq "\$read $configured\$" "$MOM/../mom_logs"
}
# cgroups JQ: edits the settings of pbs_cgroups and enables it, as the guides for OpenPBS do.
cgroups() {
    qmgr -c 'export hook pbs_cgroups application/x-config default' | jq "$1" >/srv/settings.json
    qmgr -c 'import hook pbs_cgroups application/x-config default /srv/settings.json' 2>/dev/null
    qmgr -c 'set hook pbs_cgroups enabled = true'
}

# A line for a script: says that it has begun, and waits until `release` is called.
# shellcheck disable=SC2016,SC2034 # For the cases' jobs.
PAUSE='touch /srv/up.${PBS_JOBID%%.*}; until [ -e /srv/go.${PBS_JOBID%%.*} ]; do sleep 0.2; done'
wait_up() { eventually test -e "/srv/up.$1"; }
release() { touch "/srv/go.$1"; }
