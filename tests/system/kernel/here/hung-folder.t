A node whose temporary folder hangs takes itself out. It comes back once it is given another, though the first still hangs.

  $ . "$WORK/lib.sh"; pawl up --detach >/dev/null
  $ mkdir hung; probe hang /srv/hung >asked & HUNG=$!; eventually grep -q mounted asked
  $ configure '$tmpdir /srv/hung/tmp'; PATIENCE=$((PATIENCE + 30)) eventually says '^offline$' node_attr box state; node_attr box comment
  ERROR the spool /var/spool/pawl/nodes/box/mom_priv/jobs or the temporary folder /srv/hung/tmp hangs
  $ waiter=$(submit true); configure; wait_state $waiter F; job_attr $waiter Exit_status; job_attr $waiter run_count
  0
  1
  $ kill $HUNG; pawl down >/dev/null
