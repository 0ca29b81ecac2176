JSON that lists nothing is only its heading, from which NCAR's qstat cache takes its own. With -x it keeps the list, for ReFrame.

  $ . "$CONFORMANCE/lib.sh"
  $ members() { qstat "$@" -f -F json 2>/dev/null | jq -c 'keys_unsorted'; return ${PIPESTATUS[0]}; }
  $ members 9999999
  ["timestamp","pbs_version","pbs_server"]
  [153]
  $ members
  ["timestamp","pbs_version","pbs_server"]
  $ members -x 9999999
  ["timestamp","pbs_version","pbs_server","Jobs"]
  [153]
  $ members 9999999 $(held)
  ["timestamp","pbs_version","pbs_server","Jobs"]
  [153]
