//! The commands that list jobs.

use super::manual;
use crate::options::{Manual, opt};
use pawl_model::Dialect::{OpenPbs, Torque};

pub static QSTAT: Manual = manual(
    "qstat",
    "show jobs, queues or the server",
    "[job_identifier... | destination...]",
    "Lists the jobs named, those of the queues named, or all. A job is queued (Q), held (H), waiting\n\
     for its start time (W), running (R), suspended (S), exiting (E) or ended (F, or C in TORQUE). An\n\
     array that has begun is B, and its ended elements are X. -s and -f say why a job waits.",
    &[&[
        opt("a", "", "The table with requested resources."),
        opt("B", "", "The server."),
        opt("c", "", "Leave out ended jobs."),
        opt("C", "", "With -f, only the main attributes."),
        opt("D", "DELIMITER", "For -F dsv. The default is a bar."),
        opt("e", "", "Only jobs in execution queues."),
        opt("E", "", "In the order of the ids.").only(OpenPbs, "sorted"),
        opt("E", "TEXT", "the server takes no extension text.").only(Torque, "extension").refused(),
        opt("f", "", "Every attribute."),
        opt("F", "json|dsv", "With -f: as JSON, or one line each. Always as OpenPBS has it."),
        opt("G", "", "As -a, with sizes in gigabytes."),
        opt("H", "", "As -a, for the ended jobs in the history."),
        opt("i", "", "As -a, for jobs that are not running."),
        opt("J", "", "Only arrays; with -t, only their elements."),
        opt("l", "", "Ids with the server's name, as they always are."),
        opt("M", "", "As -a, with sizes in megawords of eight bytes."),
        opt("n", "", "As -a, with each job's nodes."),
        opt("p", "", "The percentage done in place of the time used."),
        opt("q", "", "Queues with their limits."),
        opt("Q", "", "Queues with their counts of jobs."),
        opt("r", "", "As -a, for jobs that are running."),
        opt("R", "", "As -a, in TORQUE's layout with columns for disk space."),
        opt("s", "", "As -a, with each job's comment."),
        opt("t", "", "Each element of an array."),
        opt("T", "", "As -a, with a column for the start time, where one is fixed."),
        opt("u", "USERS", "As -a, for these owners."),
        opt("w", "", "Wider columns; with -f, no folded lines."),
        opt("W", "LETTERS", "Other options of this command, by their letters."),
        opt("x", "", "Include the ended jobs in the history.").only(OpenPbs, "history"),
        opt("x", "", "As XML.").only(Torque, "xml"),
        opt("xml", "", "As XML."),
        opt("1", "", "With -n or -s, one line a job; with -f, no folded lines."),
    ]],
);

pub static QSELECT: Manual = manual(
    "qselect",
    "print the ids of matching jobs",
    "",
    "A job must match every option. OP is .eq. (the default), .ne., .lt., .le., .gt. or .ge.",
    &[&[
        opt("a", "[OP]DATE", "By the time set with qsub -a."),
        opt("A", "ACCOUNT", "By account."),
        opt("c", "[OP]CHECKPOINT", "By the Checkpoint attribute."),
        opt("e", "", "Only jobs in execution queues."),
        opt("h", "HOLDS", "With exactly these holds."),
        opt("H", "", "Only the ended jobs in the history."),
        opt("J", "", "Only arrays."),
        opt("l", "RESOURCES", "By requested resources, as in walltime.gt.2:00:00,ncpus.eq.4."),
        opt("N", "NAME", "By name."),
        opt("p", "[OP]PRIORITY", "By priority."),
        opt("P", "PROJECT", "By project."),
        opt("q", "QUEUE", "By queue."),
        opt("r", "y|n", "By whether it may be rerun."),
        opt("s", "STATES", "In one of these states, as in QH."),
        opt(
            "t",
            "{a|c|e|m|q|s}[OP]DATE",
            "By when it may start, or was created, eligible, modified, queued or started.",
        ),
        opt("T", "", "The elements of arrays in place of the arrays."),
        opt("u", "USERS", "By owner."),
        opt("x", "", "Include the ended jobs in the history."),
    ]],
);

pub static TRACEJOB: Manual = Manual {
    misuse_status: 1,
    ..manual(
        "tracejob",
        "print what the logs say of jobs",
        "job_identifier...",
        "Merges the lines of the server's log (S), the nodes' logs (M) and, for those who may read it,\n\
         the accounting log (A). The scheduler's lines are in the server's log.\n\
         The server reads the logs for ordinary users, and shows them only the jobs that qstat would.\n\
         Reasons for failures and the messages of hooks are shown only to a job's owner and to managers.",
        &[&[
            opt("a", "", "Leave out the accounting log."),
            opt("c", "COUNT", "Show only the last of a line that occurs more often than this. The default is 15."),
            opt("f", "KIND", "Leave out a kind of line: job for those on jobs, or the name or number of another."),
            opt("l", "", "Leave out the scheduler's lines."),
            opt("m", "", "Leave out the nodes' logs."),
            opt("n", "DAYS", "How many days to read. The default is 1."),
            opt("p", "FOLDER", "The home folder whose logs to read."),
            opt("q", "", "Say nothing of logs that cannot be read."),
            opt("s", "", "Leave out the server's log."),
            opt("v", "", "Name each log that cannot be read."),
            opt("w", "COLUMNS", "Fold lines at this width."),
            opt("z", "", "Show every repeat of a line."),
        ]],
    )
};
