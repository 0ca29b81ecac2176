//! The names by which the originals' daemons are started and controlled.

use super::manual;
use crate::options::{Manual, Opt, opt};

static COMMON: &[Opt] = &[
    opt("d", "FOLDER", "The home folder."),
    opt("D", "", "Stay in the foreground."),
    opt("N", "", "Stay in the foreground."),
    opt("F", "", "Stay in the foreground."),
];

pub static PBS_SERVER: Manual = manual(
    "pbs_server",
    "start the server",
    "",
    "Does what `pawl up --listen --no-jobs --detach` does. pbs_mom on the same host makes that a node too.",
    &[
        COMMON,
        &[
            opt("f", "", "With -t create, do not ask first."),
            opt("p", "PORT", "The port to listen on. The default is PBS_BATCH_SERVICE_PORT, else 15001."),
            opt(
                "t",
                "TYPE",
                "create starts afresh, and sets an old database aside. hot and warm keep the queue, as is usual.",
            ),
        ],
    ],
);

pub static PBS_MOM: Manual = manual(
    "pbs_mom",
    "start the agent of a node",
    "[NAME [FILE]]",
    "Finds the server in PBS_SERVER, pbs.conf, server_name, or the $pbsserver or $clienthost of\n\
     mom_priv/config. A host that has not joined then waits for `pawl approve` on the head,\n\
     and for `pawl confirm` here with the code that the head prints.",
    &[
        COMMON,
        &[
            opt("c", "FILE", "The configuration, in place of mom_priv/config."),
            opt("H", "NAME", "The name of this node."),
            opt("M", "PORT", "The port to listen on. The default is PBS_MOM_SERVICE_PORT, else 15002."),
            opt("p", "", "Keep the running jobs, as an agent always does."),
            opt(
                "s",
                "ACTION",
                "Start nothing, but manage the files that define vnodes: list, show NAME, insert NAME FILE or remove NAME.",
            ),
            opt("S", "PORT", "The server's port."),
        ],
    ],
);

const fn needless(name: &'static str) -> Manual {
    manual(
        name,
        "do nothing, as Pawl has no such daemon",
        "",
        "The server does this work. The command says so and succeeds.",
        &[],
    )
}

pub static PBS_SCHED: Manual = needless("pbs_sched");
pub static PBS_COMM: Manual = needless("pbs_comm");
pub static TRQAUTHD: Manual = needless("trqauthd");

pub static MOMCTL: Manual = Manual {
    misuse_status: 1,
    ..manual(
        "momctl",
        "examine or control the agents of nodes",
        "",
        "Shows what the server knows of a node. -r and -s are for the agent of this host, and its owner.",
        &[&[
            opt("c", "JOB", "End this job, or all on the node, without waiting for its node."),
            opt("C", "", "an agent reports each change at once, and has no cycle.").refused(),
            opt("d", "LEVEL", "Describe the node and its jobs."),
            opt("f", "FILE", "The nodes named in this file."),
            opt("h", "NODES", "These nodes, separated by commas. The default is this host."),
            opt("p", "PORT", "nodes are reached through the server.").refused(),
            opt("q", "NAME", "One value of the node's status, such as loadave, ncpus or jobs."),
            opt(
                "r",
                "FILE",
                "Read the configuration again. A FILE other than LOCAL:... first replaces the node's own.",
            ),
            opt("s", "", "Stop the agent; its jobs go on."),
        ]],
    )
};
