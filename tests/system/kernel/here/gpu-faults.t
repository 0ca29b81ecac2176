A GPU that fails is taken out alone, and a driver that fails holds up nothing else.

  $ . "$WORK/lib.sh"; mkdir faults; export LD_LIBRARY_PATH=$WORK/lib NVML_FAULTS=/srv/faults
  $ mount -t tmpfs -o mode=755 tmpfs /dev; ln -s /proc/self/fd /dev/fd
  $ device() { mknod -m 666 /dev/$1 c $2 $3; }
  $ device null 1 3; device urandom 1 9; device nvidia0 1 7; device nvidia1 1 8
  $ LOOK='probe open /dev/nvidia[01]; echo "sees [$CUDA_VISIBLE_DEVICES]" $CUDA_DEVICE_ORDER $(cat $PBS_GPUFILE)'
  $ comment() { eventually says "$1" node_attr box comment; node_attr box comment; }

Until the driver is loaded the node says so, no job can open a card, and a declared GPU is not handed out.

  $ touch faults/unloaded; pawl up --node box:ncpus=4:ngpus=2 --detach >/dev/null; node_attr box gpu_discovery
  the NVIDIA GPUs cannot be used: the driver is not loaded (DRIVER_NOT_LOADED)
  $ first=$(submit -l ngpus=1 "$LOOK; $PAUSE"); job "$LOOK"; job_attr $first job_state
  opens:
  sees [] PCI_BUS_ID
  Q
  $ rm faults/unloaded; device nvidiactl 1 5; wait_up $first; cat $first.box.OU; node_attr box gpu_discovery
  opens: /dev/nvidia0
  sees [0] PCI_BUS_ID box-gpu0
  0: NVIDIA_A100 GPU-1 at 0000:e1:00.0; 1: NVIDIA_H100 GPU-2 at 0000:e2:00.0

NVML stays open while the job's load is sampled.

  $ : >faults/inits; eventually says 1048576kb job_attr $first resources_used.gpu_mem; wc -l <faults/inits
  0

Root's prologue and epilogue see every card, and are told the job's by its UUID. The owner's are inside the job.

  $ for name in prologue epilogue prologue.user; do script $MOM/$name <<<"echo $name \$CUDA_VISIBLE_DEVICES >>/srv/seen"; done
  $ install -m 666 /dev/null seen; second=$(submit -l ngpus=1 true); wait_state $second F; cat seen; rm $MOM/*logue*
  prologue GPU-2
  prologue.user 0
  epilogue GPU-2

A suspended job's GPU is still assigned.

  $ qsig -s suspend $first; wait_state $first S; { pbsnodes box; qstat -Bf; qstat -Qf; } | grep -c 'assigned.ngpus = 1'
  3
  $ qsig -s resume $first; second=$(submit -l ngpus=1 "$PAUSE"); wait_up $second; release $first; wait_state $first F

A lost card is shown with the reason, also by a new agent. Its number is not given to the other card, which has a job.

  $ touch faults/lost.1; comment lost
  GPU 0 is out of service: lost from the bus (GPU_IS_LOST) [GPU-1]
  $ pawl up --restart --detach >/dev/null; pawl top --once | grep 'out of'; pawl doctor | grep -A1 FAULT.gpus
  box: GPU 0 is out of service: lost from the bus (GPU_IS_LOST) [GPU-1]
  FAULT gpus            box: GPU 0 is out of service: lost from the bus (GPU_IS_LOST) [GPU-1]
                        To mend it: mend or reset the card or its driver; it then comes back by itself
  $ third=$(submit -l ngpus=1 "$LOOK"); job true; job_attr $third job_state; pbsnodes -aSj | awk '$1 == "box" { print $9 }'
  Q
  0/2
  $ pawl top --json | jq -c '.nodes[0] | .load.gpus, [.gpus[].out_of_service]'
  {"used":1,"total":1}
  ["lost from the bus (GPU_IS_LOST)",null]

The same holds if the agent has lost its file of numbers. The card is used again once it is well.

  $ rm /var/spool/pawl/gpus.json; pawl up --restart --detach >/dev/null; node_attr box gpu_discovery
  1: NVIDIA_H100 GPU-2 at 0000:e2:00.0; a GPU cannot be used: lost from the bus (GPU_IS_LOST)
  $ rm faults/lost.1; wait_state $third F; cat $third.box.OU; node_attr box comment
  opens: /dev/nvidia0
  sees [0] PCI_BUS_ID box-gpu0
  null
  $ release $second; wait_state $second F

An operator takes a card out, and the agent then lets go of NVML, so that the card can be reset.

  $ has_monitor() { grep -qsa '^pawl-gpu-monitor' /proc/[0-9]*/cmdline; }; eventually has_monitor
  $ qmgr -c 'set node box offline_gpus += 0000:e1:00.0'; node_attr box comment; job -l ngpus=1 'probe open /dev/nvidia[01]'
  GPU 0 is out of service: listed in offline_gpus [GPU-1]
  opens: /dev/nvidia1
  $ eventually not has_monitor; qmgr -c 'set node box offline_gpus += 7' 2>&1 | grep -c 'Illegal attribute'
  1
  $ qmgr -c 'set node box offline_gpus -= 0'; job -l ngpus=2 "$LOOK"
  opens: /dev/nvidia0 /dev/nvidia1
  sees [0,1] PCI_BUS_ID box-gpu0 box-gpu1

With all of them out, NVML is not opened at all, even when the driver goes.

  $ qmgr -c 'set node box offline_gpus = "0,1"'; comment not.checked; : >faults/inits; rm /dev/nvidiactl
  GPUs 0,1 are out of service: not checked while all are listed in offline_gpus
  $ job 'sleep 3'; wc -l <faults/inits; device nvidiactl 1 5
  0
  $ qmgr -c 'unset node box offline_gpus'; job -l ngpus=2 'probe open /dev/nvidia[01]'
  opens: /dev/nvidia0 /dev/nvidia1

Bad memory takes a card out, and a library that crashes takes out all.

  $ touch faults/unmappable.2; comment memory
  GPU 1 is out of service: bad memory could not be remapped [GPU-2]
  $ touch faults/crashing; comment died; rm faults/unmappable.2 faults/crashing
  GPUs 0,1 are out of service: the process that asks the GPU driver died

With a driver that hangs, the agent starts, runs other jobs and stops. It tries again by itself.

  $ touch faults/hung; timeout 60 pawl up --restart --detach >/dev/null; job "$LOOK"; node_attr box comment
  opens:
  sees [] PCI_BUS_ID
  GPUs 0,1 are out of service: the GPU driver did not answer within * s (glob)
  $ xargs kill <$MOM/mom.lock; eventually not has_monitor; eventually flock -n $MOM/mom.lock true
  $ pawl up --detach >/dev/null; rm faults/hung; job -l ngpus=1 'probe open /dev/nvidia[01]'
  opens: /dev/nvidia0
  $ pawl down
