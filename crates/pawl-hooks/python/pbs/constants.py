"""The module's constants, with the numbers that they have in OpenPBS."""

from __future__ import annotations


def _counted(words: str, first: int = 0) -> dict[str, int]:
    return {word: first + place for place, word in enumerate(words.split())}


def _bits(words: str) -> dict[str, int]:
    return {word: 1 << place for word, place in _counted(words).items()}


def _stated(words: str) -> dict[str, int]:
    return {name: int(number) for name, _, number in (word.partition("=") for word in words.split())}


EVENTS = _bits(
    "QUEUEJOB MODIFYJOB RESVSUB MOVEJOB RUNJOB PROVISION EXECJOB_BEGIN EXECJOB_PROLOGUE EXECJOB_EPILOGUE EXECJOB_END"
    " EXECJOB_PRETERM EXECJOB_LAUNCH EXECHOST_PERIODIC EXECHOST_STARTUP EXECJOB_ATTACH PERIODIC RESV_END EXECJOB_RESIZE"
    " EXECJOB_ABORT EXECJOB_POSTSUSPEND EXECJOB_PRERESUME MANAGEMENT MODIFYVNODE JOBOBIT RESV_BEGIN RESV_CONFIRM"
    " MODIFYRESV POSTQUEUEJOB"
)
EVENTS["MOM_EVENTS"] = sum(bit for name, bit in EVENTS.items() if name.startswith("EXEC"))
_NODE_STATES = _bits(
    "OFFLINE DOWN DELETED UNRESOLVABLE JOBBUSY STALE JOB_EXCLUSIVE BUSY UNKNOWN NEEDS_HELLOSVR INIT PROV WAIT_PROV"
    " RESV_EXCLUSIVE OFFLINE_BY_MOM MARKEDDOWN NEED_ADDRS MAINTENANCE SLEEP NEED_CREDENTIALS"
)
_UNAVAILABLE = "OFFLINE DOWN DELETED UNRESOLVABLE STALE UNKNOWN OFFLINE_BY_MOM MAINTENANCE SLEEP"
_NODE_STATES.update(FREE=0, VNODE_UNAVAILABLE=sum(_NODE_STATES[name] for name in _UNAVAILABLE.split()))
_JOB_STATES = _counted("TRANSIT QUEUED HELD WAITING RUNNING EXITING EXPIRED BEGUN MOVED FINISHED")
_JOB_STATES.update(SUSPEND=400, SUSPEND_USERACTIVE=410)
_JOB_SUBSTATES = _stated(
    "UNKNOWN=-1 TRANSIN=0 TRANSICM=1 TRNOUT=2 TRNOUTCM=3 QUEUED=10 PRESTAGEIN=11 SYNCRES=13 STAGEIN=14 STAGEGO=15"
    " STAGECMP=16 HELD=20 SYNCHOLD=21 DEPNHOLD=22 WAITING=30 STAGEFAIL=37 PRERUN=41 RUNNING=42 SUSPEND=43 SCHSUSP=45"
    " EXITING=50 STAGEOUT=51 STAGEDEL=52 EXITED=53 ABORT=54 KILLSIS=56 RUNEPILOG=57 OBIT=58 TERM=59 RERUN=60 RERUN1=61"
    " RERUN2=62 RERUN3=63 EXPIRED=69 BEGUN=70 PROVISION=71 WAITING_JOIN_JOB=72 TERMINATED=91 FINISHED=92 FAILED=93"
    " MOVED=94 DELJOB=153"
)
_RESERVATION_STATES = _counted(
    "NONE UNCONFIRMED CONFIRMED WAIT TIME_TO_RUN RUNNING FINISHED BEING_DELETED DELETED DELETING_JOBS DEGRADED"
    " BEING_ALTERED IN_CONFLICT"
)
_COMMANDS = _counted("NONE CREATE DELETE SET UNSET LIST PRINT ACTIVE IMPORT EXPORT LAST", -1)
_OBJECTS = {**_counted("NONE SERVER QUEUE JOB NODE RESV RSC SCHED HOST HOOK PBS_HOOK", -1), "LAST": 12}
_REPLIES = _counted("NULL Queue RdytoCom Commit Select Status Text Locate RescQuery PreemptJobs", 1)
_SERVER_STATES = _counted("IDLE HOT ACTIVE SHUTDEL SHUTIMM SHUTSIG", 1)
_LOG_CLASSES = _bits("ERROR SYSTEM ADMIN JOB JOB_USAGE SECURITY SCHED DEBUG DEBUG2 RESV DEBUG3 DEBUG4")
SHARING = _counted("default_shared default_excl ignore_excl force_excl default_exclhost force_exclhost", 1)

# Each family's prefix, the name of the table from its numbers to its names if it has one, and its members.
_FAMILIES = [
    ("", "", EVENTS),
    ("HOOK_EVENT_", "REVERSE_HOOK_EVENT", EVENTS),
    ("ND_", "", {**_NODE_STATES, "PBS": 0, **{word.upper(): number for word, number in SHARING.items()}}),
    ("ND_STATE_", "REVERSE_NODE_STATE", _NODE_STATES),
    ("JOB_STATE_", "REVERSE_JOB_STATE", _JOB_STATES),
    ("JOB_SUBSTATE_", "REVERSE_JOB_SUBSTATE", _JOB_SUBSTATES),
    ("RESV_STATE_", "REVERSE_RESV_STATE", _RESERVATION_STATES),
    ("MGR_CMD_", "REVERSE_MGR_CMDS", _COMMANDS),
    ("MGR_OBJ_", "REVERSE_MGR_OBJS", _OBJECTS),
    ("BRP_CHOICE_", "REVERSE_BRP_CHOICES", _REPLIES),
    ("BATCH_OP_", "REVERSE_BATCH_OPS", _counted("SET UNSET INCR DECR EQ NE GE GT LE LT DFLT")),
    ("ATR_VFLAG_", "REVERSE_ATR_VFLAGS", _bits("SET MODIFY DEFLT MODCACHE INDIRECT TARGET HOOK")),
    ("EVENT_", "", {**_LOG_CLASSES, "FORCE": 0x8000}),
    ("LOG_", "", dict.fromkeys(("DEBUG", "WARNING", "ERROR"), _LOG_CLASSES["ADMIN"])),
    ("SV_STATE_", "", _SERVER_STATES),
    ("QTYPE_", "", _counted("EXECUTION ROUTE", 1)),
]
NUMBERS = {prefix + name: number for prefix, _, members in _FAMILIES for name, number in members.items()}
NUMBERS["ND_JOB_BUSY"] = NUMBERS["ND_JOBBUSY"]  # Pawl 0.1 had both names.
REVERSED = {
    table: {number: prefix + name for name, number in members.items()} for prefix, table, members in _FAMILIES if table
}

# By the letters and words that the commands print.
JOB_STATES = dict(zip("TQHWREXBMFSU", _JOB_STATES.values()))
SERVER_STATES = _stated("Idle=1 Hot_Start=2 Active=3 Scheduling=3 Terminating_Delay=4 Terminating=5")
NODE_STATES = {name.lower().replace("_", "-"): bit for name, bit in _NODE_STATES.items()}
NODE_STATES.update({"job-busy": _NODE_STATES["JOBBUSY"], "state-unknown": _NODE_STATES["UNKNOWN"]})
RESERVATION_STATES = {f"RESV_{name}": number for name, number in _RESERVATION_STATES.items()}
