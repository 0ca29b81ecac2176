The packages, and the .deb in a clean Debian.

  $ . "$WORK/lib.sh"
  $ CARGO_TARGET_DIR=/srv "$SOURCE/packaging/build" --from "$BUILT"
  /srv/packages/pawl-*-1.x86_64.rpm (glob)
  /srv/packages/pawl_*_amd64.deb (glob)
  $ lintian --allow-root --display-level '=error' packages/*.deb
  $ rpm -qlp packages/*.rpm | grep -cxE '/usr/(bin/qsub|lib64/(libtorque.so.2|security/pam_pawl.so)|lib/systemd/system/pbs_mom.service|share/man/man1/qstat.1.gz)'
  5
  $ mkdir upper work debian; mount -t overlay -o lowerdir=/opt/pawl-tests/debian,upperdir=upper,workdir=work overlay debian
  $ for folder in proc sys dev; do mount --rbind /$folder debian/$folder; done; mount --bind packages debian/mnt
  $ inside() { chroot debian env -i HOME=/root PATH=/usr/sbin:/usr/bin bash -lc "$*"; }
  $ inside 'echo 127.0.0.1 box >/etc/hosts; useradd -m carla; echo PBS_EXEC=/opt/pbs >/etc/pbs.conf; dpkg -i /mnt/*.deb' >log || cat log
  $ carla() { inside "su - carla -c '$*'"; }

It runs an MPI job, and the commands are where old scripts look.

  $ ip link add eth0 type veth peer name eth1; ip address add 10.9.0.1/24 dev eth0; ip link set eth0 up; ip link set eth1 up
  $ mpicc.openmpi -o debian/home/carla/ranks "$SOURCE/examples/allreduce.c"
  $ inside pawl up --detach --node n1:ncpus=2 --node n2:ncpus=2; echo 'mpirun ./ranks' >debian/home/carla/job
  $ without_noise carla pawl run -l nodes=2:ppn=2 job
  4 ranks on 2 hosts: sum 6
  $ carla '$PBS_EXEC/bin/qstat --version; . /etc/pbs.conf; $PBS_EXEC/sbin/pbsnodes -l'
  pbs_version = 23.06.06
  $ inside '. /usr/share/bash-completion/completions/qsub; COMP_WORDS=(qsub -W) COMP_CWORD=1; _qsub qsub -W qsub; echo $COMPREPLY'
  -W

C programs compile against what it installed, with the flags that it gives.

  $ for name in pbs torque; do
  >     cc -o debian/tmp/$name "$SOURCE/tests/system/clients/workloads/batch.c" -Ldebian/usr/lib/x86_64-linux-gnu \
  >         $(PKG_CONFIG_SYSROOT_DIR=debian PKG_CONFIG_LIBDIR=debian/usr/lib/x86_64-linux-gnu/pkgconfig pkg-config --cflags --libs $name)
  > done
  $ cc -o debian/tmp/tasks "$SOURCE/tests/system/clients/workloads/tasks.c" $(inside pbs-config --cflags --libs | sed 's,/usr,debian&,')
  $ carla 'echo "exit 3" >failing.sh; echo "sleep 300" >endless.sh; /tmp/pbs; /tmp/torque; echo /tmp/tasks | pawl run -l nodes=2' | grep ended
  second ended with 3
  second ended with 3
  ended with 3
  ended with 3
  ended with 265

Installing over it keeps a running job, and removing it keeps the data.

  $ job=$(carla 'echo "touch up; until [ -e go ]; do sleep 0.1; done; pbsdsh -n 1 echo still here" | qsub -l nodes=2 -o out'); eventually test -e debian/home/carla/up
  $ inside 'dpkg -i /mnt/*.deb >/dev/null; pawl up --detach --restart'; touch debian/home/carla/go; carla pawl wait $job; cat debian/home/carla/out
  *.box succeeded: * (glob)
  still here
  $ carla 'qsub -h -N kept job >/dev/null'; inside 'pawl down; dpkg --purge pawl >/dev/null; ls /opt; type qsub'
  bash: line 1: type: qsub: not found
  [1]
  $ inside 'dpkg -i /mnt/*.deb >/dev/null; pawl up -- qstat' | grep -c kept
  1

OpenPBS's guide leads to a cluster that runs jobs, and makes nothing setuid that could use it.

  $ inside 'rm -r /etc/pbs.conf /var/spool/pawl; /opt/pbs/libexec/pbs_postinstall'
  /etc/pbs.conf makes this machine a head. With PBS_START_MOM=1 there, it runs jobs too.
  Start it with: /etc/init.d/pbs start
  $ inside 'sed -i s/MOM=0/MOM=1/ /etc/pbs.conf; chmod 4755 /opt/pbs/sbin/pbs_iff /opt/pbs/sbin/pbs_rcp; /etc/init.d/pbs start'
  $ carla 'echo hostname | pawl run'; inside 'stat -c %a /usr/bin/pawl; ls -d /var/spool/*/layout.json; /etc/init.d/pbs stop'
  box
  755
  /var/spool/pbs/layout.json

What an OpenPBS has left stays as it is, even a link to a folder that is not mounted.

  $ inside 'dpkg --purge pawl >/dev/null; mkdir /opt/pbs; ln -s /apps/pbs/init /etc/init.d/pbs; dpkg -i /mnt/*.deb >/dev/null'
  $ inside 'dpkg --purge pawl >/dev/null; stat -c %F /opt/pbs; ls -A /opt/pbs; readlink /etc/init.d/pbs'
  directory
  /apps/pbs/init
