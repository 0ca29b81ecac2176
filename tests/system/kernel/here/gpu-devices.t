Which devices count as GPUs, and which a job may open. The files are real, with the numbers of /dev/zero, /dev/full and
their kin, or of drivers that this kernel lacks.

  $ . "$WORK/lib.sh"; mkdir faults; export LD_LIBRARY_PATH=$WORK/lib NVML_FAULTS=/srv/faults
  $ mount -t tmpfs -o mode=755 tmpfs /dev; ln -s /proc/self/fd /dev/fd
  $ for folder in /sys/class /sys/bus/pci/devices /proc/driver; do mount -t tmpfs -o mode=755 tmpfs $folder; done
  $ device() { mkdir -p "$(dirname /dev/$1)"; mknod -m 666 /dev/$1 c $2 $3; }
  $ put() { mkdir -p "$(dirname "$1")"; printf '%s\n' "${@:2}" >"$1"; }
  $ device null 1 3; device urandom 1 9
  $ DENIED='denied() { for file; do head -c 0 $file 2>&1 | grep -q "not permitted" && echo denied $file; done; true; }'
  $ again() { pawl down; rm -rf /var/spool/pawl /srv/up.* /srv/go.* /srv/*.OU /dev/nvidia*; }

A node that has only the driver's library says so, and that is no fault.

  $ touch faults/unloaded; pawl up --detach >/dev/null; node_attr box comment; pawl doctor | grep gpus; again
  null
  note  gpus            box: no GPU was found: the driver is not loaded (DRIVER_NOT_LOADED)

A job that starts before the driver cannot open the cards on the bus once their files are made.

  $ for bus in e1 e2; do put /sys/bus/pci/devices/0000:$bus:00.0/vendor 0x10de; put /sys/bus/pci/devices/0000:$bus:00.0/class 0x030200; done
  $ pawl up --detach >/dev/null; early=$(submit "$DENIED; $PAUSE; denied /dev/nvidia*"); wait_up $early
  $ device nvidia0 195 0; device nvidia1 195 1; device nvidiactl 195 255; release $early; wait_state $early F; cat $early.box.OU
  denied /dev/nvidia0
  denied /dev/nvidia1
  $ again; rm faults/unloaded

A container that was given no GPU has its host's on the bus, and no library. That is no fault either.

  $ for card in /sys/bus/pci/devices/*; do ln -s ../nvidia $card/driver; done
  $ LD_LIBRARY_PATH= pawl up --detach >/dev/null; node_attr box comment; again; rm -r /sys/bus/pci/devices/*
  null

Cards that work without NVML go to the jobs that ask for a declared GPU, and to no others.

  $ device nvidia0 1 7; LD_LIBRARY_PATH= pawl up --node box:ncpus=1:ngpus=1 --detach >/dev/null
  $ job -l ngpus=1 "$DENIED; denied /dev/nvidia0"; job "$DENIED; denied /dev/nvidia0"; again
  denied /dev/nvidia0

The files of MIG instances and of unified memory are made on demand. A job gets its own and no others, also under a list.

  $ put devices 'Character devices:' '4000 nvidia-caps' '4001 nvidia-uvm'; mount --bind devices /proc/devices
  $ put /proc/driver/nvidia-caps/mig-minors 'gpu0/gi0/access 3' 'gpu0/gi0/ci0/access 4' 'gpu0/gi1/access 12' 'gpu0/gi2/access 21'
  $ MIG=1 pawl up --detach >/dev/null
  $ on_demand() {
  >   id=$(submit -l ngpus=1 "$DENIED; $PAUSE; denied /dev/nvidia-uvm /dev/nvidia-caps/*"); wait_up $id
  >   device nvidia-uvm 4001 0; for minor in 3 4 12 21; do device nvidia-caps/nvidia-cap$minor 4000 $minor; done
  >   release $id; wait_state $id F; cat $id.box.OU; rm -r /dev/nvidia-*
  > }
  $ on_demand
  denied /dev/nvidia-caps/nvidia-cap12
  denied /dev/nvidia-caps/nvidia-cap21
  $ cgroups '.cgroup.devices.enabled = true | .cgroup.devices.allow = ["c *:* m"]'; on_demand
  denied /dev/nvidia-caps/nvidia-cap12
  denied /dev/nvidia-caps/nvidia-cap21
  $ again; unset LD_LIBRARY_PATH

AMD's cards are denied before their driver has loaded, too.

  $ put /sys/bus/pci/devices/0000:02:00.0/vendor 0x1002; put /sys/bus/pci/devices/0000:02:00.0/class 0x120000
  $ pawl up --detach >/dev/null; node_attr box comment; device dri/renderD140 226 140; job "$DENIED; denied /dev/dri/*"
  the AMD GPUs cannot be used: the driver is not loaded
  denied /dev/dri/renderD140
  $ again; rm -r /dev/dri /sys/bus/pci/devices/*

A Ryzen's graphics do not count, and an MI300 has one GPU for each partition. The third render node has no partition now.

  $ render() { mkdir -p /srv/sys/$2 /sys/class/drm/renderD$1; ln -s /srv/sys/$2 /sys/class/drm/renderD$1/device; device dri/renderD$1 226 $1; }
  $ kfd() {
  >   put /sys/class/kfd/kfd/topology/nodes/$1/properties 'cpu_cores_count 0' "location_id $3" 'domain 0' "drm_render_minor $2"
  >   put /sys/class/kfd/kfd/topology/nodes/$1/mem_banks/0/properties "size_in_bytes $4"
  > }
  $ device kfd 1 5; kfd 0 0 0 0; render 128 0000:01:00.0; kfd 1 128 256 $((4 << 30)); cd /srv/sys/0000:01:00.0
  $ put vendor 0x1002; put mem_info_vram_total $((4 << 30)); put hwmon/hwmon1/in1_label vddnb; cd /srv
  $ pawl up --detach >/dev/null; node_attr box resources_available.ngpus; job "$DENIED; denied /dev/dri/*; env | grep -c _VISIBLE_; true"
  null
  0
  $ again; render 129 0000:02:00.0; render 130 amdgpu_xcp_0; render 131 amdgpu_xcp_1; cd /srv/sys/0000:02:00.0
  $ put vendor 0x1002; put product_name 'Instinct MI300X'; put unique_id 00ab; put mem_info_vram_total $((192 << 30)); cd /srv
  $ kfd 2 129 512 $((98144 << 20)); kfd 3 130 513 $((98144 << 20)); pawl up --detach >/dev/null; pbsnodes box | grep -E 'available.*gpu|gpu_disc'
       resources_available.gpu_mem = 100663296kb
       resources_available.gpu_model = Instinct_MI300X
       resources_available.ngpus = 2
       gpu_discovery = 0: Instinct_MI300X GPU-00ab/0 at 0000:02:00.0; 1: Instinct_MI300X GPU-00ab/1 at 0000:02:00.0
  $ script $MOM/prologue <<<'env | grep _VISIBLE_ >/srv/seen'; qmgr -c 'set node box offline_gpus = 0'
  $ job -l ngpus=1 -v CUDA_VISIBLE_DEVICES=3 "$DENIED; denied /dev/dri/*; env | grep _VISIBLE_"; cat seen
  denied /dev/dri/renderD128
  denied /dev/dri/renderD129
  denied /dev/dri/renderD131
  ROCR_VISIBLE_DEVICES=0
  ROCR_VISIBLE_DEVICES=2

A card in a reset does not give its UUID. It is out of service, and does not come back as another.

  $ id=/srv/sys/0000:02:00.0/unique_id; mkdir $id.hidden; ln -s $id.hidden $id.new; mv -T $id.new $id
  $ eventually says listed.by node_attr box comment; node_attr box comment
  GPUs 0,1 are out of service: no longer listed by the driver
  $ echo 00ab >$id.new; mv -T $id.new $id; eventually says offline_gpus node_attr box comment

So is a card that leaves sysfs.

  $ rm -r /sys/class/drm/renderD129; eventually says listed.by node_attr box comment; node_attr box comment
  GPUs 0,1 are out of service: no longer listed by the driver
  $ pawl down
