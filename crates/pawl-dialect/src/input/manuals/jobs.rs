//! The commands that make and change jobs.

use super::manual;
use crate::options::{Manual, Opt, opt};
use pawl_model::Dialect::{OpenPbs, Torque};

const INDICES: Opt = opt("t", "INDICES", "Only these elements of an array, as in 1-3,7.");

/// What `qsub` and `qalter` both set.
static ATTRIBUTES: &[Opt] = &[
    opt("a", "DATE", "Do not start before [[[[CC]YY]MM]DD]hhmm[.SS]."),
    opt("A", "ACCOUNT", "A label for the accounting log."),
    opt(
        "c",
        "CHECKPOINT",
        "Let the job be checkpointed: enabled, shutdown, periodic, interval=MINUTES; or s, c=MINUTES, w=MINUTES.",
    ),
    opt("e", "PATH", "The file or folder for standard error."),
    opt("j", "oe|eo|n", "Merge errors into the output file (oe), or output into the error file (eo)."),
    opt("k", "LETTERS", "Write output (o) or errors (e) to the home folder; with d, to their default place."),
    opt("l", "RESOURCES", "As in select=2:ncpus=4:mem=8gb,walltime=1:00:00 or nodes=2:ppn=4."),
    opt(
        "m",
        "LETTERS",
        "Mail on abort (a), begin (b), end (e), failure (f), for each element (j), or none of these (n).",
    ),
    opt("M", "ADDRESSES", "Who gets the mail. The default is the owner."),
    opt("N", "NAME", "The job's name. The default is the script's."),
    opt("o", "PATH", "The file or folder for standard output. ~, the job's variables and ^array_index^ are replaced."),
    opt("p", "PRIORITY", "From -1024 to 1023."),
    opt("r", "y|n", "Whether the job may be run again from its start."),
    opt("R", "LETTERS", "Remove the output (o) or error (e) file if the job succeeds."),
    opt(
        "S",
        "SHELL",
        "Log in with this shell; a #! line still picks the interpreter. A program that is no shell runs the script itself.",
    ),
    opt("u", "USERS", "The account to run as, which must be the owner's."),
    opt("v", "VARIABLES", "Give the job NAME=VALUE, or NAME with its value here; separated by commas."),
    opt(
        "W",
        "ATTRIBUTES",
        "As in depend=afterok:12, block=true, stagein=LOCAL@HOST:REMOTE, umask=022 or sandbox=PRIVATE.",
    ),
];

pub static QSUB: Manual = manual(
    "qsub",
    "submit a job",
    "[script | - | -- command [arguments]]",
    "Submits a script, standard input or a command, and prints the job's id once the job is on disk.\n\n\
     Lines that start with #PBS, up to the script's first command, hold more options. The command\n\
     line wins over them. The job runs as its owner in a login shell, starting in the home folder, and\n\
     writes to NAME.oNUMBER and NAME.eNUMBER in the folder that it was submitted from.\n\n\
     `pawl check` shows how a script is read, and `pawl run` shows its output as it comes.",
    &[
        ATTRIBUTES,
        &[
            opt("b", "SECONDS", "Accepted with a warning: a server that is restarting is always tried for 30 seconds."),
            opt("C", "PREFIX", "What directives start with, in place of #PBS or $PBS_DPREFIX. Empty: read none."),
            opt("d", "FOLDER", "Start in this folder, and make it PBS_O_WORKDIR."),
            opt("D", "FOLDER", "jobs are not run under chroot.").refused(),
            opt("E", "", "Stay in the foreground, as qsub always does."),
            opt("f", "", "Stay in the foreground, as qsub always does.").only(OpenPbs, "E"),
            opt("f", "", "Go on if a node other than the first is lost.").only(Torque, "fault_tolerant"),
            opt("F", "ARGUMENTS", "Arguments for the script, split at blanks outside quotes."),
            opt("G", "", "it is for Windows; use -I -X.").refused(),
            opt("h", "", "Submit with a user hold."),
            opt("i", "COUNT", "Accepted with a warning: an element costs nothing until it starts."),
            opt(
                "I",
                "",
                "Connect this terminal to a shell on the job's first node. A script gives only its directives.",
            ),
            opt(
                "J",
                "INDICES",
                "An array, as in 7, 0-100:5 or 1-20,30-40; %N runs at most N at once. Files end in .INDEX.",
            ),
            opt("K", "SECONDS", "The time from SIGTERM to SIGKILL."),
            opt("L", "TASKS", "Chunks, as in tasks=2:lprocs=4:memory=8gb:gpus=1:feature=fast. It can be repeated."),
            opt("n", "", "Share no node with another job."),
            opt("P", "PROJECT", "The project, for limits and accounting.").only(OpenPbs, "project"),
            opt("P", "NAME", "For a manager, the USER[:GROUP] to submit as; for others, the project.")
                .only(Torque, "proxy"),
            opt("q", "QUEUE", "QUEUE, QUEUE@SERVER or @SERVER."),
            opt("t", "INDICES", "An array, as with -J. Names and files end in -INDEX."),
            opt("T", "TYPE", "name the job's own scripts with -l prologue= and -l epilogue=.").refused(),
            opt("V", "", "Give the job every variable of this environment."),
            opt("w", "FOLDER", "Make this folder PBS_O_WORKDIR, where the output goes."),
            opt("x", "", "With -I, have the login shell run the command named, and then exit."),
            opt("X", "", "With -I, show the job's X windows on $DISPLAY."),
            opt("z", "", "Do not print the job's id."),
        ],
    ],
);

