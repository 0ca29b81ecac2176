use super::full_listing::{Format, FullListing, Names};
use crate::call::{Call, CommandResult};
use crate::job::act;
use pawl_client::listing::{self, Arrays};
use pawl_dialect::options::Arguments;
use pawl_dialect::refusal::Complaint;
use pawl_dialect::status::{cluster, job};
use pawl_dialect::table::jobs::Layout;
use pawl_dialect::table::{SizeUnit, queues};
use pawl_model::Dialect;
use pawl_model::attribute::ServerKey;
use pawl_model::fault::{Cause, Fault};
use pawl_model::message::{Ended, JobQuery, JobView, Target};
use pawl_wire::{Listed, Parts};

/// The options that ask for the table with requested resources.
const ALTERNATIVE: &[&str] = &["a", "G", "H", "i", "M", "n", "r", "R", "s", "T", "u"];
/// What `-C` keeps.
const MAIN: &[&str] = &["Job_Name", "Job_Owner", "resources_used", "job_state", "queue", "exec_host"];

pub fn run(call: &mut Call) -> CommandResult {
    // `-F` and `-T` are OpenPBS's alone. Beside `-F`, `-x` has OpenPBS's meaning.
    let dialect = if call.arguments.has("F") { Dialect::OpenPbs } else { call.dialect() };
    let letters = call.arguments.values("W").into_iter().map(|letters| format!("-{letters}").into());
    call.arguments = call.manual.parse(dialect, letters.chain(call.typed.iter().cloned()))?;
    let format = Format::chosen(call, call.arguments.has("xml"))?;
    check_options(call, &format)?;
    if call.arguments.has("T") {
        call.audience.dialect = Dialect::OpenPbs;
    }
    let is_full = call.arguments.has("f") || format != Format::Text;
    let report = |names| is_full.then(|| FullListing::new(names, format.clone(), !call.arguments.has_any(&["w", "1"])));
    if call.arguments.has("B") {
        let report = report(Names { heading: "Server", json: "Server", tags: ["Server", "name"] });
        show_server(call, report)
    } else if call.arguments.has_any(&["Q", "q"]) {
        let report = report(Names { heading: "Queue", json: "Queue", tags: ["Queue", "name"] });
        show_queues(call, report)
    } else {
        let report = report(Names { heading: "Job Id", json: "Jobs", tags: ["Job", "Job_Id"] });
        show_jobs(call, report)
    }
}

fn check_options(call: &Call, format: &Format) -> CommandResult {
    let arguments = &call.arguments;
    let several = |keys: &[&str]| keys.iter().filter(|key| arguments.has(key)).count() > 1;
    if arguments.has("F") && arguments.has("w") {
        return Err(call.misuse("option w cannot be used with -F"));
    }
    let is_table_of_jobs = arguments.has_any(&["a", "H", "i", "n", "r", "R", "s", "T", "u"]);
    let conflicts = [
        (several(&["a", "i", "r", "q"]) || several(&["i", "r", "H"]), "give only one of -a, -i, -r, -q and -H"),
        (several(&["G", "M"]), "give only one of -G and -M"),
        (several(&["B", "Q", "q"]), "give only one of -B, -Q and -q"),
        (arguments.has_any(&["B", "Q", "q"]) && is_table_of_jobs, "-B, -Q and -q list no jobs"),
        (arguments.has("q") && (arguments.has("f") || *format != Format::Text), "for a queue's attributes, use -Q -f"),
        (arguments.has("F") && !arguments.has("f"), "-F goes with -f"),
        (arguments.has("1") && !arguments.has_any(&["n", "s", "f"]), "-1 goes with -n, -s or -f"),
    ];
    let Some((_, hint)) = conflicts.iter().find(|(holds, _)| *holds) else { return Ok(()) };
    let mut complaint = call.misuse("conflicting options.").hint(*hint);
    if let Some(flag) = blamed_option(arguments).filter(|_| call.dialect() == Dialect::Torque) {
        let blame = format!("\n -{flag} incompatible with one or more options. Read qstat man page\n");
        complaint.text = complaint.text.replacen('\n', &blame, 1);
    }
    Err(complaint)
}

