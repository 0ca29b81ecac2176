//! Whether something that happened is worth a mail, to whom, and what it says.

use crate::status::job;
use pawl_model::access::Identity;
use pawl_model::attribute::{ReservationKey, ServerKey};
use pawl_model::job::{Job, Outcome};
use pawl_model::message::{Event, JobEvent, ReservationEvent, Subject};
use pawl_model::site::Server;
use pawl_model::value::is_mail_address;
use pawl_model::{Dialect, Time};

pub struct Mail {
    pub from: String,
    pub to: Vec<String>,
    /// The subject as a header, an empty line, and the body. Nothing is encoded yet.
    pub text: String,
}

pub fn compose(record: &Event, server: &Server) -> Option<Mail> {
    match &record.subject {
        Subject::Job(job, event) => for_job(job, event, record.at, server),
        Subject::Reservation(held, event) => {
            let (point, headline) = match event {
                ReservationEvent::Requested | ReservationEvent::Moved { .. } => return None,
                ReservationEvent::Confirmed => ('c', "Confirmed".into()),
                ReservationEvent::Begun => ('b', "Reservation period starting".into()),
                ReservationEvent::Finished => ('e', "Reservation terminated".into()),
                ReservationEvent::Deleted { by } => ('a', format!("Reservation deleted at request of {by}")),
            };
            if !held.settings.get(ReservationKey::MAIL_POINTS).unwrap_or("ac").contains(point) {
                return None;
            }
            let id = held.full_id(&server.name);
            let name = held.settings.get(ReservationKey::RESERVE_NAME).unwrap_or("NULL");
            let body = format!("PBS Reservation Id: {id}\nReservation Name:   {name}\n{headline}\n");
            address(
                server,
                &held.owner,
                held.settings.get(ReservationKey::MAIL_USERS),
                &format!("PBS RESERVATION {id}"),
                &body,
            )
        }
        Subject::Node(..) | Subject::Host(..) | Subject::Site(_) => None,
    }
}

const FILE_ERROR: &str = "Post job file processing error";

/// The lines that tell of files which were not copied off a node.
fn undelivered(job: &Job, server: &Server) -> Option<String> {
    if let Some(why) = job.last_run().and_then(|run| run.undelivered.as_ref()) {
        return Some(format!("{FILE_ERROR}; {}\n", crate::printable(why)));
    }
    let count = job.array.as_ref().map(|array| array.undelivered).filter(|count| *count > 0)?;
    let id = job.full_id(&server.name);
    let options = server.dialect().pick("-xft", "-ft");
    Some(format!(
        "{FILE_ERROR} in {count} of its elements\nTheir comments say where the files are kept: qstat {options} '{id}'\n"
    ))
}

/// What happened in a few words, and the details; None if the job's mail points leave it out.
fn summary(job: &Job, event: &JobEvent, at: Time, server: &Server) -> Option<(&'static str, String)> {
    let points = job.spec.mail.points;
    let dialect = server.dialect();
    if job.id.index.is_some() && !points.for_elements {
        return None;
    }
    let may_force = !server.settings.is_on(ServerKey::NO_MAIL_FORCE) && !points.is_never_forced;
    match event {
        JobEvent::Started if points.on_begin => Some(("Begun execution", String::new())),
        JobEvent::Deleted { by, quietly: false, .. }
            if by.rsplit_once('@').is_some_and(|(user, _)| *user != *job.owner.user) =>
        {
            let is_forced = dialect == Dialect::Torque && may_force;
            if !points.on_abort && !is_forced {
                return None;
            }
            Some((dialect.pick("Aborted by PBS Server ", "job deleted"), format!("Job deleted at request of {by}\n")))
        }
        // The next attempt's comment will not have this.
        JobEvent::Requeued if may_force => Some(("Requeued", undelivered(job, server)?)),
        JobEvent::Ended => {
            let outcome = &job.end()?.outcome;
            let trouble = match outcome {
                Outcome::Exceeded(limit) => Some(format!(
                    "Job exceeded its {} limit. Job was aborted\nSee Administrator for help\n",
                    limit.resource()
                )),
                Outcome::NotStarted(why)
                | Outcome::Lost(why)
                | Outcome::Aborted(why)
                | Outcome::OutOfMemory(why)
                | Outcome::FilledNode(why) => Some(format!("{}\n", crate::printable(why))),
                _ => None,
            };
            let has_run = job::started(job).is_some();
            let has_failed_elements =
                points.for_failed_arrays && job.array.as_ref().is_some_and(|array| array.failed > 0);
            let is_wanted = (points.on_abort && (trouble.is_some() || has_failed_elements))
                || (has_run && (points.on_end || (points.on_failure && *outcome != Outcome::Exited(0))));
            let undelivered = undelivered(job, server);
            let is_forced = may_force && undelivered.is_some();
            if !is_wanted && !is_forced {
                return None;
            }
            let mut details = trouble.clone().unwrap_or_default();
            details += &undelivered.unwrap_or_default();
            if job.last_run().is_some_and(|run| run.is_output_disk_full) {
                details += &format!("Warning: {}\n", pawl_model::job::Run::OUTPUT_DISK_FULL);
            }
            if has_run && let Some(status) = job::exit_status(job, dialect) {
                details += &format!("Exit_status={status}\n");
            }
            details.extend(
                job::used_in_public(job, dialect, at)
                    .iter()
                    .map(|(name, value)| format!("resources_used.{name}={value}\n")),
            );
            if let Some(array) = &job.array {
                details += &format!(
                    "{} elements: {} succeeded, {} failed, {} deleted\n",
                    array.indices.len(),
                    array.succeeded,
                    array.failed,
                    array.deleted
                );
            }
            Some((if trouble.is_some() { "Aborted by PBS Server " } else { "Execution terminated" }, details))
        }
        _ => None,
    }
}

