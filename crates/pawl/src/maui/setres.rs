//! `setres` and `releaseres`.

use super::error;
use crate::call::{Call, CommandResult};
use pawl_dialect::maui::{self, cluster::reservation_id};
use pawl_model::attribute::Edit;
use pawl_model::message::{Command, Reply, ReservationRequest};
use pawl_model::value::parse_duration;

const TEN_YEARS: i64 = 3653 * 86_400;
const LISTS: [(&str, &str); 6] = [
    ("u", "Authorized_Users"),
    ("g", "Authorized_Groups"),
    ("a", "Authorized_Accounts"),
    ("c", "Authorized_Queues"),
    ("q", "Authorized_QoS"),
    ("n", "Reserve_Name"),
];

pub fn run(call: &mut Call) -> CommandResult {
    let now = call.audience.now;
    let [what] = &call.operands(1)?[..] else { return Err(call.misuse("")) };
    let time =
        |flag| call.option(flag, "[HH[:MM[:SS]]][_MO[/DD[/YY]]] or +DURATION", |text| maui::parse_time(text, now));
    let end = time("e")?;
    let length = call.option("d", "[[[DD:]HH:]MM:]SS", parse_duration)?.map(|seconds| seconds as i64);
    let start = time("s")?.or(end.zip(length).map(|(end, length)| end - length)).unwrap_or(now);
    let mut request = ReservationRequest {
        times: vec![(start, end.unwrap_or(start + length.unwrap_or(TEN_YEARS)))],
        ..ReservationRequest::default()
    };
    // With no list, nobody may use the reservation, not even its owner.
    request.edits = vec![Edit::set("admits_any_queue", "true"), Edit::set("Authorized_Users", "-")];
    request.edits.extend(
        LISTS
            .iter()
            .filter_map(|(flag, attribute)| Some(Edit::set(attribute, call.arguments.value(flag)?.replace(':', ",")))),
    );

    let features = call.arguments.value("f");
    if let Some(count) = what.strip_prefix("TASKS==").or(what.strip_prefix("TASKS>=")) {
        request.edits.push(Edit::set("Resource_List.select", format!("{count}:ncpus=1")));
        request.edits.extend(features.map(|words| Edit::set("Resource_List.feature", words)));
    } else {
        let pattern = regex_lite::Regex::new(if what == "ALL" { "" } else { what })
            .map_err(|why| error(call, &format!("{what} is not a regular expression: {why}")))?;
        let suits = |node: &pawl_model::node::Node| {
            pattern.is_match(&node.name)
                && features.iter().flat_map(|words| words.split(':')).all(|word| node.has_property(word))
        };
        request.hosts =
            call.nodes()?.iter().filter(|view| suits(&view.node)).map(|view| view.node.name.to_string()).collect();
        if request.hosts.is_empty() {
            return Err(error(call, &format!("no node matches {what}")));
        }
    }
    let name = match call.change(Command::Reserve(Box::new(request)))? {
        Ok(Reply::Reserved { name, denied: None }) => name,
        Ok(Reply::Reserved { denied: Some(why), .. }) => return Err(error(call, &format!("there is no room: {why}"))),
        Ok(_) => return Err(call.unexpected()),
        Err(fault) => return Err(error(call, &fault.hint)),
    };
    for reservation in
        call.reservations()?.iter().map(|view| &view.reservation).filter(|reservation| reservation.name == name)
    {
        let nodes = reservation
            .next()
            .chunks
            .chunk_by(|one, next| one.node == next.node)
            .map(|chunks| (&chunks[0].node, chunks.len()));
        let lines: Vec<_> = nodes.map(|(node, tasks)| format!("{node}:{tasks}\n")).collect();
        let count = lines.len();
        let tasks = reservation.next().chunks.len();
        call.console.print(&format!(
            "reservation created\n\nreservation '{}' created on {count} node{} ({tasks} tasks)\n{}",
            reservation_id(reservation),
            if count == 1 { "" } else { "s" },
            lines.concat()
        ))?;
    }
    Ok(())
}

pub fn release(call: &mut Call) -> CommandResult {
    let all = call.reservations()?;
    for typed in call.operands(1)? {
        let bare = typed.strip_suffix(".0").unwrap_or(&typed);
        let named: Vec<_> = all
            .iter()
            .map(|view| &view.reservation)
            .filter(|reservation| *reservation.name == *bare || reservation_id(reservation) == format!("{bare}.0"))
            .collect();
        let outcome = match named[..] {
            [only] => call.change(Command::DeleteReservation(only.name.to_string()))?.map_err(|fault| fault.hint),
            [] => Err(format!("cannot locate reservation '{typed}'")),
            _ => Err(format!("several reservations are named {bare}; give the id that pbs_rstat shows")),
        };
        match outcome {
            Ok(_) => call.console.print(&format!("released User reservation '{typed}'\n"))?,
            Err(why) => call.console.fail(error(call, &why)),
        }
    }
    Ok(())
}
