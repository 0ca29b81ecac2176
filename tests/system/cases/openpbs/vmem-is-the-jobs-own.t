The processes that Pawl keeps for a job's tasks do not count in its vmem.

  $ . "$CONFORMANCE/lib.sh"
  $ j=$(echo 'pbsdsh -c 24 -- sleep 3' | u1 qsub); wait_done $j
  $ used=$(job_attr $j resources_used.vmem); ((${used%kb} > 24 * 1024 && ${used%kb} < 4 * 1024 * 1024)) || echo $used
