# shellcheck shell=sh
# The commands are in /usr/bin. This is for scripts that call $PBS_EXEC/bin/qstat.
export PBS_EXEC="${PBS_EXEC:-/usr/lib/pawl}"
