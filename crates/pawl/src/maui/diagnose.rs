//! `diagnose`, which is also `mdiag`.

use super::{ask, scene, show};
use crate::call::{Call, CommandResult};
use pawl_dialect::maui::{cluster, shares};
use pawl_dialect::qmgr::show::listed;
use pawl_dialect::status::Status;
use pawl_model::Dialect;
use pawl_model::attribute::Object;
use pawl_model::id::JobRef;
use pawl_model::message::{JobQuery, Query, Reply};

pub fn run(call: &mut Call) -> CommandResult {
    let flags: Vec<_> = call.arguments.given.iter().map(|given| given.key()).filter(|key| !key.is_empty()).collect();
    let only = call.arguments.operands().pop();
    let [flag] = &flags[..] else {
        return Err(call.misuse("").hint("give one option, such as -p"));
    };
    let is_chosen = |name: &str| only.as_ref().is_none_or(|only| only == name);
    let mut scene = scene(call, JobQuery::default())?;
    if matches!(*flag, "p" | "q" | "j") {
        scene.jobs.retain(|(view, _)| {
            only.as_ref().is_none_or(|only| JobRef::parse(only).is_some_and(|job| job.number == view.job.id.number))
        });
    }
    let text = match *flag {
        "p" => scene.priorities(),
        "q" => scene.blockages(),
        "j" => scene.job_table(),
        "n" => {
            scene.nodes.retain(|view| is_chosen(&view.node.name));
            scene.node_table()
        }
        "f" => {
            let Reply::Shares(mut members) = ask(call, Query::Shares)? else { return Err(call.unexpected()) };
            members.retain(|member| member.path.iter().any(|name| is_chosen(name)));
            shares::diagnose(&members)
        }
        "r" | "s" => {
            let mut reservations = call.reservations()?;
            reservations.retain(|view| {
                (*flag == "r" || view.reservation.recurrence.is_some())
                    && (is_chosen(&view.reservation.name) || is_chosen(&cluster::reservation_id(&view.reservation)))
            });
            scene.jobs.retain(|_| *flag == "r" && only.is_none());
            scene.showres(&reservations, None, false).concat()
        }
        "Q" => {
            let classes = call.server()?.server.qos.clone().into_iter().filter(|(name, _)| is_chosen(name));
            classes
                .map(|(name, settings)| {
                    listed(Object::Qos, &Status::of(Object::Qos, &name, &settings), Dialect::OpenPbs)
                })
                .collect()
        }
        flag => {
            let (title, key) = show::credential(flag);
            scene.statistics(title, |job| key(job).filter(|name| is_chosen(name)))
        }
    };
    call.console.print(&text)
}
