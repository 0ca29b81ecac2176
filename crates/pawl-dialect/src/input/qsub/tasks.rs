//! TORQUE's `-L`, which asks for tasks that each fit on one node, as chunks do.

use pawl_model::fault::{Cause, Fault};
use pawl_model::value::Kind;

/// `tasks=N:lprocs=P:...` as one part of a `select`, or what was expected.
pub fn chunk(request: &str) -> Result<String, String> {
    let mut fields = request.split(':');
    let count = fields.next().and_then(|first| first.strip_prefix("tasks=")?.parse::<u32>().ok());
    let count = count.filter(|count| *count > 0).ok_or("tasks=N at its start, with N above 0")?;
    let mut cpus: u32 = 1;
    let mut rest = String::new();
    for field in fields {
        match field.split_once('=').unwrap_or((field, "")) {
            ("lprocs", number) => cpus = number.parse().map_err(|_| "a number for lprocs")?,
            ("memory", size) if size.parse::<u64>().is_ok() => rest += &format!(":mem={size}kb"),
            ("memory", size) if Kind::Size.parse(size).is_some() => rest += &format!(":mem={size}"),
            ("memory", _) => return Err("a size for memory".into()),
            ("gpus", number) if number.parse::<u32>().is_ok() => rest += &format!(":ngpus={number}"),
            ("gpus", _) => return Err("a number for gpus".into()),
            ("feature", property) => rest += &format!(":{property}=True"),
            // A CPU is at least a thread on any node, but a whole core only on some.
            ("allowthreads" | "usethreads", "") => {}
            ("usecores", "") => return Err("allowthreads: a node's ncpus_are_cores decides on cores or threads".into()),
            _ => return Err(format!("only lprocs, memory, gpus, feature and allowthreads, and not {field:.80}")),
        }
    }
    Ok(format!("{count}:ncpus={cpus}:mpiprocs={cpus}{rest}"))
}

/// The server's refusal of the `select` that `-L` became, in the words that were typed.
pub fn reword(fault: &Fault) -> Option<Fault> {
    match fault.cause {
        Cause::NodesWithSelect | Cause::BesideSelect => {
            let hint = format!("-L cannot be combined with -l {}; -L says what each task gets", fault.subject);
            Some(Fault::new(Cause::Invalid, hint))
        }
        Cause::UnknownResource => {
            let feature = fault.subject.strip_prefix("select.")?;
            Some(Fault::new(Cause::Unplaceable, format!("no node has the property {feature:?}")).about(feature))
        }
        _ => None,
    }
}
