The odd forms that real scripts have each give the right result.

  $ . "$CONFORMANCE/lib.sh"

`reads LINES NAME...` prints those attributes of the job that the lines make, then its warnings and errors.

  $ reads() {
  >     printf -- "$1\ntrue\n" >job.sh; shift
  >     u1 pawl check --json job.sh | jq -r '.job as $job |
  >         ($ARGS.positional[] | "\(.) = \(. as $name | $job | getpath($name | split(".")))"),
  >         "warning: \(.warnings[])", "error: \(.errors[])"' --args "$@" | mask
  > }

Site resources.

  $ reads '#PBS -l select=1:ncpus=4:gpu_type=big'
  error: line 1: there is no resource named "gpu_type"* (glob)
  $ qmgr -c 'create resource gpu_type type=string,flag=h; create resource storage type=string; set node n2 resources_available.gpu_type=big'
  $ reads '#PBS -l select=1:ncpus=4:gpu_typ=big'
  error: line 1: there is no resource named "gpu_typ"; did you mean gpu_type?
  $ echo 'cat $PBS_NODEFILE' | output_of -l select=1:ncpus=4:gpu_type=big
  n2
  $ reads '#PBS -l storage=fs/a+fs/b:c' Resource_List.storage
  Resource_List.storage = fs/a+fs/b:c

Units, fractions and times.

  $ for size in 16GB 200Mb 2G 1000m 1.5gb '2 GB'; do reads "#PBS -l file=$size" Resource_List.file; done
  Resource_List.file = 16gb
  Resource_List.file = 200mb
  Resource_List.file = 2gb
  Resource_List.file = 1000mb
  Resource_List.file = 1536mb
  Resource_List.file = 2gb
  $ for time in 24:0:0 05:00 30547 1100:00:00 1:00:00:00 0:24:00:00 1-00:00:00; do reads "#PBS -l walltime=$time" Resource_List.walltime; done
  Resource_List.walltime = 24:00:00
  Resource_List.walltime = 00:05:00
  Resource_List.walltime = 08:29:07
  Resource_List.walltime = 1100:00:00
  Resource_List.walltime = 24:00:00
  Resource_List.walltime = 24:00:00
  Resource_List.walltime = 24:00:00

Ways to ask for cores.

  $ reads '#PBS -l ncpus=4\n#PBS -l mem=8gb' Resource_List.select
  Resource_List.select = 1:(mem=8gb:ncpus=4|ncpus=4:mem=8gb) (re)
  $ ranks() { output_of "$@" <<<'uniq -c $PBS_NODEFILE | xargs'; attrs $JOB Resource_List.ncpus; }
  $ ranks -l select=1:ppn=3
  3 n1
  Resource_List.ncpus = 3
  $ ranks -l nodes=1:ncpus=2
  [12] n1 (re)
  Resource_List.ncpus = 2
  $ reads '#PBS -l nodes=1:ppn=4:mem=6gb' Resource_List.mem Resource_List.ncpus
  Resource_List.mem = 6gb
  Resource_List.ncpus = 4
  $ reads '#PBS -l nodes=1:ppn=4:ncpus=2'
  error: line 1: .*(ppn.*ncpus|ncpus.*ppn).* (re)
  $ qmgr -c 'set node n2 properties=big, resources_available.ngpus=2'
  $ ranks -l nodes=1:ppn=2:big+1:ppn=4
  2 n2 4 n1
  Resource_List.ncpus = 6
  $ ranks -l nodes=n2:ppn=3
  3 n2
  Resource_List.ncpus = 3
  $ ranks -l nodes=1:gpus=1:shared
  1 n2
  Resource_List.ncpus = 1
  $ ranks -l nodes=1:ppn=1:ngpus=2; attrs $JOB Resource_List.ngpus
  1 n2
  Resource_List.ncpus = 1
  Resource_List.ngpus = 2
  $ reads '#PBS -l nodes=1:bgi'
  error: line 1: .*bgi.* (re)
  $ ranks -l procs=6
  4 n1 2 n2
  Resource_List.ncpus = 6
  $ qmgr -c 'set server bare_nodes = cores'; ranks -l nodes=7
  4 n1 3 n2
  Resource_List.ncpus = 7
  $ echo 'ulimit -d; ulimit -v; ulimit -f' | output_of -l procs=2,pmem=2gb,pvmem=4gb,vmem=30g,file=1mb
  unlimited
  4194304
  1024

