//! The commands that gather what is known of a job or a cluster, to find a fault.

use super::manual;
use crate::options::{Manual, opt};

pub static PRINTJOB: Manual = Manual {
    misuse_status: 1,
    ..manual(
        "printjob",
        "print a job's record or its script",
        "job_identifier...",
        "Asks the server, and shows what qstat -f would show the caller, with times as seconds since 1970.\n\
         A script is shown only to the job's owner and to managers. Pawl keeps no .JB files, so a path that\n\
         ends in ID.JB stands for that job.",
        &[&[opt("a", "", "Leave out the attributes."), opt("s", "", "Print the script.")]],
    )
};

pub static PBS_SNAPSHOT: Manual = Manual {
    misuse_status: 1,
    ..manual(
        "pbs_snapshot",
        "pack the cluster's state and logs for a bug report",
        "",
        "Writes snapshot_DATE_TIME.tgz, which only the caller can read. It holds the settings, queues, nodes,\n\
         jobs and reservations, and the logs of this host. It holds no keys, passwords, tokens or database\n\
         address, no scripts of jobs or hooks, and no variables or arguments of jobs. Messages that could\n\
         quote those are left out.\n\n\
         Run it as the account that runs the daemons. What the caller cannot read, or a stopped server cannot\n\
         tell, is left out and named in pbs_snapshot.log.",
        &[&[
            opt("h", "", "Print the help."),
            opt("H", "NODE", "The node whose configuration and logs to take. Its agent must run on this host."),
            opt("l", "LEVEL", "its log has one level, and names all that is missing.").refused(),
            opt("o", "FOLDER", "Where to put the snapshot."),
            opt("accounting-logs", "DAYS", "How many days of the accounting log to take. The default is 30."),
            opt("additional-hosts", "NODES", "More nodes whose agents run on this host, separated by commas."),
            opt("basic", "", "Only the full listings, and no logs unless their days are given."),
            opt("daemon-logs", "DAYS", "How many days of the daemons' logs to take. The default is 5."),
            opt("map", "FILE", "Where to list the replaced names. The default is obfuscate.map beside the snapshot."),
            opt("obf-snap", "PATH", "Make an obfuscated copy of a snapshot, from its archive or its folder."),
            opt("obfuscate", "", "Replace every name but the server's, and leave out paths and the daemons' logs."),
            opt("with-sudo", "", "Fail unless the caller can read the logs. It does not run sudo itself."),
        ]],
    )
};
