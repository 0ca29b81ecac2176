The command lines of Open OnDemand's adapter `pbspro`, replayed.

  $ . "$CLIENTS/lib.sh"
  $ ood() { u1 env PBS_DEFAULT=head "PBS_EXEC=$PBS_HOME" "$PBS_HOME/bin/$1" "${@:2}"; }
  $ echo 'sleep 300' | ood qsub -h -r n -M pbsuser1 -m n -N sys-dashboard-jupyter -S /bin/bash -o "$PWD/output.log" -q workq -p 5 \
  >     -a "$(date -d '1 hour ago' +%C%y%m%d%H%M.%S)" -A lab -l walltime=00:05:00 -l ncpus=2 -v A=1,B=2 -V -j oe
  1.head
  $ echo 'exit 3' | ood qsub -W depend=afterany:1.head -J 1-2 -j oe
  2[].head
  $ ood qrls 1.head; wait_state 1 R; ood qhold '2[].head'; ood qrls '2[].head'
  $ ood qstat -f -t 1.head | sed -z 's/\n\t//g' | grep -E '^Job|(Job_Owner|job_state|exec_host|Account_Name|List.n(odect|cpus)) ='
  Job Id: 1.head
      Job_Owner = pbsuser1@head
      job_state = R
      Account_Name = lab
      exec_host = n1/0*2
      Resource_List.ncpus = 2
      Resource_List.nodect = 1
  $ ood qselect -u pbsuser1,pbsuser2; ood qselect -T | wc -l; ood pbsnodes -aSj -F json | jq -c '.nodes[] | [.State // .state, ."ncpus f/t", ."ngpus f/t"]'
  1.head
  2[].head
  3
  ["free","2/4","0/0"]
  ["free","4/4","0/0"]
  $ ood qdel 1.head; outcomes; ood qstat -f -t 1.head 2>&1 | grep -c 'Job has finished'; ood qstat -f -t 9.head 2>&1 | grep -c 'Unknown Job Id'
  deleted failed
  1
  1
