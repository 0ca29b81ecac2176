A resource that the site defines keeps its meaning, even if Maui has the same word.

  $ . "$CONFORMANCE/lib.sh"
  $ for name in depend dmem jobflags minwclimit nmatchpolicy opsys os tpn var; do admin "create resource $name type=string"; done
  $ j=$(echo true | u1 qsub -h -l depend=a,dmem=512,jobflags=b,minwclimit=c,nmatchpolicy=d,opsys=e,os=f,tpn=g,var=h,walltime=60)
  $ for name in depend dmem jobflags minwclimit nmatchpolicy opsys os tpn var walltime; do job_attr $j Resource_List.$name; done | xargs
  a 512 b c d e f g h 00:01:00
  $ u1 qalter -l dmem=64 $j; attrs $j Resource_List.{dmem,pmem}
  Resource_List.dmem = 64
  Resource_List.pmem = (unset)
