dask-jobqueue starts workers, computes on them and deletes them.

  $ . "$CLIENTS/lib.sh"
  $ quietly using dask python use_dask.py; outcomes
  285
  ['1.head', '2.head']
  deleted failed
