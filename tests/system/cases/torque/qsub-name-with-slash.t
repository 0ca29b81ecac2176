A job's name may hold any printing character, such as the slashes that portals put there.

  $ . "$CONFORMANCE/lib.sh"
  $ j=$(echo true | u1 qsub -h -N portal/sys/notebook -j oe -o $PWD/out 2>/dev/null); job_attr "${j:-0}" Job_Name
  portal/sys/notebook

The name leads its default files into no other folder.

  $ j=$(echo true | u1 qsub -N a/../b); reach C $j; ls a_* | mask $j
  a_.._b.eJ1
  a_.._b.oJ1
