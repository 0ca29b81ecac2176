Accounts that exist only in NSS, with a domain in the name and a blank in the group.

  $ . "$WORK/lib.sh"; cluster 1
  $ for host in login n1; do on $host sh -s <<'END'
  > mount -t tmpfs tmpfs /var/lib/extrausers
  > printf '%s\n' 'DOM\carla:x:70001:70000::/home/DOM/carla:/bin/bash' >/var/lib/extrausers/passwd
  > printf '%s\n' 'domain users:x:70000:' 'lab staff:x:70002:DOM\carla' >/var/lib/extrausers/group
  > sed -i -E 's/^(passwd|group):.*/\1: files extrausers/' /etc/nsswitch.conf
  > install -d -m 700 -o 70001 -g 70000 /home/DOM/carla
  > END
  > done
  $ carla() { on 'DOM\carla@login' "$@"; }
  $ carla pawl run -- id
  uid=70001(DOM\carla) gid=70000(domain users) groups=70000(domain users),70002(lab staff)
  $ J=$(carla qsub -W block=true -W 'group_list=lab staff' -o out -- id -gn); carla cat out; job_attr $J Job_Owner
  lab staff
  DOM\carla@login
  $ carla qstat -x -u 'DOM\carla' | grep -c workq
  2

Homes that are closed to root, as under NFS's root_squash: these agents cannot override a file's mode.

  $ for host in login n1; do kill_agent $host; on $host setpriv --bounding-set=-dac_override,-dac_read_search pawl up --detach; done
  $ on n1 setpriv --bounding-set=-dac_override,-dac_read_search ls /home/anna
  ls: cannot open directory '/home/anna': Permission denied
  [2]
  $ on anna@n1 mkdir -p inner; on n1 sed -i 's#:/home/anna:#:/home/anna/inner:#' /etc/passwd
  $ anna sh -c 'echo in >input'; anna qsub -z -W block=true,stagein=copy@login:input -j oe -o out -- sh -c 'pwd; cat copy'; anna cat out
  /home/anna/inner
  in

MUNGE proves who a user is on a host with no agent, once a manager allows it.

  $ machine old; plug old public 10.8.0.3; head -c 128 /dev/urandom >/srv/shared/realm
  $ start_munge head /srv/shared/realm; start_munge old /srv/shared/realm
  $ old() { on anna@old env PBS_DEFAULT=10.8.0.1 pawl "$@"; }
  $ old qsub -- true
  qsub: cannot connect to server 10.8.0.1 (errno=15010)
  [255]
  $ on head qmgr -c 'set server munge = true'; old qsub -z -W block=true -j oe -o /srv/shared/munged -- id -un; cat /srv/shared/munged
  anna
  $ on old env PBS_DEFAULT=10.8.0.1 pawl qmgr -z -c 'set server comment = mine'
  [175]
  $ machine foreign; plug foreign public 10.8.0.4; head -c 128 /dev/urandom >/srv/shared/other; start_munge foreign /srv/shared/other
  $ on anna@foreign env PBS_DEFAULT=10.8.0.1 pawl qsub -- true
  qsub: cannot connect to server 10.8.0.1 (errno=15010)
  [255]