/// TORQUE names `-B`, `-Q` or `-f` if it comes after an option that it clashes with.
fn blamed_option(arguments: &Arguments) -> Option<&'static str> {
    let keys: Vec<&'static str> = arguments.given.iter().map(|given| given.key()).collect();
    let clashes = |key: &str, earlier: &str| match key {
        "B" | "Q" => earlier != key && (ALTERNATIVE.contains(&earlier) || matches!(earlier, "B" | "Q" | "q")),
        "f" => earlier == "q",
        _ => false,
    };
    let mut placed = keys.iter().copied().enumerate();
    placed.find(|&(at, key)| keys[..at].iter().any(|&earlier| clashes(key, earlier))).map(|(_, key)| key)
}

fn unit(arguments: &Arguments) -> SizeUnit {
    if arguments.has("G") {
        SizeUnit::Gigabytes
    } else if arguments.has("M") {
        SizeUnit::Megawords
    } else {
        SizeUnit::AsGiven
    }
}

pub fn owners(arguments: &Arguments) -> Vec<String> {
    arguments.values("u").iter().flat_map(|list| list.split(',')).map(String::from).collect()
}

fn show_server(call: &mut Call, report: Option<FullListing>) -> CommandResult {
    call.arguments.operands().iter().try_for_each(|name| call.require_server(name.trim_start_matches('@')))?;
    let view = call.server()?;
    let Some(mut report) = report else { return call.console.print(&queues::server(&view, call.dialect())) };
    report.add(call, &cluster::server(&view, call.dialect()))?;
    report.finish(call)
}

fn show_queues(call: &mut Call, report: Option<FullListing>) -> CommandResult {
    let all = call.queues()?;
    let operands = call.arguments.operands();
    let mut chosen = if operands.is_empty() { all.clone() } else { Vec::new() };
    for destination in &operands {
        let name = call.local(destination)?;
        let before = chosen.len();
        chosen.extend(all.iter().filter(|view| name.is_empty() || *view.queue.name == *name).cloned());
        if chosen.len() == before && !name.is_empty() {
            let fault = Fault::unknown(Cause::UnknownQueue, "queue", name, all.iter().map(|view| &*view.queue.name));
            call.console.fail(call.refusal(name, &fault));
        }
    }
    match report {
        Some(mut report) => {
            chosen.iter().try_for_each(|view| report.add(call, &cluster::queue(view, call.dialect())))?;
            report.finish(call)
        }
        None if chosen.is_empty() => Ok(()),
        None if call.arguments.has("q") => {
            call.console.print(&queues::limits(&chosen, &call.audience, unit(&call.arguments)))
        }
        None => call.console.print(&queues::summary(&chosen, call.dialect())),
    }
}

fn target(call: &Call, operand: &str) -> Result<Target, Complaint> {
    if operand.starts_with(|c: char| c.is_ascii_digit()) {
        return act::job("qstat", operand).map(Target::Job);
    }
    Ok(match call.local(operand)? {
        "" => Target::Everything,
        queue => Target::Queue(queue.into()),
    })
}

fn refusal(call: &Call, target: Option<&Target>, mut fault: Fault) -> Complaint {
    if fault.cause == Cause::NoSuchElement {
        fault.cause = Cause::UnknownJob;
    }
    match target {
        Some(Target::Job(job)) => call.refusal(&job.in_full(&call.audience.server), &fault),
        Some(Target::Queue(name)) if call.dialect() == Dialect::Torque || fault.cause == Cause::UnknownQueue => {
            Complaint { text: format!("qstat: Unknown queue destination {name}"), ..call.refusal(name, &fault) }
        }
        Some(Target::Queue(name)) => call.refusal(name, &fault),
        _ => call.refusal("", &fault),
    }
}

/// Which rows the options let through.
fn filter(arguments: &Arguments, dialect: Dialect) -> impl Fn(&JobView) -> bool + use<> {
    let [waiting, running, ended, unended, executing, arrays, elements] =
        ["i", "r", "H", "c", "e", "J", "t"].map(|key| arguments.has(key));
    move |view| {
        let job = &view.job;
        let state = job::state_letter(view, dialect);
        (!waiting || "HQTW".contains(state))
            && (!running || "BERS".contains(state))
            && (!ended || job.end().is_some())
            && (!unended || job.end().is_none())
            && (!executing || !view.in_route_queue)
            && (!arrays || job.id.index.is_some() || (job.array.is_some() && !elements))
    }
}

