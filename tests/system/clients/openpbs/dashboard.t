The dashboard, in a real browser.

  $ . "$CLIENTS/lib.sh"
  $ serve; quietly using web python use_browser.py "$(u1 pawl login)" "$(u2 pawl login)" "$(pawl login)"
  []
  $ attrs 1 Job_Owner Job_Name Resource_List.ncpus; states 1 2; node_attr n2 state
  Job_Owner = pbsuser1@head
  Job_Name = typed
  Resource_List.ncpus = 3
  F H
  offline
