//! Making, changing and deleting a QoS, which a job asks for with `-l qos=NAME`.

use crate::state::{Transaction, require_name};
use pawl_model::attribute::{Edit, Object, Settings};
use pawl_model::fault::{Cause, Fault};
use pawl_model::message::Verb;
use pawl_model::site::Server;

pub(super) fn manage(tx: &mut Transaction, verb: Verb, name: &str, edits: &[Edit]) -> Result<(), Fault> {
    let cluster = &*tx.cluster;
    let old = match (verb, cluster.qos(name)) {
        (Verb::Create, Ok(_)) => return Err(Fault::new(Cause::ResourceExists, format!("QoS {name} already exists"))),
        (Verb::Create, Err(_)) => Settings::default(),
        (_, found) => found?.clone(),
    };
    let name = require_name("QoS", name)?;
    let mut server = Server::clone(&cluster.server);
    server.qos.retain(|(own, _)| *own != name);
    if verb != Verb::Delete {
        server.qos.push((name, old.edited(Object::Qos, edits, &cluster.catalog)?));
        server.qos.sort_by(|one, other| one.0.cmp(&other.0));
    } else if cluster.jobs.values().any(|job| job.spec.qos() == Some(&name)) {
        return Err(Fault::new(Cause::QueueBusy, format!("QoS {name} has jobs")));
    }
    tx.put_server(server);
    Ok(())
}
