//! `qselect`'s conditions.

use crate::manuals::QSELECT;
use crate::options::{Arguments, Given};
use crate::refusal::Complaint;
use crate::status::job;
use crate::{Audience, clock};
use pawl_model::attribute::{AttributeKey, Catalog, JobKey, key};
use pawl_model::fault::Fault;
use pawl_model::job::{CheckpointPolicy, Holds, Job};
use pawl_model::message::JobView;
use pawl_model::value::{Value, parse_flag};
use pawl_model::{Dialect, Time};
use std::cmp::Ordering;

type Condition = Box<dyn Fn(&JobView) -> bool>;
type Comparison = fn(Ordering) -> bool;

const OPERATORS: [(&str, Comparison); 6] = [
    (".eq.", Ordering::is_eq),
    (".ne.", Ordering::is_ne),
    (".lt.", Ordering::is_lt),
    (".le.", Ordering::is_le),
    (".gt.", Ordering::is_gt),
    (".ge.", Ordering::is_ge),
];

fn operator(text: &str) -> (Comparison, &str) {
    let found = OPERATORS.iter().find_map(|(word, holds)| Some((*holds, text.strip_prefix(word)?)));
    found.unwrap_or((Ordering::is_eq, text))
}

/// A job that lacks the value matches no comparison.
fn compare<T: Ord + 'static>(holds: Comparison, wanted: T, of: impl Fn(&Job) -> Option<T> + 'static) -> Condition {
    Box::new(move |view| of(&view.job).is_some_and(|value| holds(value.cmp(&wanted))))
}

/// Every option but those that choose what is listed at all: `-q`, `-u`, `-x` and `-T`.
pub fn conditions(arguments: &Arguments, audience: &Audience, catalog: &Catalog) -> Result<Vec<Condition>, Complaint> {
    let mut conditions = Vec::new();
    for given in &arguments.given {
        let key = given.key();
        let text = given.text();
        let illegal = || QSELECT.illegal(audience.dialect, key, &text, given.option.map_or("", |option| option.value));
        match key {
            "l" => {
                for term in text.split(',') {
                    conditions.push(resource(term, audience.dialect, catalog)?.ok_or_else(illegal)?);
                }
            }
            "q" | "u" | "x" | "T" => {}
            "p" if audience.dialect == Dialect::OpenPbs => {
                let fault = Fault::bad_value("the priority", &text, "a number");
                let refusal = || crate::refusal::complain(audience.dialect, "qselect", "", &fault);
                conditions.push(attribute(given, audience).ok_or_else(refusal)?);
            }
            _ => conditions.push(attribute(given, audience).ok_or_else(illegal)?),
        }
    }
    Ok(conditions)
}

fn resource(term: &str, dialect: Dialect, catalog: &Catalog) -> Result<Option<Condition>, Complaint> {
    let Some((name, rest)) = term.find(['.', '=']).map(|position| term.split_at(position)) else { return Ok(None) };
    let (holds, text) = operator(rest.strip_prefix('=').unwrap_or(rest));
    let has_unknown_operator = text.len() == rest.len();
    if has_unknown_operator || text.is_empty() {
        return Ok(None);
    }
    let wanted = catalog
        .parse("Resource_List", name, text)
        .map_err(|fault| crate::refusal::complain(dialect, "qselect", "", &fault))?;
    let key = |value: &Value| value.amount().ok_or_else(|| value.to_string());
    let name = name.to_owned();
    Ok(Some(compare(holds, key(&wanted), move |job| job::requested(job, Dialect::OpenPbs).get(&name).map(key))))
}

fn attribute(given: &Given, audience: &Audience) -> Option<Condition> {
    let text = given.text();
    let dialect = audience.dialect;
    let (holds, value) = operator(&text);
    let setting = |key: AttributeKey<key::Text>, default: Option<&'static str>| {
        compare(holds, value.to_owned(), move |job| job.spec.as_written.get(key).or(default).map(String::from))
    };
    Some(match given.key() {
        "a" => compare(holds, clock::parse(value, audience.now)?, |job| job.spec.scheduling.execution_time),
        "A" => setting(JobKey::ACCOUNT_NAME, None),
        "c" if value == "u" || CheckpointPolicy::parse(value).is_some() => setting(JobKey::CHECKPOINT, Some("u")),
        "e" => Box::new(|view| !view.in_route_queue),
        "h" => compare(holds, Holds::parse(value)?.to_string(), |job| Some(job.shown_holds().to_string())),
        "H" => Box::new(|view| view.job.end().is_some()),
        "J" => Box::new(|view| view.job.array.is_some() || view.job.id.index.is_some()),
        "N" => Box::new(move |view| view.job.name() == text),
        "p" => compare(holds, value.parse().ok()?, |job| Some(i64::from(job.spec.scheduling.priority))),
        "P" => compare(holds, value.to_owned(), |job| Some(job.spec.payer.project.to_string())),
        "r" => compare(holds, parse_flag(value)?, |job| Some(job.spec.is_rerunnable())),
        "s" if !value.is_empty() && value.chars().all(|letter| "BCEFHMQRSTUWX".contains(letter)) => {
            let letters = value.to_owned();
            let order = move |view: &JobView| {
                if letters.contains(job::state_letter(view, dialect)) { Ordering::Equal } else { Ordering::Less }
            };
            Box::new(move |view| holds(order(view)))
        }
        "t" => {
            let of: fn(&Job) -> Option<Time> = match text.chars().next()? {
                'a' => |job| job.spec.scheduling.execution_time,
                'c' => |job| Some(job.created),
                'e' => |job| job.eligible,
                'm' => |job| Some(job.modified),
                'q' => |job| Some(job.queued),
                's' => job::started,
                _ => return None,
            };
            let (holds, date) = operator(&text[1..]);
            compare(holds, clock::parse(date, audience.now)?, of)
        }
        _ => return None,
    })
}
