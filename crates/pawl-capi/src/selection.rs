//! The conditions of `pbs_selstat` and `pbs_selectjob`.

use crate::batch::Attribute;
use pawl_dialect::status::{Field, Shown, Status};
use pawl_model::access::{Identity, allows_user};
use pawl_model::value::{Size, Value, parse_duration, parse_flag};
use std::cmp::Ordering;

fn compare(field: &Field, wanted: &str) -> Option<Ordering> {
    Some(match &field.shown {
        Shown::Date(number) | Shown::Value(Value::Integer(number)) => number.cmp(&wanted.parse().ok()?),
        Shown::Value(Value::Size(size)) => size.bytes.cmp(&Size::parse(wanted)?.bytes),
        Shown::Value(Value::Duration(seconds)) => seconds.cmp(&parse_duration(wanted)?),
        Shown::Value(Value::Flag(flag)) => flag.cmp(&parse_flag(wanted)?),
        _ => field.text().as_str().cmp(wanted),
    })
}

/// The entry is `USER[@HOST]`, and the owner `USER@HOST`. Either user's name may hold an `@`.
fn names_owner(entry: &str, owner: &str) -> bool {
    let Some((user, host)) = owner.rsplit_once('@') else { return entry == owner };
    let who = Identity { user: user.into(), host: host.into(), ..Identity::default() };
    allows_user(&[format!("+{entry}").into()], &who) && !entry.is_empty()
}

pub fn holds(condition: &Attribute, job: &Status) -> bool {
    let field = |name: &str| {
        job.fields
            .iter()
            .find(|field| field.attribute == name && field.resource.as_deref() == condition.resource.as_deref())
    };
    let wanted = condition.value.as_str();
    let among = |is: bool| if is { Ordering::Equal } else { Ordering::Less };
    let bare = |name: &str| name.split('@').next().unwrap_or_default().to_owned();
    let order = match condition.name.as_str() {
        "User_List" => {
            field("Job_Owner").map(|owner| among(wanted.split(',').any(|entry| names_owner(entry, &owner.text()))))
        }
        "job_state" => field("job_state").map(|state| among(wanted.contains(&state.text()))),
        "destination" => field("queue").map(|queue| among([String::new(), queue.text()].contains(&bare(wanted)))),
        name => field(name).and_then(|field| compare(field, wanted)),
    };
    // `enum batch_op`, from NE on.
    let tests = [Ordering::is_ne, Ordering::is_ge, Ordering::is_gt, Ordering::is_le, Ordering::is_lt];
    let test = usize::try_from(condition.operator.saturating_sub(5)).ok().and_then(|position| tests.get(position));
    order.is_some_and(test.copied().unwrap_or(Ordering::is_eq))
}
