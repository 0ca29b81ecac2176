AiiDA's scheduler plugin for each dialect, over its local transport.

  $ . "$CLIENTS/lib.sh"
  $ quietly using aiida python use_aiida.py; outcomes
  endless pbsuser1 300 2 True
  True
  4 0
  deleted failed succeeded
