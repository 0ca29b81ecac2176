A resource with flag=i is shown to managers, and not to users, even on their own job.

  $ . "$CONFORMANCE/lib.sh"
  $ qmgr -c 'create resource unseen type=long,flag=i'; qmgr -c 'create resource unseen_host type=long,flag=nhi'
  $ qmgr -c 'create resource fixed_host type=long,flag=nhr'
  $ qmgr -c 'set node n1 resources_available.unseen_host = 4, resources_available.fixed_host = 4'
  $ J=$(held); qalter -l unseen=7 -l select=1:ncpus=1:unseen_host=2 $J; u1 qrls $J; wait_done $J
  $ attrs $J Resource_List.unseen Resource_List.unseen_host
  Resource_List.unseen = 7
  Resource_List.unseen_host = 2
  $ qstat -xf -F json $J | jq -c '.Jobs[].Resource_List | [.ncpus, .unseen, .unseen_host]'
  [1,7,2]
  $ u1 qstat -xf -F json $J | jq -c '.Jobs[].Resource_List | [.ncpus, .unseen, .unseen_host]'
  [1,null,null]
  $ u1 qstat -xfw $J | grep -e unseen -e Resource_List.ncpus
      Resource_List.ncpus = 1
  $ u1 qstat -xf -F json $J | grep unseen
  [1]

A user cannot ask for an invisible or a read-only resource, inside select or outside it.

  $ held -l unseen=1
  qsub: Cannot set attribute, read only or insufficient permission  Resource_List.unseen
  [155]
  $ held -l select=1:ncpus=1:unseen_host=1
  qsub: Cannot set attribute, read only or insufficient permission  Resource_List.unseen_host
  [155]
  $ held -l select=1:ncpus=1+1:fixed_host=1
  qsub: Cannot set attribute, read only or insufficient permission  Resource_List.fixed_host
  [155]
  $ K=$(held); masked $K -- u1 qalter -l select=1:fixed_host=1 $K
  qalter: Cannot set attribute, read only or insufficient permission  Resource_List.fixed_host J1.head
  [155]
  $ masked $K -- u1 qalter -l select=1:unseen_host=1 $K
  qalter: Cannot set attribute, read only or insufficient permission  Resource_List.unseen_host J1.head
  [155]
  $ qselect | mask $K; attrs $K Resource_List.select
  J1.head
  Resource_List.select = 1:ncpus=1
