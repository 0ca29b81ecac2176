//! TORQUE's `-L`, which asks for tasks that each fit on one node, as chunks do.

/// `tasks=N:lprocs=P:...` as one part of a `select`, or what was expected.
pub fn chunk(request: &str) -> Result<String, String> {
    let mut fields = request.split(':');
    let count = fields.next().and_then(|first| first.strip_prefix("tasks=")?.parse::<u32>().ok());
    let count = count.ok_or("tasks=N at its start")?;
    let mut cpus: u32 = 1;
    let mut rest = String::new();
    for field in fields {
        match field.split_once('=').unwrap_or((field, "")) {
            ("lprocs", number) => cpus = number.parse().map_err(|_| "a number for lprocs")?,
            ("memory", size) if size.parse::<u64>().is_ok() => rest += &format!(":mem={size}kb"),
            ("memory", size) => rest += &format!(":mem={size}"),
            ("gpus", number) => rest += &format!(":ngpus={number}"),
            ("feature", property) => rest += &format!(":{property}=True"),
            // The task takes cores or threads, whichever the node counts.
            ("allowthreads", "") => {}
            _ => return Err(format!("only lprocs, memory, gpus, feature and allowthreads, and not {field:.80}")),
        }
    }
    Ok(format!("{count}:ncpus={cpus}:mpiprocs={cpus}{rest}"))
}
