//! The commands that manage the server, queues and nodes.

use super::manual;
use crate::options::{Manual, opt};
use pawl_model::Dialect::{OpenPbs, Torque};

const fn switch(name: &'static str, summary: &'static str) -> Manual {
    let description = "For operators and managers. A destination is QUEUE, QUEUE@SERVER, or @SERVER for every queue.";
    Manual { misuse_status: 1, ..manual(name, summary, "destination...", description, &[]) }
}

pub static QENABLE: Manual = switch("qenable", "let queues take jobs");
pub static QDISABLE: Manual = switch("qdisable", "make queues refuse jobs");
pub static QSTART: Manual = switch("qstart", "let the jobs of queues start or be routed");
pub static QSTOP: Manual = switch("qstop", "keep the jobs of queues waiting");

pub static PBS_PYTHON: Manual = Manual {
    command_at: Some(0),
    ..manual(
        "pbs_python",
        "try a hook, or run Python",
        "[script]",
        "With --hook first, runs the script as a hook on a made-up event, and prints what it has decided and changed.\n\
         Nothing is changed in the cluster. Without --hook, it is python3 and takes that program's arguments.",
        &[&[
            opt("hook", "", "Run the script as a hook."),
            opt("i", "FILE", "The event, in lines such as pbs.event().type=queuejob. The default is standard input."),
            opt("o", "FILE", "Write the result here, and not to standard output."),
        ]],
    )
};

const NO_STANDBY: &str = "heads that share a database take over by themselves; `pawl down` stops one.";

pub static QTERM: Manual = Manual {
    misuse_status: 1,
    ..manual(
        "qterm",
        "stop the server",
        "[server]",
        "For operators and managers. The queue is kept, and `pawl up` starts the server again.",
        &[&[
            opt(
                "t",
                "TYPE",
                "quick (the default) leaves jobs running. immediate and delay requeue those that may be rerun; immediate ends the rest, and delay waits for them.",
            ),
            opt("s", "", "Stop the scheduler too, which is part of the server."),
            opt("m", "", "Stop the agents on this machine too."),
            opt("f", "", NO_STANDBY).refused(),
            opt("F", "", NO_STANDBY).refused(),
            opt("i", "", NO_STANDBY).refused(),
            opt("l", "", "Stop only the server of this machine, which is the only one."),
        ]],
    )
};

pub static QMGR: Manual = Manual {
    misuse_status: 1,
    ..manual(
        "qmgr",
        "configure the server, queues, nodes, resources and the scheduler",
        "[server]",
        "Reads directives from -c, from standard input or at a prompt. A directive has the form\n\
         VERB OBJECT [NAME,...] [ATTRIBUTE[.RESOURCE] OPERATOR VALUE,...].\n\n\
         The verbs are create, delete, set, unset, list, print and active, and the objects are server,\n\
         queue, node, resource, hook, qos and sched. Both may be shortened. The operators are =, += and -=.\n\
         The name @default means every object of its kind, and no name means those chosen with active.\n\n\
         A semicolon separates directives, a backslash continues a line, and # starts a comment. What\n\
         print writes can be read back. `help OBJECT` lists the attributes of an object.\n\n\
         A hook's script and configuration go in and out with\n\
         import|export hook NAME application/x-python|application/x-config default|base64 [FILE|-].",
        &[&[
            opt("a", "", "Stop at the first error."),
            opt("c", "DIRECTIVES", "Carry these out and exit."),
            opt("e", "", "Echo each directive."),
            opt("n", "", "Only check the syntax."),
            opt("z", "", "Print no errors."),
        ]],
    )
};

pub static PBSNODES: Manual = Manual {
    misuse_status: 1,
    ..manual(
        "pbsnodes",
        "show nodes, or take them out of service",
        "[node... | :property...]",
        "An offline node keeps its running jobs and takes no new ones. A node is down while its agent is\n\
         not connected. Changes are for operators and managers.",
        &[&[
            opt("a", "", "Every node."),
            opt("A", "NOTE", "Add to the nodes' note."),
            opt("c", "", "Bring the nodes back into service."),
            opt("C", "NOTE", "Set the nodes' note; an empty one removes it."),
            opt("d", "", "a node is down only while its agent is not connected; use -o.")
                .only(OpenPbs, "down")
                .refused(),
            opt("d", "", "Show the nodes.").only(Torque, "H"),
            opt("D", "DELIMITER", "For -F dsv. The default is a bar."),
            opt("F", "json|dsv", "As JSON, or one line each. Always as OpenPBS has it."),
            opt("H", "", "Show each vnode of the hosts named."),
            opt("j", "", "With -S, jobs and free resources."),
            opt(
                "l",
                "",
                "List nodes that are down or offline, or those in the state named: all, up, free, active, busy, down, offline.",
            ),
            opt("L", "", "With -S, cut no value short."),
            opt("m", "STATE", "nodes are not powered off.").refused(),
            opt("n", "", "With -l, show notes."),
            opt("N", "NOTE", "Set the nodes' note; an empty one or n removes it."),
            opt("o", "", "Take the nodes offline."),
            opt("p", "", "remove a node with qmgr's delete node.").refused(),
            opt("q", "", "Print no errors."),
            opt("r", "", "Bring the nodes back into service."),
            opt("s", "SERVER", "The server, which must be this cluster's."),
            opt("S", "", "One line a node."),
            opt("v", "", "Show or change single vnodes, and not whole hosts."),
            opt("x", "", "As XML."),
            opt("xml", "", "As XML."),
        ]],
    )
};
