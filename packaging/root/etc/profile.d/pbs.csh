# The commands are in /usr/bin. This is for scripts that call $PBS_EXEC/bin/qstat.
if (! $?PBS_EXEC) setenv PBS_EXEC /usr/lib/pawl
