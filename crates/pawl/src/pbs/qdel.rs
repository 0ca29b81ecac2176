use crate::call::{Call, CommandResult};
use crate::console::advise;
use crate::job::act;
use pawl_dialect::qsub::words;
use pawl_model::access::Rank;
use pawl_model::message::{Action, Deletion, JobQuery};
use std::collections::HashSet;

pub fn run(call: &mut Call) -> CommandResult {
    let defaults = words::split(&call.client.welcome.default_qdel_arguments, false).unwrap_or_default();
    let defaults = call.manual.parse(call.dialect(), defaults.into_iter().map(Into::into));
    let defaults =
        defaults.map_err(|complaint| complaint.hint("the server's default_qdel_arguments cannot be read"))?;
    call.arguments.given.splice(..0, defaults.given.into_iter().filter(|given| given.option.is_some()));

    let arguments = &call.arguments;
    let mut with_mail = usize::MAX;
    let mut deletion = Deletion {
        force: arguments.has("p"),
        purge: arguments.has_any(&["p", "x"]),
        message: arguments.value("m"),
        ..Deletion::default()
    };
    for how in arguments.values("W").iter().flat_map(|list| list.split(',')) {
        match (how, how.parse(), how.strip_prefix("suppress_email=").map(str::parse::<i64>)) {
            ("force", ..) => deletion.force = true,
            (_, Ok(seconds), _) => deletion.grace = Some(seconds),
            (.., Some(Ok(0))) => with_mail = usize::MAX,
            (.., Some(Ok(count))) => with_mail = count.try_into().unwrap_or(0),
            _ => return Err(call.illegal("W", "force, a number of seconds, or suppress_email=N")),
        }
    }
    if arguments.has("b") {
        advise("qdel: -b has no effect: a server that is restarting is always tried for 30 seconds");
    }
    let chosen = act::indices(call)?;
    let mut jobs = call.operands(1)?;
    if jobs.iter().any(|job| job.eq_ignore_ascii_case("all")) {
        jobs.retain(|job| !job.eq_ignore_ascii_case("all"));
        let is_plain_user = call.audience.rank == Rank::User;
        let users = if is_plain_user { vec![call.client.welcome.user.to_string()] } else { Vec::new() };
        let mut found = Vec::new();
        let query = JobQuery { users, ..JobQuery::default() };
        let listed = call.client.for_each_job(query, |view| found.push(view.job.full_id(&call.audience.server)));
        listed.map_err(|error| call.failure("", error))?;
        // Newest first. Deleting a job ends those that depend on it, and deleting those would then fail.
        jobs.extend(found.into_iter().rev());
    }
    let mut seen = HashSet::new();
    jobs.retain(|job| seen.insert(job.clone()));
    let (first, rest) = jobs.split_at(with_mail.min(jobs.len()));
    act::on_jobs(call, first, chosen.clone(), Action::Delete(deletion.clone()))?;
    act::on_jobs(call, rest, chosen, Action::Delete(Deletion { quietly: true, ..deletion }))
}
