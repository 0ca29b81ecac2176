default_chunk fills each chunk, the queue's before the server's, and shows in schedselect but not in select.

  $ . "$CONFORMANCE/lib.sh"
  $ qmgr -c 'set server default_chunk.mem = 1gb'; new_queue fat default_chunk.mem=2gb default_chunk.ncpus=2
  $ attrs $(held -l select=2) Resource_List.{select,mem,ncpus} schedselect
  Resource_List.select = 2
  Resource_List.mem = 2gb
  Resource_List.ncpus = 2
  schedselect = 2:ncpus=1:mem=1gb
  $ attrs $(held -q fat -l select=1+1:mem=100mb) Resource_List.{select,mem,ncpus} schedselect
  Resource_List.select = 1+1:mem=100mb
  Resource_List.mem = 2148mb
  Resource_List.ncpus = 4
  schedselect = 1:mem=2gb:ncpus=2+1:mem=100mb:ncpus=2
  $ J=$(held -l select=2); u1 qmove fat $J; attrs $J Resource_List.{mem,ncpus} schedselect
  Resource_List.mem = 4gb
  Resource_List.ncpus = 4
  schedselect = 2:mem=2gb:ncpus=2
  $ qmgr -c 'set server resources_default.place = scatter'; attrs $(held -l select=2) Resource_List.place
  Resource_List.place = scatter
  $ qmgr -c 'set server default_chunk.walltime = 60'
  qmgr obj= svr=default: "-lresource=" cannot be used with "select" or "place", resource is: walltime
  qmgr: Error (15109) returned from server
  [5]
