Every node of a job on more than 256 has the whole node file.

  $ . "$WORK/lib.sh"; machine box
  $ on anna@box pawl up --detach $(printf -- '--node n%d:ncpus=2 ' $(seq 257)) >/dev/null
  $ cat >/srv/shared/compare.sh <<'END'
  > wc -l <$PBS_NODEFILE
  > for node in n2 n257; do pbs_tmrsh $node 'cat $PBS_NODEFILE' | cmp - $PBS_NODEFILE && echo same on $node; done
  > END
  $ on anna@box pawl run -l nodes=n1+256:ppn=2 /srv/shared/compare.sh
  513
  same on n2
  same on n257