Which lines are directives.

  $ reads '# notes\n\n#!/bin/bash\n#PBS -N late' Job_Name
  Job_Name = late
  $ reads '##PBS -N a\n# PBS -N b\n# #PBS -N c\n#$ -cwd' Job_Name
  Job_Name = job.sh
  $ reads '    #PBS -N indented\n#PBS-lselect=1:ncpus=2\n#PBS\t-e\ta.err\t ' Job_Name Resource_List.ncpus Error_Path
  Job_Name = indented
  Resource_List.ncpus = 2
  Error_Path = head:CWD/a.err
  $ reads 'cd /\n#PBS -j oe\ncat <<END\n#PBS -N inner\nEND' Join_Path
  Join_Path = n
  warning: line 2: this directive follows the first command, so it is ignored
  $ reads '#PBS -l nodes=2   # two nodes -h\n#PBS -N job  # 名前 \xff' Resource_List.nodect Hold_Types Job_Name
  Resource_List.nodect = 2
  Hold_Types = n
  Job_Name = job

Blanks, quotes and several options.

  $ reads '#PBS -m bea -M me@example.org -k oed -j eo' Mail_Points Mail_Users Keep_Files Join_Path
  Mail_Points = (bea|abe) (re)
  Mail_Users = me@example.org
  Keep_Files = oed
  Join_Path = eo
  $ reads '#PBS -l nodes=1:ppn=1, mem=1gb\n#PBS -l walltime = 6:00:00' Resource_List.mem Resource_List.walltime
  Resource_List.mem = 1048576kb
  Resource_List.walltime = 06:00:00
  $ printf '#PBS -v A=1, B=2,SIZE\necho $A $B $SIZE\n' | SIZE=3 output_of
  1 2 3
  $ reads '#PBS -l mem=1gb walltime=5'
  error: line 1: walltime=5 belongs to no option; write: -l mem=1gb,walltime=5
  $ reads '#PBS -N "fit_a" -l walltime="00:15:00"' Job_Name Resource_List.walltime
  Job_Name = fit_a
  Resource_List.walltime = 00:15:00
  $ reads '#PBS -N "open'
  error: line 1: a " is not closed

Slips.

  $ reads '#PBS -l mem=2gbb'; reads '#PBS -q'; reads '#PBS -l nodes=1:ppn=CORES'; reads '#PBS -A <account>'
  error: line 1: mem cannot be "2gbb": expected * (glob)
  error: line 1: give it as -q QUEUE
  error: line 1: .*CORES.*expected.* (re)
  error: line 1: -A cannot be "<account>": expected * (glob)
  $ reads '#PBS -l elapstim_req=1:00:00'; reads '#PBS -l mppwidth=24'
  error: line 1: .*elapstim_req.*walltime.* (re)
  error: line 1: .*mppwidth.*select.* (re)
  $ reads '#PBS -b 2'
  error: line 1: .*select.* (re)
  $ reads '#PBS -N $sample'
  warning: line 1: directives are not shell, so $sample is taken as it stands
  error: line 1: -N cannot be "$sample": *directives are not shell* (glob)
  $ reads '#PBS -M ${LOGNAME}@example.org' Mail_Users
  Mail_Users = ${LOGNAME}@example.org
  warning: line 1: directives are not shell, so ${LOGNAME}@example.org is taken as it stands
  $ reads '#PBS -l mem=3gb -m b\n#PBS -l mem=8gb -m e' Resource_List.mem Mail_Points
  Resource_List.mem = 3gb
  Mail_Points = e
  warning: line 2: mem was already given on line 1; 3gb counts
  warning: line 2: Mail_Points was already given on line 1; e counts
  $ PBS_DIALECT=torque reads '#PBS -l mem=3gb\n#PBS -l mem=8gb' Resource_List.mem
  Resource_List.mem = 8gb
  warning: line 2: mem was already given on line 1; 8gb counts
  $ attrs $(u1 qsub -h -l mem=1gb job.sh) Resource_List.mem
  Resource_List.mem = 1gb

