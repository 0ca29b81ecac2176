//! Classes of service, which a job asks for with `-l qos=NAME`.

use crate::Turn;
use crate::manage::require_name;
use pawl_model::access::{allows_group, allows_user};
use pawl_model::attribute::{Edit, Object, Settings};
use pawl_model::fault::{Cause, Fault};
use pawl_model::job::Job;
use pawl_model::message::Verb;
use pawl_model::site::Server;
use pawl_model::value::Resources;

impl Turn<'_> {
    fn qos(&self, name: &str) -> Result<&Settings, Fault> {
        let server = &self.cluster.server;
        server.qos(name).ok_or_else(|| {
            Fault::unknown(Cause::BadValue, "QoS", name, server.qos.iter().map(|(name, _)| &**name))
                .about("Resource_List.qos")
        })
    }

    pub(crate) fn manage_qos(&mut self, verb: Verb, name: &str, edits: &[Edit]) -> Result<(), Fault> {
        let old = match (verb, self.qos(name)) {
            (Verb::Create, Ok(_)) => {
                return Err(Fault::new(Cause::ResourceExists, format!("QoS {name} already exists")));
            }
            (Verb::Create, Err(_)) => Settings::default(),
            (_, found) => found?.clone(),
        };
        if verb == Verb::Delete
            && self.cluster.jobs.values().any(|job| job.demand.extras().qos.as_deref() == Some(name))
        {
            return Err(Fault::new(Cause::QueueBusy, format!("QoS {name} has jobs")));
        }
        let new = (require_name("QoS", name)?, self.edited(Object::Qos, &old, edits)?);
        let mut server = Server::clone(&self.cluster.server);
        server.qos.retain(|(own, _)| **own != *name);
        server.qos.extend((verb != Verb::Delete).then_some(new));
        server.qos.sort_by(|one, other| one.0.cmp(&other.0));
        self.put_server(server);
        Ok(())
    }

    /// With neither access list, a class is open to all. With both, either admits.
    pub(crate) fn check_qos(&self, job: &Job, totals: &Resources) -> Result<(), Fault> {
        let Some(name) = &job.demand.extras().qos else { return Ok(()) };
        let settings = self.qos(name)?;
        let who = &job.owner;
        let users = settings.list("acl_users");
        let groups = settings.list("acl_groups");
        if !((users.is_empty() && groups.is_empty()) || allows_user(users, who) || allows_group(groups, &who.groups)) {
            return Err(Fault::new(Cause::Unauthorized, format!("the access lists of QoS {name} do not admit {who}")));
        }
        // A job with no walltime is longer than any.
        let asked = |resource: &str| totals.amount(resource).or((resource == "walltime").then_some(u64::MAX));
        let above = settings
            .resources("resources_max")
            .iter()
            .find(|(resource, most)| most.amount().is_some() && asked(resource) > most.amount());
        above.map_or(Ok(()), |(resource, most)| {
            Err(Fault::new(Cause::AboveMaximum, format!("QoS {name} needs a {resource} of at most {most}"))
                .about(&**resource))
        })
    }
}
