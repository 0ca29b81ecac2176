A clock that is a year ahead for some seconds ends no reservation, expires no history or log, and charges no usage.

  $ . "$CONFORMANCE/lib.sh"
  $ pawl=$(realpath "$(command -v pawl)"); export PBS_HOME=$CASE_DIR/own
  $ set_clock() { echo "$1" >$CASE_DIR/error.new; mv $CASE_DIR/error.new $CASE_DIR/error; }; set_clock +0
  $ faked="LD_PRELOAD=$(faketime -m -f +0 printenv LD_PRELOAD) FAKETIME_TIMESTAMP_FILE=$CASE_DIR/error FAKETIME_NO_CACHE=1 DONT_FAKE_MONOTONIC=1"
  $ up() { env $faked $pawl up --home $PBS_HOME --name head --node m:ncpus=2 --detach "$@" >/dev/null 2>&1; }; up
  $ logged() { eventually sh -c "cat $PBS_HOME/$1/2* | grep -q '$2'"; }
  $ qmgr -c 'set server log_keep_days = 7, accounting_keep_days = 7'
  $ old=$(sleeper); wait_up $old; release $old; wait_done $old
  $ R=$(u1 pbs_rsub -R $(date -d '+3 hours' +%Y%m%d%H%M) -D 10:00 -I 10 | cut -d. -f1); inside=$(sleeper -q $R)
  $ running=$(sleeper -l walltime=10:00); wait_up $running; today=$(date +%Y%m%d)
  $ check() {
  >   states $inside $running; qstat -x $old | grep -c '^[0-9]'; resv_attr $R reserve_state
  >   ls $PBS_HOME/server_logs/$today $PBS_HOME/server_priv/accounting/$today | wc -l
  >   qdel $(sleeper -l walltime=1:00); used=$(pbsfs -g pbsuser1 | sed -n 's/^usage[^0-9]*\([0-9]*\).*/\1/p')
  >   ((used > 0 && used < 1000)) && echo 'charged for seconds'
  > }

  $ set_clock +365d; logged server_logs 'the clock has jumped by +31536000 s'; logged nodes/m/mom_logs 'the clock has jumped'
  $ check
  Q R
  1
  RESV_CONFIRMED
  2
  charged for seconds
  $ set_clock +0; logged server_logs 'the clock is back'

The same holds if the server starts while the clock is wrong.

  $ set_clock +365d; up --restart; logged server_logs 'nothing expires until'; qdel $(sleeper -l walltime=1:00)
  $ set_clock +0; check
  Q R
  1
  RESV_CONFIRMED
  2
  charged for seconds
  $ $pawl down --home $PBS_HOME >/dev/null 2>&1
