//! Maui's commands, and `pbsfs`.

use super::manual;
use crate::options::{Manual, Opt, opt};

const fn maui(
    name: &'static str,
    summary: &'static str,
    operands: &'static str,
    description: &'static str,
    options: &'static [&'static [Opt]],
) -> Manual {
    Manual { misuse_status: 1, ..manual(name, summary, operands, description, options) }
}

pub static SHOWQ: Manual = maui(
    "showq",
    "list the active, idle and blocked jobs",
    "",
    "Idle jobs are in the order in which they are tried. Blocked ones wait for something other than free resources.",
    &[&[
        opt("r", "", "Only the active jobs, in more detail."),
        opt("i", "", "Only the idle jobs, with their priorities. A star marks those with a backfill reservation."),
        opt("b", "", "Only the blocked jobs."),
        opt("u", "USER", "Only this user's jobs."),
        opt("v", "", "Give each job's id in full."),
    ]],
);

pub static CHECKJOB: Manual = maui(
    "checkjob",
    "show a job, and why it waits",
    "job_identifier",
    "`pawl why` says the same in plain words.",
    &[&[
        opt("v", "", "Add why each node can or cannot take it, and what would help."),
        opt("A", "", "As ATTRIBUTE=VALUE pairs on one line."),
        opt("l", "LEVEL", "limits are always judged as the scheduler judges them.").refused(),
        opt("n", "NODE", "use -v, which counts every node.").refused(),
        opt("r", "RESERVATION", "use showres.").refused(),
    ]],
);

pub static CHECKNODE: Manual = maui(
    "checknode",
    "show a node and what is on it",
    "node",
    "",
    &[&[opt("v", "", "Add what the node cannot enforce.")]],
);

pub static SHOWSTART: Manual = maui(
    "showstart",
    "say when a job is likely to start",
    "job_identifier",
    "The estimate comes from running the scheduler ahead, with each job using all its walltime.",
    &[],
);

const OWN: &str = "the answer is for the caller; use -c for a queue.";

pub static SHOWBF: Manual = maui(
    "showbf",
    "show what a job could have at once",
    "",
    "Each line says how many CPUs a job could have now, if it ended within that time.",
    &[&[
        opt("d", "DURATION", "For at least so long."),
        opt("n", "COUNT", "On at least so many nodes."),
        opt("r", "COUNT", "At least so many CPUs."),
        opt("m", "MB", "On nodes with so much memory free."),
        opt("f", "PROPERTY", "On nodes with this property."),
        opt("p", "PARTITION", "On nodes of this partition."),
        opt("c", "QUEUE", "For a job of this queue."),
        opt("S", "", "Node by node."),
        opt("A", "", "For anyone, which is the same as for the caller unless a reservation admits them."),
        opt("u", "USER", OWN).refused(),
        opt("g", "GROUP", OWN).refused(),
        opt("a", "ACCOUNT", OWN).refused(),
        opt("q", "QOS", OWN).refused(),
    ]],
);

pub static DIAGNOSE: Manual = maui(
    "diagnose",
    "show the scheduler's view of one kind of thing",
    "[name]",
    "Give one option. A name narrows the list to that one.",
    &[&[
        opt("p", "", "The priorities of the idle jobs, part by part."),
        opt("f", "", "Fair share."),
        opt("q", "", "Why each blocked job is blocked."),
        opt("n", "", "Nodes."),
        opt("j", "", "Jobs."),
        opt("r", "", "Reservations."),
        opt("s", "", "Standing reservations."),
        opt("u", "", "Users."),
        opt("g", "", "Groups."),
        opt("a", "", "Accounts."),
        opt("c", "", "Queues."),
        opt("Q", "", "QoS classes."),
    ]],
);

pub static MDIAG: Manual = Manual { name: "mdiag", ..DIAGNOSE };

