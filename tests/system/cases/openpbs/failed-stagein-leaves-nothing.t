A stagein that fails halfway takes back the files that it has made, and no others.

  $ . "$CONFORMANCE/lib.sh"
  $ u1 sh -c 'mkdir in out; echo 1 >in/a; echo 2 >in/b; chmod 0 in/b; echo mine >out/older'
  $ j=$(echo true | u1 qsub -W "stagein=$PWD/out/@head:$PWD/in/*"); wait_done $j
  $ job_attr $j comment | grep -c 'stagein of .* failed'
  1
  $ ls out
  older
