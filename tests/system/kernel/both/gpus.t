GPUs are found, handed out one by one, and denied by the kernel. The device files are real, with the numbers of
/dev/full, /dev/random and /dev/kmsg.

  $ . "$WORK/lib.sh"; export LD_LIBRARY_PATH=$WORK/lib
  $ mount -t tmpfs -o mode=755 tmpfs /dev; ln -s /proc/self/fd /dev/fd
  $ device() { mkdir -p "$(dirname /dev/$1)"; mknod -m 666 /dev/$1 c $2 $3; }
  $ device null 1 3; device urandom 1 9; device nvidiactl 1 5; device fuse 10 229; device nvidia0 1 7; device nvidia1 1 8
  $ LOOK='probe open /dev/nvidia[01] /dev/nvidiactl; echo "sees [$CUDA_VISIBLE_DEVICES]" $(cat $PBS_GPUFILE)'
  $ pawl up --detach >/dev/null; pbsnodes box | grep -E 'available.*gpu'
       resources_available.gpu_mem = 83886080kb
       resources_available.gpu_model = NVIDIA_A100,NVIDIA_H100
       resources_available.ngpus = 2
  $ job -l ngpus=0 "$LOOK"
  opens: /dev/nvidiactl
  sees []
  $ first=$(submit -l ngpus=1 "$LOOK; $PAUSE"); wait_up $first; cat $first.box.OU
  opens: /dev/nvidia0 /dev/nvidiactl
  sees [0] box-gpu0
  $ job -l nodes=1:gpus=1 "$LOOK"
  opens: /dev/nvidia1 /dev/nvidiactl
  sees [0] box-gpu0
  $ eventually says 1048576kb job_attr $first resources_used.gpu_mem
  $ release $first; wait_state $first F; job_attr $first resources_used.gpupercent
  [1-5]\d (re)
  $ job -l ngpus=2 "$LOOK"
  opens: /dev/nvidia0 /dev/nvidia1 /dev/nvidiactl
  sees [0,1] box-gpu0 box-gpu1

A job chooses by model or by memory.

  $ job -l select=1:ngpus=1:gpu_model=h100 'probe open /dev/nvidia[01]'
  opens: /dev/nvidia1
  $ job -l select=1:ngpus=1:gpu_mem=50gb 'probe open /dev/nvidia[01]'
  opens: /dev/nvidia1

Enabling pbs_cgroups with the file as it is exported changes nothing.

  $ cgroups .; node_attr box unenforced; job "$LOOK" | grep -c nvidia[01]
  null
  0
  [1]

OpenPBS's recipe works as it is, and its list of devices counts.

  $ job 'probe open /dev/fuse'
  opens: /dev/fuse
  $ qmgr -c 'create resource ngpus type=long, flag=nh'
  $ cgroups '.cgroup.devices.enabled = true | .cgroup.devices.allow = ["b *:* m", "c *:* m", ["nvidiactl", "rwm"]]'
  $ job -l select=1:ngpus=1 "$LOOK; probe open /dev/fuse"
  opens: /dev/nvidia0 /dev/nvidiactl
  sees [0] box-gpu0
  opens:
  $ qmgr -c 'set hook pbs_cgroups enabled = false'

A declared count overrides what was found.

  $ qmgr -c 'set node box resources_available.ngpus = 1'
  $ job_attr $(submit -l ngpus=2 true) comment
  Can Never Run: Insufficient amount of resource: ngpus (R: 2 A: 1 T: 1)
  $ pawl down; rm -r /var/spool/pawl

Each node of a wide job has its own.

  $ pawl up --node a:ncpus=1:ngpus=1 --node b:ncpus=1:ngpus=1 --detach >/dev/null
  $ job -l nodes=2:gpus=1 "pbsdsh -s -- sh -c '$LOOK'"
  opens: /dev/nvidia0 /dev/nvidiactl
  sees [0] a-gpu0 b-gpu0
  opens: /dev/nvidia1 /dev/nvidiactl
  sees [0] a-gpu0 b-gpu0
  $ pawl down; rm -r /var/spool/pawl

MIG instances are GPUs of their own, and go by their ids.

  $ MIG=1 pawl up --detach >/dev/null; node_attr box resources_available.ngpus
  3
  $ job -l select=1:ngpus=2:gpu_model=3g.20gb "$LOOK"
  opens: /dev/nvidia0 /dev/nvidiactl
  sees [MIG-10,MIG-11] box-gpu0 box-gpu1
  $ pawl down; rm -r /var/spool/pawl; unset LD_LIBRARY_PATH

AMD's are found in sysfs.

  $ mount -t tmpfs tmpfs /sys/class; device kfd 1 5
  $ for n in 0 1; do
  >   card=/sys/class/drm/renderD12$((8 + n))/device; mkdir -p $card/drm/renderD12$((8 + n)); device dri/renderD12$((8 + n)) 1 $((7 + n))
  >   echo 0x1002 >$card/vendor; echo "Instinct MI2${n}0" >$card/product_name; echo $((64 << 30)) >$card/mem_info_vram_total
  > done
  $ pawl up --detach >/dev/null
  $ job -l select=1:ngpus=1:gpu_model=mi210 'probe open /dev/dri/* /dev/kfd; env | grep _VISIBLE_'
  opens: /dev/dri/renderD129 /dev/kfd
  ROCR_VISIBLE_DEVICES=0
  $ pawl down
