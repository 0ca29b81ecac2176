Parsl, with the provider of each dialect.

  $ . "$CLIENTS/lib.sh"
  $ quietly using parsl python use_parsl.py; outcomes
  285
  [True]
  deleted failed
