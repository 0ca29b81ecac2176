"""The differences that are left aside. Each names its row in docs/compatibility.md, which has the reason."""

from model import Listed

SUCCESS = "0 "
FAILURE = "[1-9]"
SUBJOB = r"job <J\d>\[\d+\]\.head"
OF_SUBJOBS = r"(subjob|range) \| \w+ \| "
# Refusals for what a command says, and for who gives it or what it is aimed at.
FOR_VALUE = r"\d+ .*([Ii]llegal|Undefined attribute|Unknown resource|Cannot set attribute|not rerunnable)"
FOR_TARGET = (
    r"\d+ .*(Unauthorized|Unknown (Job|queue|node|Res)|has finished|already exists|while job running|Invalid req)"
)

LISTED = (
    Listed("The subjobs of a held array", r"qhold|qrls|qalter -h|qsub.* -h", rf"{SUBJOB} (job_state|substate)"),
    Listed("An ended subjob", "", rf"{SUBJOB} comment"),
    Listed("An ended subjob", r"subjob \| \w+ \| qdel .*-x", ours=SUCCESS),
    Listed("`pbs_ralter -l`", r"pbs_ralter .*-l select", theirs=".*subset of the original", ours=SUCCESS),
    Listed("`Variable_List`, arguments", r"pbsuser2 \| qstat (-x )?-f|another user's \| pbsuser1 \| qstat (-x )?-f"),
    Listed("`qstat -1`", r"qstat -1"),
    Listed(
        "`qalter`, `qhold`, `qrls` and `qmsg` of subjobs",
        rf"{OF_SUBJOBS}(qalter|qhold|qrls)|(subjob|range|array) \| \w+ \| qmsg",
        theirs=r"\d+ (?s:.*)(Invalid request|not supported for Array)",
        ours=r"(?!.*(has finished|invalid for state))",
    ),
    Listed(
        "A subjob that is not running",
        "",
        rf"{SUBJOB} (Error_Path|Output_Path|array_id|array_index|history_timestamp|project|"
        r"run_count|run_version|stime|substate|Submit_Host)",
    ),
    Listed("A requeued job", r"qrerun", r"job \S+ (obittime|Exit_status|session_id|hashname)"),
    Listed("A deleted job", r"^depend.*qdel", r"job \S+ (depend|Hold_Types)"),
    Listed("A dependency on an unknown job", r"depend=\w+:9999999", theirs=SUCCESS, ours=".*Invalid Job Dependency"),
    Listed("`before` on a job without `on`", r"depend=before", theirs=SUCCESS, ours=SUCCESS),
    Listed("`qmove`", r"qmove", r"job \S+ queue_rank"),
    Listed("`qrun -a`", r"qrun -a", theirs=SUCCESS, ours=FAILURE),
    Listed(
        "A signal to a suspended job", r"^suspended .*qsig(?!.* (9|\w*KILL|suspend) )", theirs=FAILURE, ours=SUCCESS
    ),
    Listed(
        "An attribute of the other type of queue",
        r"set queue",
        theirs=".*incompatible with",
        ours=".*incompatible with",
    ),
    Listed("A manager's `qalter` of a running job", r"root \| qalter", theirs=SUCCESS, ours=".*while job running"),
    Listed("`pmem`", r"-l pmem=", r"job \S+ (Resource_List\.(select|mem)|schedselect)"),
    Listed("What a reservation shows", "", r"reservation \S+ (schedselect_orig|reserve_standing_revert\.\w+)"),
    Listed("What a reservation shows", r"pbs_rsub(?!.* -r )", r"reservation \S+ Variable_List"),
    Listed("`pbs_rsub -G` without `-U`", r"pbs_rsub .*-G", r"reservation \S+ Authorized_Users"),
    Listed(
        "30 February, a negative limit, `-l walltime` with no value, `umask=999`, `ncpus=x` in `qrun -H`",
        r"0230\d{4}|max_\w+=-1|-l walltime |umask=999|ncpus=x\)",
        ours=FAILURE,
    ),
    Listed(
        "`-k d` alone, `-r yes`, `-c u`, any `-S`, `qmove` to no queue, a queue's name with a dot or a digit first",
        r"-k d |-r yes |-c u |-S (sh|\S+,\S+) |qmove ''|create queue (9new|a\.b)",
        theirs=FAILURE,
    ),
    Listed("`pbs_ralter -l` with more than `select`", r"pbs_ralter .*-l (?!select)", theirs=".*only allows for select"),
    Listed("A request with two faults", "", theirs=FOR_VALUE, ours=FOR_TARGET),
    Listed("A request with two faults", "", theirs=FOR_TARGET, ours=FOR_VALUE),
    Listed("A request with two faults", "", theirs=r".*has finished", ours=r".*Unauthorized"),
    Listed(
        "A request with two faults", r"subjob \|", theirs=r".*Unauthorized", ours=r".*(has finished|Invalid request)"
    ),
)
