JupyterHub's batchspawner starts, polls and stops a server through sudo.

  $ . "$CLIENTS/lib.sh"
  $ quietly /opt/pawl-tests/clients/hub/bin/python use_batchspawner.py; outcomes
  ('n1', 8888) secret None
  1
  refused: True
  deleted failed
