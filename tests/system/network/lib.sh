#!/bin/bash
# Hosts for the network cases. Each has its own network, mounts, name and processes, and no sshd.
# They share /srv/shared and nothing else. A host resolves no name but its own, and that to 127.0.1.1.
#
#   login ──public 10.8.0.x── head ──private 10.7.0.x, fd07::x── n1, n2, n3      (the head does not forward)
# shellcheck source=tests/system/waiting.sh
. "$WORK/waiting.sh"
mount -t tmpfs -o mode=755 tmpfs /srv
mkdir -m 1777 /srv/shared
mkdir /srv/hosts
mount --bind "$WORK/bin" /usr/local/bin
ip link set lo up
for bridge in private public; do
    ip link add "$bridge" up type bridge
done
declare -A first_process

# machine HOST [NAME]: a bare machine with the accounts anna and bert, whose uids differ between hosts.
machine() {
    local files=/srv/hosts/$1 uid=$((61000 + ${UIDS_DIFFER:-0} * 10 * ${#first_process[@]})) user
    mkdir -p "$files"/{upper,work}
    printf '127.0.0.1 localhost\n::1 localhost\n127.0.1.1 %s\n' "${2:-$1}" >"$files/upper/hosts"
    : >"$files/upper/resolv.conf"
    cp /etc/passwd /etc/group "$files/upper"
    sed 's/^hosts:.*/hosts: files/' /etc/nsswitch.conf >"$files/upper/nsswitch.conf"
    for user in anna bert; do
        ((++uid))
        echo "$user:x:$uid:$uid::/home/$user:/bin/bash" >>"$files/upper/passwd"
        echo "$user:x:$uid:" >>"$files/upper/group"
    done
    # shellcheck disable=SC2016 # The host's first process expands it.
    unshare --net --mount --uts --ipc --pid --fork --mount-proc bash -ec '
        mount -t overlay -o "lowerdir=/etc,upperdir=$1/upper,workdir=$1/work" overlay /etc
        for folder in /home /root /run /var/spool; do mount -t tmpfs -o mode=755 tmpfs $folder; done
        for folder in /tmp /var/tmp /dev/shm; do mount -t tmpfs -o mode=1777 tmpfs $folder; done
        mount --rbind /sys/fs/cgroup /mnt; mount -t sysfs sysfs /sys; mount --move /mnt /sys/fs/cgroup
        for user in anna bert; do install -d -m 700 -o $user -g $user /home/$user; done
        hostname "$2"; ip link set lo up; : >"$1/up"
        while sleep 1000; do :; done' - "$files" "${2:-$1}" >/dev/null 2>&1 &
    disown
    eventually test -e "$files/up"
    first_process[$1]=$(pgrep -P $!)
}

# plug HOST BRIDGE ADDRESS...
plug() {
    local address
    ip link add "$1-$2" up master "$2" type veth peer name "eth-$2" netns "${first_process[$1]}"
    for address in "${@:3}"; do
        if [[ $address = *:* ]]; then
            on "$1" ip address add "$address/64" dev "eth-$2" nodad
        else
            on "$1" ip address add "$address/24" dev "eth-$2"
        fi
    done
    on "$1" ip link set "eth-$2" up
}

# on [USER@]HOST COMMAND...: runs a command there, in the account's home folder.
on() {
    local user=root
    [[ $1 != *@* ]] || user=${1%@*}
    # shellcheck disable=SC2016 # The host's shell expands it.
    nsenter --all --target "${first_process[${1##*@}]}" env -i USER="$user" TERM=xterm \
        PATH=/usr/local/bin:/var/spool/pawl/bin:/usr/sbin:/usr/bin bash -c '
        IFS=: read -r _ _ uid gid _ HOME _ < <(getent passwd "$USER"); export HOME; cd
        exec setpriv --reuid "$uid" --regid "$gid" --init-groups "$@"' - "${@:2}"
}
anna() { on anna@login "$@"; }

# The head, which runs no jobs, a submit host, and so many nodes.
cluster() {
    local number line
    machine head && plug head private 10.7.0.1 fd07::1 && plug head public 10.8.0.1
    machine login && plug login public 10.8.0.2
    line=$(on head pawl up --listen --no-jobs --detach)
    on login sh -c "$(on head pawl token --role submit)" >/dev/null
    for number in $(seq "$1"); do
        machine "n$number" && plug "n$number" private "10.7.0.1$number"
        on "n$number" sh -c "$line" >/dev/null
        on head qmgr -c "set node n$number resources_available.ncpus=4"
    done
}

# partition HOST, heal HOST: drops every packet to and from a host, and lets them through again.
partition() {
    on "$1" nft -f - <<'END'
table inet cut {
    chain in { type filter hook input priority 0; iifname != "lo" drop; }
    chain out { type filter hook output priority 0; oifname != "lo" drop; }
}
END
}
heal() { on "$1" nft delete table inet cut; }

# start_munge HOST KEY
start_munge() {
    on "$1" sh -c "install -d /run/munge; install -m 600 $2 /run/munge/key
        munged --force --key-file /run/munge/key --log-file /run/munge/log --seed-file /run/munge/seed" >/dev/null 2>&1
}

kill_server() { on head sh -c 'xargs kill -9 </var/spool/pawl/server_priv/server.lock'; }
kill_agent() { on "$1" sh -c 'cat /var/spool/pawl/nodes/*/mom_priv/mom.lock | xargs kill -9'; }

job_attr() { on head qstat -xf -F json "$1" | jq -r ".Jobs[].$2"; }
wait_state() { eventually says "^$2\$" job_attr "$1" job_state; }
node_state() { on head pbsnodes -F json "$1" | jq -r '.nodes[].state'; }
wait_node() { eventually says "$2" node_state "$1"; }

# A line for a script: says that it has begun, and waits until `release` is called.
# shellcheck disable=SC2016,SC2034 # For the cases' jobs.
PAUSE='touch /srv/shared/up.$PBS_JOBID; until [ -e /srv/shared/go.$PBS_JOBID ]; do sleep 0.1; done'
wait_up() { eventually test -e "/srv/shared/up.$1"; }
release() { touch "/srv/shared/go.$1"; }
