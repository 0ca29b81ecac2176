Names with a domain, as sssd and winbind give them, work in commands, lists, limits and mail. The account `a` is someone else.

  $ . "$WORK/lib.sh"; machine head
  $ on head sh -s <<'END'
  > uid=70000
  > for name in a a@ad.example.org 'DOM\carla'; do
  >     uid=$((uid + 1))
  >     printf '%s\n' "$name:x:$uid:$uid::/home/$name:/bin/bash" >>/etc/passwd
  >     printf '%s\n' "$name:x:$uid:" >>/etc/group
  >     install -d -m 700 -o $uid -g $uid "/home/$name"
  > done
  > printf '%s\n' 'lab@ad.example.org:x:70010:a@ad.example.org' 'DOM\lab:x:70011:DOM\carla' >>/etc/group
  > END
  $ on head pawl up --detach --node n1:ncpus=8 >/dev/null
  $ AD=a@ad.example.org; NT='DOM\carla'
  $ as() { on "$1@head" "${@:2}"; }
  $ manage() { on head qmgr -c "$1"; }
  $ hold() { as "$1" qsub -h "${@:2}" -- true >/dev/null 2>&1 && echo accepted || echo refused; }

Jobs, with their groups, and with files in a home that has such a name.

  $ try() { as "$1" sh -c 'echo in >input'; as "$1" qsub -z -W block=true -u "$1" -W "group_list=$2" -W "stagein=/home/$1/copy@head:/home/$1/input" -o "/home/$1/out" -- sh -c 'id -un; id -gn; cat copy'; as "$1" cat out; }
  $ try $AD lab@ad.example.org; try $NT 'DOM\lab'
  a@ad.example.org
  lab@ad.example.org
  in
  DOM\carla
  DOM\lab
  in
  $ hold $AD -u $AD@head; hold $AD -u a; hold a -u $NT; hold $NT; hold a
  accepted
  refused
  refused
  accepted
  accepted

Listings. Jobs 1 and 3 are of the first account, 2 and 4 of the second, and 5 is a's.

  $ for name in $AD $AD@head $NT $NT@head a a@head "$AD,$NT"; do
  >     echo $(as a qselect -u $name) / $(as a qstat -x -u $name | grep -o '^[0-9]*')
  > done
  3.head / 1 3
  3.head / 1 3
  4.head / 2 4
  4.head / 2 4
  5.head / 5
  5.head / 5
  3.head 4.head / 1 2 3 4
  $ for name in $AD $NT; do on head pawl history --user $name --json | jq -r '.[].user'; as a showq -u $name | grep -o '^[0-9]\+ '| grep -c '[345]'; done
  a@ad.example.org
  1
  DOM\carla
  1
  $ as $AD tracejob 1 | grep -q 'Job: 1.head' && as $NT tracejob 2 | grep -q 'Job: 2.head'
  $ as a qdel 3 2>/dev/null || as $AD qdel 3; as $NT qdel 4; as a qdel 5

Access lists, which also survive being printed and read again.

  $ all() { echo $(hold $AD "$@") $(hold $NT "$@") $(hold a "$@"); }
  $ manage 'create queue q queue_type = execution, enabled = true, acl_user_enable = true'
  $ for list in $AD $NT "$AD@head,$NT@*" "-$AD,-$NT,*" a; do manage "set queue q acl_users = \"$list\""; all -q q; done
  accepted refused refused
  refused accepted refused
  accepted accepted refused
  refused refused accepted
  refused refused accepted
  $ manage 'set queue q acl_user_enable = false, acl_group_enable = true, acl_groups = "lab@ad.example.org,DOM\lab"'
  $ manage 'print queue q' >saved; on head qdel $(on head qselect); manage 'delete queue q'; on head qmgr <saved >/dev/null; all -q q
  accepted accepted refused
  $ manage "set server managers = \"$AD@head,$NT@*\""
  $ for name in $AD $NT a; do as $name qmgr -c 'set server comment = mine' >/dev/null 2>&1 && echo manager || echo user; done | xargs
  manager manager user
  $ manage 'unset server managers'

Limits, and a reservation's users.

  $ on head qdel $(on head qselect); manage "set server max_queued = \"[u:$AD=1],[u:$NT=2]\""; all; all; all
  accepted accepted accepted
  refused accepted accepted
  refused refused accepted
  $ on head qdel $(on head qselect); manage 'unset server max_queued'
  $ R=$(on head pbs_rsub -R $(date -d "1 hour" +%Y%m%d%H%M) -D 30 -U "$AD,$NT" -l select=1:ncpus=1); eventually says ' (CO|RN) ' on head pbs_rstat; all -q ${R%%.*}
  accepted accepted refused

Mail goes to a name that is an address as it is. Any other is quoted, or loses its Windows domain to mail_domain.

  $ printf '#!/bin/sh\ncat >/dev/null; printf "%%s\\n" "$3" >>/srv/shared/mailed\n' >/srv/shared/mailer; chmod 755 /srv/shared/mailer
  $ manage 'set server mailer = /srv/shared/mailer'
  $ mails() { rm -f /srv/shared/mailed; as "$1" qsub -z -m e "${@:2}" -- true; eventually test -s /srv/shared/mailed; cat /srv/shared/mailed; }
  $ mails $AD; mails $NT; manage 'set server mail_domain = example.org'; mails $AD; mails $NT; mails a -M $NT
  a@ad.example.org
  "DOM\\carla"@head
  a@ad.example.org
  carla@example.org
  carla@example.org
