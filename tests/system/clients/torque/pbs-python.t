The binding pbs_python, as it was compiled against TORQUE and as Galaxy installs it.

  $ . "$CLIENTS/lib.sh"
  $ echo 'echo hello; exit 3' >failing.sh; echo 'sleep 300' >endless.sh
  $ using galaxy env LD_LIBRARY_PATH="$CLIENTS/lib:/opt/pawl-tests/clients/galaxy/lib" python2 use_pbs_python.py; outcomes
  ended with 3
  hello
  error 15004: Invalid request
  n1 n2
  error 15031: No support for requested service
  deleted failed