fn for_job(job: &Job, event: &JobEvent, at: Time, server: &Server) -> Option<Mail> {
    let (headline, details) = summary(job, event, at, server)?;
    let id = job.full_id(&server.name);
    let dialect = server.dialect();
    let hosts = job.last_run().map(|run| job::exec_host(run, dialect));
    let [output, error] = pawl_model::job::StdStream::BOTH.map(|stream| job::output_path(job, stream));
    let fill = |format: &str| {
        expand(format, |letter| {
            Some(match letter {
                'i' => id.clone(),
                'j' => job.name().into(),
                'h' => hosts.clone().unwrap_or_default(),
                'm' => headline.into(),
                'r' => headline.split(' ').next()?.to_lowercase(),
                'd' => details.clone(),
                'o' => job.owner.to_string(),
                'q' => job.queue.to_string(),
                'w' => job.folder.to_string(),
                'k' => error.clone(),
                'l' => output.clone(),
                'R' => job::requested(job, dialect).joined(" "),
                'u' => job::used_in_public(job, dialect, at).joined(" "),
                _ => return None,
            })
        })
    };
    let default = match dialect {
        Dialect::Torque if hosts.is_some() => {
            r"PBS Job Id: %i\nJob Name:   %j\nExec host:  %h\n%m\n%dError_Path: %k\nOutput_Path: %l\n"
        }
        _ => r"PBS Job Id: %i\nJob Name:   %j\n%m\n%d",
    };
    let subject = fill(server.settings.get(ServerKey::MAIL_SUBJECT_FMT).unwrap_or("PBS JOB %i"));
    address(
        server,
        &job.owner,
        &job.spec.mail.recipients,
        &subject,
        &fill(server.settings.get(ServerKey::MAIL_BODY_FMT).unwrap_or(default)),
    )
}

/// TORQUE's formats: `%` and a letter for a value, `\n` and `\t`.
fn expand(format: &str, value: impl Fn(char) -> Option<String>) -> String {
    let mut text = String::new();
    let mut rest = format.chars();
    while let Some(c) = rest.next() {
        let next = if matches!(c, '%' | '\\') { rest.next() } else { None };
        match (c, next) {
            ('\\', Some('n')) => text.push('\n'),
            ('\\', Some('t')) => text.push('\t'),
            ('%', Some(letter)) if letter != '%' => text += &value(letter).unwrap_or_else(|| format!("%{letter}")),
            (_, escaped) => text.push(escaped.unwrap_or(c)),
        }
    }
    text
}

fn address(
    server: &Server,
    owner: &Identity,
    recipients: &[pawl_model::Name],
    subject: &str,
    body: &str,
) -> Option<Mail> {
    let domain = server.settings.get(ServerKey::MAIL_DOMAIN);
    let complete = |name: &str| match domain {
        // The Windows domain in `DOMAIN\user` means nothing to the site's mail.
        Some(domain) if !name.contains('@') => format!("{}@{domain}", name.rsplit('\\').next().unwrap_or(name)),
        _ => name.into(),
    };
    let to = if !recipients.is_empty() {
        recipients.iter().map(|name| complete(name)).collect()
    } else if domain.is_some() || owner.user.contains('@') {
        vec![complete(&owner.user)]
    } else {
        vec![owner.to_string()]
    };
    let from =
        server.settings.get(ServerKey::MAIL_FROM).filter(|from| is_mail_address(from)).unwrap_or("adm").to_owned();
    let subject = subject.replace(char::is_control, " ");
    let text = format!("Subject: {subject}\n\n{body}");
    if domain == Some("never") {
        return None;
    }
    Some(Mail { from, to, text })
}
