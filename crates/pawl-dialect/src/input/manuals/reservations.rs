//! The commands for reservations.

use super::manual;
use crate::options::{Manual, Opt, opt};

static TERMS: &[Opt] = &[
    opt("R", "DATE", "The start, as [[[[CC]YY]MM]DD]hhmm[.SS]."),
    opt("E", "DATE", "The end."),
    opt("D", "DURATION", "The length, as [[HH:]MM:]SS."),
    opt("l", "RESOURCES", "What to reserve, as for qsub."),
    opt("N", "NAME", "A name for it."),
    opt("U", "USERS", "Who may submit to it. The default is its owner."),
    opt("G", "GROUPS", "The groups that may submit to it."),
    opt("m", "LETTERS", "Mail when it is confirmed (c), begins (b), ends (e) or is deleted (a), or never (n)."),
    opt("M", "ADDRESSES", "Who gets the mail."),
    opt("I", "SECONDS", "Print the decision, which is always made at once."),
    opt("q", "@SERVER", "The server, which must be this cluster's."),
];

pub static PBS_RSUB: Manual = manual(
    "pbs_rsub",
    "reserve nodes",
    "[host...]",
    "Makes a queue whose jobs run on the reserved nodes between the start and the end, and prints\n\
     its name. Give two of -R, -E and -D. Jobs still there at the end are deleted.",
    &[
        TERMS,
        &[
            opt(
                "r",
                "RULE",
                "Repeat, as in FREQ=WEEKLY;BYDAY=MO,WE;COUNT=8, at the same time of day in the zone $PBS_TZID.",
            ),
            opt("H", "HOSTS", "The hosts that may submit to it."),
            opt("u", "USERS", "a reservation belongs to the account that makes it; see -U.").refused(),
            opt("g", "GROUPS", "a reservation belongs to the account that makes it; see -G.").refused(),
            opt(
                "W",
                "ATTRIBUTES",
                "qmove=JOB reserves the earliest time for a waiting job; delete_idle_time=DURATION gives it up when unused.",
            ),
            opt("hosts", "", "For a manager: take the hosts named, whatever is on them, for maintenance."),
            opt(
                "job",
                "JOB",
                "Reserve what this running job holds, until its walltime ends or for as long as allowed.",
            ),
        ],
    ],
);

pub static PBS_RALTER: Manual = manual(
    "pbs_ralter",
    "change a reservation",
    "resv_identifier",
    "Changes the next occurrence. If the nodes are not free for the change, nothing changes.\n\
     While it runs jobs it keeps its start, and -l select can only give up chunks that they do not use.",
    &[
        TERMS,
        &[opt(
            "W",
            "ATTRIBUTES",
            "force, for an operator, keeps the nodes for the new times whatever else is on them; delete_idle_time=DURATION.",
        )],
    ],
);

pub static PBS_RDEL: Manual = manual(
    "pbs_rdel",
    "delete reservations",
    "resv_identifier...",
    "Deletes each reservation with all its occurrences and jobs.",
    &[&[opt("q", "@SERVER", "The server, which must be this cluster's.")]],
);

pub static PBS_RSTAT: Manual = Manual {
    misuse_status: 1,
    ..manual(
        "pbs_rstat",
        "show reservations",
        "[resv_identifier...]",
        "A reservation is confirmed (CO), running (RN) or degraded (DG), which means that one of its\n\
         nodes is down, offline or taken for maintenance, and no other is free to take its place.",
        &[&[
            opt("B", "", "Only the ids."),
            opt("f", "", "Every attribute."),
            opt("F", "", "The same as -f."),
            opt("S", "", "One line each; the default."),
        ]],
    )
};