pub static SETRES: Manual = maui(
    "setres",
    "reserve nodes",
    "ALL | TASKS==COUNT | HOST_PATTERN",
    "For a manager. The pattern is a regular expression, and its hosts are taken whatever is on them. A job that\n\
     one of the lists admits may run there from any queue; with -W x=ADVRES:NAME it runs only there.\n\n\
     A time is [HH[:MM[:SS]]][_MO[/DD[/YY]]] or +DURATION. Lists are separated by colons.",
    &[&[
        opt("s", "TIME", "The start; by default now."),
        opt("e", "TIME", "The end; by default in ten years."),
        opt("d", "DURATION", "The length."),
        opt("n", "NAME", "A name for it."),
        opt("u", "USERS", "Admit these users."),
        opt("g", "GROUPS", "Admit these groups."),
        opt("a", "ACCOUNTS", "Admit these accounts."),
        opt("c", "QUEUES", "Admit these queues."),
        opt("q", "QOS", "Admit these classes."),
        opt("f", "PROPERTIES", "Only nodes with all of these."),
        opt("r", "RESOURCES", "reserve parts of nodes with TASKS==COUNT or pbs_rsub.").refused(),
        opt("x", "FLAGS", "reservations have no flags.").refused(),
    ]],
);

pub static SHOWRES: Manual = maui(
    "showres",
    "list reservations",
    "[reservation]",
    "Running jobs, and waiting jobs that backfill has reserved nodes for, count as reservations.",
    &[&[
        opt("n", "", "Node by node."),
        opt("g", "", "The same as -n."),
        opt("r", "", "With times counted from now, as they always are."),
        opt("s", "", "Only the count."),
        opt("v", "", "The same as no option."),
    ]],
);

pub static RELEASERES: Manual = maui(
    "releaseres",
    "delete reservations",
    "reservation...",
    "Jobs in a reservation's own queue are deleted with it.",
    &[],
);

pub static CANCELJOB: Manual = maui("canceljob", "delete jobs", "job_identifier...", "The same as qdel.", &[]);

pub static RUNJOB: Manual = maui(
    "runjob",
    "start a job now",
    "job_identifier",
    "For an operator. The job goes ahead of all others and past every limit, but needs free resources unless its nodes are named.",
    &[&[
        opt("f", "", "Ignore limits, as runjob always does."),
        opt("x", "", "The same as -f."),
        opt("n", "NODES", "On these nodes, separated by colons or commas."),
        opt("s", "", "Suspend the job instead."),
    ]],
);

static HOLDS: &[Opt] = &[
    opt("u", "", "The user hold."),
    opt("s", "", "The system hold."),
    opt("b", "", "The batch hold, which is PBS's operator hold."),
    opt("a", "", "Every hold that the caller may change."),
];

pub static SETHOLD: Manual = maui(
    "sethold",
    "keep jobs from starting",
    "job_identifier...",
    "With no option, the strongest hold that the caller may set, up to the batch hold.",
    &[HOLDS],
);

pub static RELEASEHOLD: Manual =
    maui("releasehold", "release holds on jobs", "job_identifier...", "With no option, as with -a.", &[HOLDS]);

pub static SETSPRI: Manual = maui(
    "setspri",
    "put a job ahead of all others",
    "PRIORITY job_identifier",
    "For an operator. Jobs with a system priority come first, the highest first. Zero takes it away.",
    &[&[opt("r", "", "to move jobs by degrees, use job_sort_formula.").refused()]],
);

pub static SHOWSTATS: Manual = maui(
    "showstats",
    "sum up the jobs in the history",
    "[name]",
    "With no option, for the whole cluster.",
    &[&[
        opt("u", "", "By user."),
        opt("g", "", "By group."),
        opt("a", "", "By account."),
        opt("c", "", "By queue."),
        opt("q", "", "By QoS."),
        opt("s", "", "For the whole cluster."),
        opt("v", "", "The same as -s."),
    ]],
);

pub static PBSFS: Manual = maui(
    "pbsfs",
    "show or change fair share usage",
    "[ENTITY | USAGE]",
    "With no option, lists every member. Shares are set with qmgr, and changes take effect at once.",
    &[&[
        opt("p", "", "List every member."),
        opt("t", "", "As a tree."),
        opt("g", "ENTITY", "Show one member."),
        opt("c", "ENTITY", "Print whichever of this and the operand comes first."),
        opt("s", "ENTITY", "Set its usage to the operand."),
        opt("d", "", "Decay all usage once."),
        opt("e", "", "members whose usage has faded are dropped unasked.").refused(),
        opt("I", "SCHEDULER", "That of this scheduler, and not of the default one."),
    ]],
);
