A home on NFS is used by one host at a time. Here statfs is made to report NFS, and the second host has a name and processes of its own.

  $ . "$WORK/lib.sh"; cc -shared -fPIC -o nfs.so -x c - <<'END'
  > #define _GNU_SOURCE
  > #include <dlfcn.h>
  > #include <string.h>
  > #include <sys/vfs.h>
  > #define AS_NFS(call) int call(const char *path, struct call *found) { \
  >     int result = ((int (*)(const char *, struct call *))dlsym(RTLD_NEXT, #call))(path, found); \
  >     if (!strncmp(path, "/home/", 6)) found->f_type = 0x6969; \
  >     return result; }
  > AS_NFS(statfs) AS_NFS(statfs64)
  > END
  $ export -f as anna; export LD_PRELOAD=/srv/nfs.so; OWN=/home/anna/.local/state/pawl; echo 'echo $PBS_JOBID' >hello
  $ elsewhere() { unshare --uts --pid --fork --mount-proc bash -c 'hostname login2; anna "$@"' - "$@"; }
  $ anna pawl up -- pawl run hello
  1.box
  $ anna pawl up --detach; for verb in down 'up --detach' 'backup saved'; do elsewhere pawl $verb --home $OWN 2>&1 | cut -d';' -f1; done | uniq -c
        3 pawl: /home/anna/.local/state/pawl is on a network file system, and in use on box
  $ anna pawl run hello
  2.box

The first command of the README works on the second host all the same, in a home beside that one. Commands there name the first host.

  $ for command in $OWN/bin/qstat 'pawl down'; do elsewhere script -qc "$command" /dev/null </dev/null | grep -o 'the cluster in .* runs on box'; done
  the cluster in /home/anna/.local/state/pawl runs on box
  the cluster in /home/anna/.local/state/pawl runs on box
  $ elsewhere pawl up -- pawl run hello 2>&1 | sed 's|/home/anna/.local/state/||g'; ls /home/anna/.local/state
  pawl: the cluster in pawl runs on box, and its socket works only there; this is another, with a queue of its own, in pawl-login2
  1.login2
  pawl
  pawl-login2

Daemons that were started before there were claims are known by their locks.

  $ mv $OWN/host claim; elsewhere pawl down --home $OWN 2>&1 | cut -d';' -f1; mv claim $OWN/host; anna pawl run hello
  pawl: the daemons of /home/anna/.local/state/pawl run on another host or in another container
  3.box

Once the cluster is down, any host can take it up.

  $ anna pawl down; elsewhere pawl up --home $OWN -- pawl run hello
  4.box