pub static QALTER: Manual = manual(
    "qalter",
    "change the attributes of jobs",
    "job_identifier...",
    "A waiting job can be changed freely, within its queue's limits. Once it runs, only its name, mail,\n\
     priority, holds, -r, walltime and cput can change, and only an operator may raise a limit.\n\
     -v leaves the job's other variables as they are. A running job gets the new ones if it is rerun.",
    &[
        ATTRIBUTES,
        &[
            opt("h", "HOLDS", "Replace the holds: user (u), operator (o), system (s) or none (n)."),
            opt("L", "TASKS", "change a job's chunks with -l select.").refused(),
            opt("n", "y|n", "Whether the job shares no node with another."),
            opt("P", "PROJECT", "The project, for limits and accounting."),
            opt("q", "", "Return without waiting for the job's node, as qalter always does."),
            opt("t", "INDICES", "Only these elements of an array; %N sets how many of it may run at once."),
            opt("x", "HOSTS", "choose a job's nodes with qrun -H.").refused(),
        ],
    ],
);

pub static QDEL: Manual = manual(
    "qdel",
    "delete jobs",
    "{job_identifier... | all}",
    "Ends waiting jobs at once. A running job gets SIGTERM, and SIGKILL after its kill_delay.\n\
     `all` means every job that the caller may delete.",
    &[&[
        opt("a", "", "Return without waiting for the job's node, as qdel always does."),
        opt("b", "SECONDS", "Accepted with a warning: a server that is restarting is always tried for 30 seconds."),
        opt("c", "", "ended jobs stay in the history; remove one with -x or -p.").refused(),
        opt("m", "MESSAGE", "A reason for the server's log."),
        opt("p", "", "End the job without waiting for its node, and remove it from the history."),
        INDICES,
        opt(
            "W",
            "HOW",
            "force: do not wait for the node. SECONDS: the time to SIGKILL. suppress_email=N: mail for N jobs only.",
        ),
        opt("x", "", "Remove the job from the history too."),
    ]],
);

static HOLDS: &[Opt] = &[opt("h", "HOLDS", "User (u, the default), operator (o) or system (s)."), INDICES];

pub static QHOLD: Manual = manual(
    "qhold",
    "keep jobs from starting",
    "job_identifier...",
    "A job starts only when it has no hold. A running job that was submitted with -c is checkpointed and\n\
     stopped. Any other goes on; the hold counts if it is requeued.",
    &[HOLDS],
);

pub static QCHKPT: Manual = manual(
    "qchkpt",
    "checkpoint running jobs",
    "job_identifier...",
    "Each job goes on running. If it is later requeued, it resumes from here. It must have been submitted\n\
     with -c, and run on one node. The command returns once the checkpoint is made, or says why it is not.",
    &[],
);

pub static QRLS: Manual = manual(
    "qrls",
    "release holds on jobs",
    "job_identifier...",
    "Releasing the system hold also drops the job's dependencies.",
    &[HOLDS],
);

pub static QMOVE: Manual = manual(
    "qmove",
    "move waiting jobs to another queue",
    "destination job_identifier...",
    "The queue must take the job as it would a new one.",
    &[],
);

pub static QORDER: Manual = manual(
    "qorder",
    "swap the places of two waiting jobs in the queue",
    "job_identifier job_identifier",
    "Jobs in different queues swap queues too.",
    &[],
);

pub static QRERUN: Manual = manual(
    "qrerun",
    "stop running jobs and queue them again",
    "job_identifier...",
    "For operators and managers. The job keeps its place in the queue, and appends to its output files.",
    &[&[
        opt("f", "", "Even if it was submitted with -r n, or its node does not answer.").origin(Torque),
        opt("m", "MESSAGE", "a rerun takes no message; use qmsg.").refused(),
        opt("W", "force", "The same as -f."),
    ]],
);

pub static QRUN: Manual = Manual {
    misuse_status: 1,
    ..manual(
        "qrun",
        "start jobs now",
        "job_identifier...",
        "For operators and managers. Starts a queued job regardless of its place and the run limits, and even\n\
         if its queue is stopped. With -H it starts even if the nodes are full. Without it, in OpenPBS's\n\
         dialect, other jobs are preempted if it needs their room.",
        &[&[
            opt("a", "", "Return without waiting for the job's node, as qrun always does."),
            opt("H", "NODES", "The node for each chunk, as in n1+n2 or (n1:ncpus=2)+(n2:ncpus=2)."),
        ]],
    )
};

pub static QSIG: Manual = manual(
    "qsig",
    "send a signal to running jobs",
    "job_identifier...",
    "Every process of the job gets the signal. Operators and managers may also send suspend, which\n\
     stops the job and frees its CPUs, and resume, which continues it once they are free again.\n\
     After admin-suspend the job's nodes take no other jobs, and only admin-resume continues it.",
    &[&[
        opt("a", "", "Return without waiting for the job's node, as qsig always does."),
        opt("s", "SIGNAL", "A name, a number, or one of the four words above. The default is SIGTERM."),
    ]],
);

pub static PBS_RELEASE_NODES: Manual = manual(
    "pbs_release_nodes",
    "give back nodes of a running job",
    "[node...]",
    "The job's processes on those nodes are killed, and other jobs can start there once they are clean.\n\
     The job goes on with a shorter $PBS_NODEFILE. It always keeps the node that runs its script,\n\
     and if it is requeued, it asks for all its nodes again.",
    &[&[
        opt("j", "JOB", "The job, or one element of an array. The default is $PBS_JOBID."),
        opt("a", "", "Release every node but the first."),
        opt("k", "KEEP", "Besides the first, keep only so many nodes, or those for select=CHUNKS."),
    ]],
);

pub static QMSG: Manual = manual(
    "qmsg",
    "write a line into the files of running jobs",
    "message job_identifier...",
    "The line goes to the error file unless -O is given.",
    &[&[opt("E", "", "To the error file."), opt("O", "", "To the output file.")]],
);
