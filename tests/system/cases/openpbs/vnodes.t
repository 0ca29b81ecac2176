A file defines vnodes, which jobs use singly and together.

  $ . "$CONFORMANCE/lib.sh"
  $ qmgr -c 'unset node n1 resources_available.ncpus, resources_available.mem'
  $ printf '%s\n' '$configversion 2' 'n1: resources_available.'{ncpus,mem}=0 'n1['{0,1}']: resources_available.'{ncpus=2,mem=4gb} >halves
  $ pbs_mom -H n1 -s insert halves halves; pbs_mom -H n1 -s list; pbs_mom -H n1 -s show halves | cmp - halves
  halves
  $ momctl -h n1 -r LOCAL:; eventually pbsnodes -v 'n1[1]' >/dev/null 2>&1
  $ pbsnodes -av | grep '^[^ ]' | xargs; pbsnodes -a | grep '^[^ ]' | xargs; pbsnodes -H n1 | grep '^[^ ]' | xargs
  n1 n2 n1[0] n1[1]
  n1 n2
  n1 n1[0] n1[1]

A chunk that is larger than a vnode is still one chunk on one host.

  $ J=$(sleeper -l select=1:ncpus=3:mem=1gb:host=n1); wait_up $J
  $ job_attr $J exec_vnode; job_attr $J exec_host
  (n1[0]:mem=1048576kb:ncpus=2+n1[1]:ncpus=1)
  n1/0*0
  $ pbsnodes n1 | grep -E ' (state|resources_(available|assigned)\.(ncpus|mem)) =' | fields
  state = <various>
  resources_available.mem = 8388608kb
  resources_available.ncpus = 4
  resources_assigned.mem = 1048576kb
  resources_assigned.ncpus = 3
  $ qdel $J; wait_done $J
  $ J=$(sleeper -l 'select=1:ncpus=1:vnode=n1[1]' -l place=exclhost); wait_up $J; job_attr $J exec_vnode
  (n1[1]:ncpus=1+n1+n1[0])
  $ qdel $J; wait_done $J

A host goes offline with all its vnodes.

  $ pbsnodes -o n1; pbsnodes -l | fields; pbsnodes -r n1; pbsnodes -l
  n1 offline
  n1[0] offline
  n1[1] offline

A wrong file or name is refused.

  $ printf '%s\n' '$configversion 2' 'n1[0] sharing = force_excl' >wrong; pbs_mom -H n1 -s insert wrong wrong
  pbs_mom: wrong: line 2 is not of the form VNODE: ATTRIBUTE = VALUE
  [1]
  $ for name in halves PBSown; do pbs_mom -H n1 -s insert $name halves; done; pbs_mom -H n1 -s list
  pbs_mom: halves already exists; remove it first
  pbs_mom: names that start with PBS are reserved
  halves

Vnodes that are no longer defined are stale until they are deleted.

  $ pbs_mom -H n1 -s remove halves; momctl -h n1 -r LOCAL:
  $ eventually sh -c 'pbsnodes -v "n1[0]" | grep "state = Stale"'
  $ qmgr -c 'delete node n1[0],n1[1]'; pbsnodes -av | grep '^[^ ]' | xargs
  n1 n2

A startup hook defines one too.

  $ qmgr -c 'create hook half event=exechost_startup'
  $ qmgr -c 'import hook half application/x-python default -' <<'END'
  > import pbs
  > name = pbs.get_local_nodename() + "[9]"
  > pbs.event().vnode_list[name] = pbs.vnode(name)
  > pbs.event().vnode_list[name].resources_available["ncpus"] = 1
  > END
  $ eventually sh -c 'momctl -h n1 -r LOCAL:; pbsnodes -v "n1[9]" | grep "available.ncpus = 1"'