fn for_each_part(
    call: &mut Call,
    query: JobQuery,
    mut show: impl FnMut(&mut Call, Listed) -> CommandResult,
) -> CommandResult {
    let mut parts = Parts::of(query);
    while let Some(listed) = call.read(|client| parts.fetch(client)).map_err(|error| call.failure("", error))? {
        show(call, listed)?;
    }
    Ok(())
}

fn show_jobs(call: &mut Call, mut report: Option<FullListing>) -> CommandResult {
    let operands = call.arguments.operands();
    let dialect = call.dialect();
    let mut targets = Vec::new();
    for operand in &operands {
        match target(call, operand) {
            Ok(target) => targets.push(target),
            Err(complaint) => call.console.fail(complaint),
        }
    }
    if targets.is_empty() && !operands.is_empty() {
        return Ok(());
    }
    let arguments = call.arguments.clone();
    if arguments.has("sorted") {
        targets.sort_by_key(|target| if let Target::Job(job) = target { Some(job.id()) } else { None });
    }
    let layout = Layout {
        alternative: arguments.has_any(ALTERNATIVE),
        wide: arguments.has("w"),
        nodes: arguments.has("n"),
        comments: arguments.has("s"),
        one_line: arguments.has("1"),
        percent: arguments.has("p"),
        start_times: arguments.has("T"),
        disks: arguments.has("R"),
        unit: unit(&arguments),
    };
    let ended =
        if arguments.has_any(&["history", "H"]) { Ended::Kept } else { dialect.pick(Ended::Hidden, Ended::Recent) };
    let zone = &call.client.welcome.time_zone;
    let details = arguments.given.len() == 1 && arguments.has("f") && zone.is_some() && *zone == pawl_host::time_zone();
    // The server formats the two commonest listings itself, which saves sending whole jobs.
    if (arguments.given.is_empty() || details) && targets.is_empty() {
        let query = JobQuery { ended, details, as_rows: Some(dialect), ..JobQuery::default() };
        let mut needs_header = !details;
        return for_each_part(call, query, |call, Listed { mut rows, .. }| {
            rows.sort_by_key(|(position, _)| *position);
            if !rows.is_empty() && std::mem::take(&mut needs_header) {
                call.console.print(&layout.header(&call.audience, ""))?;
            }
            rows.iter().try_for_each(|(_, row)| call.console.print(row))
        });
    }
    let query = JobQuery {
        targets: targets.clone(),
        users: owners(&arguments),
        ended,
        only_started: arguments.has("r"),
        elements: arguments.has("t"),
        details: report.is_some(),
        estimates: arguments.has("T"),
        ..JobQuery::default()
    };
    let comment = if layout.alternative {
        call.server()?.server.settings.get(ServerKey::COMMENT).map(String::from)
    } else {
        None
    };
    let mut header = Some(layout.header(&call.audience, &comment.unwrap_or_default()));
    let arrays =
        if arguments.has("t") { dialect.pick(Arrays::WithElements, Arrays::OnlyElements) } else { Arrays::Folded };
    let is_wanted = filter(&arguments, dialect);
    let is_condensed = arguments.has("C");
    for_each_part(call, query, |call, listed| {
        for (position, row) in listing::rows(listed, &targets, arrays) {
            match (row, &mut report) {
                (Err(fault), _) => call.console.fail(refusal(call, targets.get(position), fault)),
                (Ok(view), _) if !is_wanted(&view) => {}
                (Ok(view), Some(report)) => {
                    let mut status = job::status(&view, &call.audience);
                    status.fields.retain(|field| !is_condensed || MAIN.contains(&field.attribute));
                    report.add(call, &status)?;
                }
                (Ok(view), None) => {
                    if let Some(header) = header.take() {
                        call.console.print(&header)?;
                    }
                    call.console.print(&layout.row(&view, &call.audience))?;
                }
            }
        }
        Ok(())
    })?;
    if let Some(report) = report {
        report.finish(call)?;
    }
    Ok(())
}
