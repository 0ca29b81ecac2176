//! The commands that put processes into a running job.

use super::manual;
use crate::options::{Manual, opt};
use pawl_model::Dialect::{OpenPbs, Torque};

pub static PBSDSH: Manual = Manual {
    misuse_status: 1,
    command_at: Some(0),
    ..manual(
        "pbsdsh",
        "run a program on the nodes of a job",
        "[--] program [arguments]",
        "Inside a job, starts the program once for each line of $PBS_NODEFILE, with this environment, in\n\
         the folder that the job started in. $PBS_VNODENUM is the line's number. The tasks' output is pbsdsh's.",
        &[&[
            opt("c", "COPIES", "Start this many tasks, taking the lines of the node file in rotation."),
            opt("e", "VARIABLES", "NAME=VALUE for the tasks, separated by commas."),
            opt("E", "", "Pass on this environment, as pbsdsh always does."),
            opt("h", "HOST", "One task, on this node."),
            opt("n", "LINE", "One task, for this line, counted from 0."),
            opt("o", "", "Do not wait for the tasks.").only(OpenPbs, "detach"),
            opt("o", "", "Pass on the tasks' output, as pbsdsh always does.").only(Torque, "E"),
            opt("s", "", "One task after another."),
            opt("u", "", "One task on each node."),
            opt("v", "", "Report every task's exit status."),
        ]],
    )
};

pub static PBS_TMRSH: Manual = Manual {
    misuse_status: 255,
    command_at: Some(1),
    ..manual(
        "pbs_tmrsh",
        "run a command on one node of a job, as rsh would",
        "host command...",
        "Inside a job, runs the command on that node, with this environment and folder. If the first word\n\
         is more than the name of a program, the words are a line for the owner's shell, as with rsh.\n\
         The status is the command's, or 255 if it could not be run.",
        &[&[
            opt("l", "USER", "The account, which must be the job's."),
            opt("n", "", "Do not pass on standard input."),
            opt("q", "", "Accepted, since launchers give it to ssh."),
            opt("x", "", "Accepted, since launchers give it to ssh."),
        ]],
    )
};

pub static PBS_ATTACH: Manual = Manual {
    command_at: Some(0),
    ..manual(
        "pbs_attach",
        "make processes part of a running job",
        "[command [arguments]]",
        "For processes that reached a node in another way, such as ssh. They and their descendants are\n\
         counted in the job's usage, and are killed when it ends. Only the caller's own can be attached.",
        &[&[
            opt("j", "JOB", "The job. The default is $PBS_JOBID, else the caller's only job on this node."),
            opt("m", "PORT", "the agent of this host is found by itself.").refused(),
            opt("p", "PID", "Attach the session of this process."),
            opt("P", "", "Attach the session of the parent of pbs_attach too."),
            opt("s", "", "Run the command in a session of its own."),
        ]],
    )
};