Word processors and other systems' editors. No warning reaches a pipe.

  $ reads '#PBS –l nodes=2' Resource_List.nodect
  Resource_List.nodect = 2
  warning: line 1: a word processor's dash was read as a hyphen in -l
  $ printf '\xef\xbb\xbf#!/bin/bash\r\n#PBS -N dos\r\necho "$PBS_JOBNAME"\r\n' >dos.sh; output_of dos.sh
  dos
  $ u1 pawl check --json dos.sh | jq '.warnings | length'
  2
  $ printf '#!/bin/sh\ntail -c 4 "$0" | od -An -c; exit\n\0\r\n\1' | output_of | fields
  \0 \r \n 001

Where the job starts and writes.

  $ u1 mkdir logs sub; echo pwd | output_of -l wd | mask; echo pwd | output_of -d sub | mask; echo pwd | output_of -d . | mask
  CWD
  CWD/sub
  CWD
  $ run() { JOB=$(echo 'echo $PBS_ARRAYID $PBS_ARRAY_INDEX' | u1 qsub -j oe "$@") && wait_done "$JOB"; }
  $ run -o logs/; A=$JOB; run -o $PWD/logs; ls logs | mask $A $JOB | sort
  J1.head.OU
  J2.head.OU
  $ run -N named -o '$HOME/${PBS_JOBNAME}.$PBS_JOBID.log'; ls ~pbsuser1/named.$JOB.log | mask $JOB
  /home/pbsuser1/named.J1.head.log
  $ run -o "~/${PWD##*/}/tilde.out"; run -o localhost:$PWD/host.out; ls *.out
  host.out
  tilde.out
  $ run -J 1-4:2 -o 'out.^array_index^.log'; run -t 7 -o t.log; grep . out.*.log t.log*
  out.1.log:1 1
  out.3.log:3 3
  t.log-7:7 7
  $ reads '#PBS -o run.%%j.out -e $NOSUCH.err' Output_Path
  Output_Path = head:CWD/run.%j.out
  warning: line 1: %j is another system's placeholder and stays in the file's name; use $PBS_JOBID
  warning: line 1: the job has no variable NOSUCH, so $NOSUCH stays in the file's name; pass it with -v

Accounts, queues and other jobs.

  $ reads '#PBS -W group_list=pbsuser2'; echo 'umask; id -gn' | output_of -W group_list=pbsuser1,umask=002
  error: line 1: pbsuser1 is not a member of the group pbsuser2
  0002
  pbsuser1
  $ reads '#PBS -P proj1' project; PBS_DIALECT=torque reads '#PBS -P proj1' project
  project = proj1
  project = proj1
  $ reads '#PBS -q workq@head.example.org' queue; reads '#PBS -q workq@elsewhere'
  queue = workq
  error: line 1: this server is head, and it knows no server named elsewhere
  $ H=$(held); reads "#PBS -W depend=afterok:${H%.head}" depend | mask $H; reads '#PBS -W depend=afterok:'
  depend = afterok:J1.head@head
  error: line 1: * (glob)
  $ reads '#PBS -W x=NOSUCH:THING'
  error: line 1: .*nosuch.* (re)

Other languages.

  $ printf '#!/usr/bin/perl\n#PBS -N perl\nprint "$ENV{PBS_JOBNAME}\\n";\n' | output_of
  perl
  $ printf '#!/usr/bin/perl\nprint "perl\\n";\n' | output_of -S /bin/sh
  perl
  $ for shell in /bin/tcsh /bin/zsh; do echo 'echo $PBS_ENVIRONMENT; qstat -B | wc -l' | output_of -S $shell | grep -v -e '^Warning' -e '^Thus' | xargs; done
  PBS_BATCH 3
  PBS_BATCH 3
