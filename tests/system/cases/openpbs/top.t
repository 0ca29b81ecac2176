`pawl top`, as a plain screen and in a real terminal of 80 columns.

  $ . "$CONFORMANCE/lib.sh"
  $ pbsnodes -o -N 'bad fan' n2
  $ { echo 'printf "step 1\n\033]0;title\007\n"; (until [ -e "$PBS_O_WORKDIR/more" ]; do sleep 0.1; done; echo step 2) &'; echo "$SLEEPER"; } |
  >     u1 qsub -N busy -l select=1:ncpus=3:mem=2gb; wait_up 1.head; sleeper -N large -l ncpus=4
  1.head
  2.head
  $ u2 pawl top --once | sed -E 's/at [0-9:]+/at TIME/; s/ +[0-9]+s  / TIME  /' | cut -c 1-70
  head at TIME   jobs: 1 running, 1 waiting, 0 held
  nodes  1 busy, 1 offline
  CPUs   [#################################...........] 3 of 4
  memory [###########.................................] 2 GB of 8 GB
  
  QUEUE          RUNNING WAITING    HELD  CPUS         MEMORY       GPUS
  workq                1       1       0  [#####.]75%  [##....]25%
  
  NODE           STATE    CPUS              MEMORY            GPUS
  n2             offline  bad fan
  n1             busy     [#####.]3/4       [##....]2/8G
  
  JOB       NAME         USER     STATE   CPUS    TIME  NODES, OR WHY IT
  1         busy         pbsuser1 running    3 TIME  n1
  2         large        pbsuser1 waiting    4 TIME  Too little ncpus (R
  $ pawl top --json | jq -c '[.nodes[].state], [.jobs[].state]'
  ["offline","busy"]
  ["running","waiting"]

Enter shows why a job waits, or its output as it grows.

  $ terminal() { tmux -u -S "$CASE_DIR/tmux" "$@"; }
  $ shows() { terminal capture-pane -p | grep -q "$1"; }
  $ watch_as() { terminal new-session -d -x 80 -y 24 "setpriv --reuid $1 --regid $1 --init-groups pawl top; echo left with \$?; read line"; eventually shows 'n2 .*bad fan'; }
  $ watch_as pbsuser1; terminal send-keys Enter; eventually shows 'step 1'; touch more; eventually shows 'step 2'
  $ terminal capture-pane -p | grep title; test "$(terminal display -p '#{pane_title}')" != title
  ^[]0;title^G
  $ terminal send-keys q Down Enter; eventually shows 'Job 2.head'; shows ncpus
  $ terminal send-keys q; eventually shows 'bad fan'; terminal resize-window -x 20 -y 3; terminal resize-window -x 80 -y 24
  $ terminal send-keys q; eventually shows 'left with 0'; terminal kill-server; eventually test -z "$(terminal ls 2>/dev/null)"

Another user is told that the output is not theirs.

  $ rm tmux; watch_as pbsuser2; terminal send-keys Enter; eventually shows 'output is not shown'; shows 'step 1'
  [1]
  $ terminal kill-server
