//! Changes to the server, the scheduler, queues, nodes and resources.

use crate::Turn;
use pawl_model::access::Rank;
use pawl_model::attribute::{Catalog, Edit, Object, Operation, Settings, SiteResource};
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::is_object_name;
use pawl_model::message::{Caller, Change, Event, Record, Reply, Verb};
use pawl_model::node::Node;
use pawl_model::site::{Queue, Server};
use pawl_model::value::Value;
use pawl_model::{Name, bounds};
use pawl_sched::Host;
use std::sync::Arc;

const JOB_KINDS: &[&str] =
    &["interactive", "batch", "rerunable", "nonrerunable", "fault_tolerant", "fault_intolerant", "job_array"];
const DERIVED_STATES: &[&str] =
    &["free", "down", "busy", "job-busy", "job-exclusive", "resv-exclusive", "state-unknown"];

pub(crate) fn require_name(what: &str, name: &str) -> Result<Name, Fault> {
    let length = format!("the length of a {what}'s name in bytes");
    pawl_model::bounds::check(&length, name.len(), pawl_model::bounds::OBJECT_NAME_BYTES)?;
    let expected = "up to 64 letters, digits, dashes, dots or underscores";
    is_object_name(name)
        .then(|| name.into())
        .ok_or_else(|| Fault::bad_value(&format!("a {what}'s name"), name, expected))
}

impl Turn<'_> {
    pub(crate) fn manage(
        &mut self,
        caller: &Caller,
        verb: Verb,
        object: Object,
        name: &str,
        edits: &[Edit],
    ) -> Result<Reply, Fault> {
        let needed = if verb == Verb::Set && object != Object::Resource { Rank::Operator } else { Rank::Manager };
        self.cluster.require(caller, needed, &format!("do this to a {}", object.word()))?;
        Edit::check_bounds(edits)?;
        let mut notices = Vec::new();
        for edit in edits {
            let attribute = object.attribute(&edit.attribute)?;
            attribute.permit(self.cluster.rank(caller))?;
            notices.extend(attribute.notice().filter(|_| edit.operation != Operation::Unset));
        }
        match (object, verb) {
            (Object::Server, Verb::Set) if name.is_empty() || self.cluster.is_own_name(name) => {
                self.set_server(edits)?
            }
            (Object::Scheduler, Verb::Set) if matches!(name, "" | "default") => self.set_scheduler(edits)?,
            (Object::Scheduler, Verb::Set) => {
                return Err(Fault::new(Cause::UnknownScheduler, "the one scheduler is named default"));
            }
            (Object::Queue, Verb::Delete) => self.delete_queue(name)?,
            (Object::Queue, _) => self.set_queue(verb, name, edits)?,
            (Object::Node, Verb::Delete) => self.delete_node(name)?,
            (Object::Node, _) => self.set_node(verb, name, edits)?,
            (Object::Qos, _) => self.manage_qos(verb, name, edits)?,
            (Object::Hook, _) => self.manage_hook(caller, verb, name, edits)?,
            (Object::Resource, _) => self.manage_resource(verb, name, edits)?,
            _ => {
                return Err(Fault::new(
                    Cause::Unsupported,
                    format!("there is one {}, and it can only be set", object.word()),
                ));
            }
        }
        let changes: String =
            edits.iter().map(|edit| format!("; {:?} {} {}", edit.operation, edit.name(), edit.value)).collect();
        self.note_admin(
            format!("{} {name}", object.word()),
            &format!("{verb:?} at request of {}{changes}", caller.identity),
        );
        self.memory.is_stirred = true;
        Ok(Reply::Done { notices })
    }

    pub(crate) fn note_admin(&mut self, object: String, what: &str) {
        self.out.records.push(Record { at: self.now.unix, event: Event::Admin { object, what: what.into() } });
    }

    pub(crate) fn edited(&self, object: Object, settings: &Settings, edits: &[Edit]) -> Result<Settings, Fault> {
        let mut settings = settings.clone();
        for edit in edits {
            settings.apply(object.attribute(&edit.attribute)?, edit, &self.cluster.catalog)?;
        }
        Ok(settings)
    }

    fn check_policy(&self, server: &Server) -> Result<(), Fault> {
        pawl_sched::Policy::of(server)?.check_names(&self.cluster.catalog)
    }

    pub(crate) fn put_server(&mut self, server: Server) {
        self.cluster.put_server(server);
        self.out.changes.push(Change::Server(self.cluster.server.clone()));
    }

    fn set_server(&mut self, edits: &[Edit]) -> Result<(), Fault> {
        let old = self.cluster.server.clone();
        let mut settings = self.edited(Object::Server, &old.settings, edits)?;
        if let Some(odd) = settings.list("job_environment").iter().find(|pair| pair.find('=').is_none_or(|at| at == 0))
        {
            return Err(Fault::bad_value("job_environment", odd, "NAME=VALUE, separated by commas"));
        }
        if let Some(queue) = settings.text("default_queue") {
            self.cluster.queue(queue)?;
        }
        self.check_policy(&Server { settings: settings.clone(), ..Server::clone(&old) })?;
        // Numbers only rise: one that was given out must never name a second job.
        if let Some(number) = settings.remove("next_job_number").and_then(|number| number.amount()) {
            self.cluster.next_number = self.cluster.next_number.max(number);
            self.out.changes.push(Change::NextNumber(self.cluster.next_number));
        }
        self.put_server(Server { settings, ..Server::clone(&old) });
        Ok(())
    }

    fn set_scheduler(&mut self, edits: &[Edit]) -> Result<(), Fault> {
        let mut server = Server::clone(&self.cluster.server);
        server.scheduler = self.edited(Object::Scheduler, &server.scheduler, edits)?;
        if let Some(scheduling) = server.scheduler.remove("scheduling") {
            server.settings.set("scheduling", scheduling);
        }
        self.check_policy(&server)?;
        self.put_server(server);
        Ok(())
    }

    pub(crate) fn put_queue(&mut self, queue: Queue) {
        let queue = Arc::new(Queue { modified: self.now.unix, ..queue });
        self.cluster.queues.insert(queue.name.clone(), queue.clone());
        self.cluster.review_tallies();
        self.out.changes.push(Change::Queue(queue.name.clone(), Some(queue)));
    }

    pub(crate) fn new_queue(&self, name: Name) -> Queue {
        let position = self.cluster.queues.values().map(|queue| queue.position + 1).max().unwrap_or(0);
        Queue { name, position, settings: Settings::default(), modified: self.now.unix, reservation: None }
    }

    fn set_queue(&mut self, verb: Verb, name: &str, edits: &[Edit]) -> Result<(), Fault> {
        let old = match (verb, self.cluster.queue(name)) {
            (Verb::Create, Ok(_)) => {
                return Err(Fault::new(Cause::QueueExists, format!("queue {name} already exists")));
            }
            (Verb::Create, Err(_)) => self.new_queue(require_name("queue", name)?),
            (_, found) => Queue::clone(found?),
        };
        let queue = Queue { settings: self.edited(Object::Queue, &old.settings, edits)?, ..old.clone() };
        let settings = &queue.settings;
        if queue.is_route() != old.is_route()
            && (!self.cluster.indexes.censuses.is_empty(&old.name) || old.reservation.is_some())
        {
            return Err(Fault::new(
                Cause::QueueBusy,
                format!("the type of queue {name} cannot change while it is in use"),
            ));
        }
        let lacks_route = queue.is_route() && settings.list("route_destinations").is_empty();
        if settings.is_on("enabled") && (settings.get("queue_type").is_none() || lacks_route) {
            let hint = "a queue needs a queue_type, and a routing queue its route_destinations, before it is enabled";
            return Err(Fault::new(Cause::QueueIncomplete, hint));
        }
        if let Some(kind) = settings.list("disallowed_types").iter().find(|kind| !JOB_KINDS.contains(&&***kind)) {
            return Err(Fault::bad_value("disallowed_types", kind, &format!("some of {}", JOB_KINDS.join(", "))));
        }
        self.put_queue(queue);
        Ok(())
    }

    fn delete_queue(&mut self, name: &str) -> Result<(), Fault> {
        let queue = self.cluster.queue(name)?.clone();
        let obstacles = [
            (!self.cluster.indexes.censuses.is_empty(&queue.name), "it has jobs"),
            (self.cluster.hosts.has_tied_to(&queue.name), "nodes are tied to it"),
            (queue.reservation.is_some(), "it belongs to a reservation; use pbs_rdel"),
        ];
        if let Some((_, why)) = obstacles.iter().find(|(holds, _)| *holds) {
            return Err(Fault::new(Cause::QueueBusy, format!("queue {name} cannot be deleted: {why}")));
        }
        self.remove_queue(&queue.name);
        Ok(())
    }

    pub(crate) fn remove_queue(&mut self, name: &Name) {
        self.cluster.queues.remove(name);
        self.cluster.review_tallies();
        self.out.changes.push(Change::Queue(name.clone(), None));
        if self.cluster.server.settings.text("default_queue").is_some_and(|queue| self.cluster.queue(queue).is_err()) {
            let mut server = Server::clone(&self.cluster.server);
            server.settings.remove("default_queue");
            self.put_server(server);
        }
    }

    pub(crate) fn host(&self, name: &str) -> Result<&Host, Fault> {
        let known = || self.cluster.hosts.iter().map(|host| &*host.node.name);
        self.cluster.hosts.find(name).ok_or_else(|| Fault::unknown(Cause::UnknownNode, "node", name, known()))
    }

    pub(crate) fn put_node(&mut self, node: Node) {
        self.index_node(node, true);
        self.memory.is_stirred = true;
    }

    pub(crate) fn new_node(&self, name: &Name) -> Node {
        let facts = self.memory.links.get(name).cloned();
        Node {
            name: name.clone(),
            position: self.cluster.hosts.next_position(),
            settings: Settings::default(),
            offline: false,
            connected: facts.is_some(),
            facts,
            changed: self.now.unix,

            sickness: None,
            boards: Vec::new(),
            board_of: None,
        }
    }

    fn set_node(&mut self, verb: Verb, name: &str, edits: &[Edit]) -> Result<(), Fault> {
        let mut node = match (verb, self.host(name)) {
            (Verb::Create, Ok(_)) => return Err(Fault::new(Cause::NodeExists, format!("node {name} already exists"))),
            (Verb::Create, Err(_)) => {
                self.new_node(&require_name("node", self.cluster.peer(name).map_or(name, |peer| &peer.name))?)
            }
            (_, found) => Node::clone(&found?.node),
        };
        for edit in edits {
            let same = |name| Edit::new(name, edit.operation, edit.value.as_str());
            let edit = match Object::Node.attribute(&edit.attribute)?.name {
                "np" => same("resources_available.ncpus"),
                "gpus" => same("resources_available.ngpus"),
                "note" | "comment" if edit.value.is_empty() => Edit::unset("comment"),
                "note" => same("comment"),
                "state" => {
                    node.offline = is_offline_after(edit, node.offline)?;
                    node.changed = self.now.unix;
                    continue;
                }
                _ => edit.clone(),
            };
            // Adding to a detected amount starts from that amount.
            let relative =
                edit.resource.as_deref().filter(|_| matches!(edit.operation, Operation::Add | Operation::Remove));
            let start =
                relative.and_then(|name| node.available(name)).map(|value| Edit::set(&edit.name(), value.to_string()));
            node.settings =
                self.edited(Object::Node, &node.settings, &Vec::from_iter(start.into_iter().chain([edit])))?;
        }
        for resource in ["ncpus", "ngpus"] {
            bounds::check(&format!("a node's {resource}"), node.capacity(resource), bounds::SLOTS)?;
        }
        let mom = node.settings.text("Mom").and_then(|mom| self.cluster.peer(mom));
        if let Some(other) = mom.filter(|peer| peer.name != node.name).map(|peer| &peer.name) {
            let hint = format!("that host has already joined as {other}; set Mom before a host joins");
            return Err(Fault::new(Cause::NodeExists, hint).about("Mom"));
        }
        if let Some(queue) = node.settings.text("queue") {
            let queue = self.cluster.queue(queue)?.name.clone();
            node.settings.set("queue", Value::Text(queue));
        }
        self.require_splittable(&node)?;
        let name = node.name.clone();
        let boards = node.boards.clone();
        self.put_node(node);
        self.send_policy(&name);
        // What is said of a host holds for its boards, but for its size.
        let is_size = |edit: &Edit| {
            matches!(
                edit.resource.as_deref().unwrap_or(&edit.attribute),
                "np" | "gpus" | "ncpus" | "mem" | "ngpus" | "num_node_boards" | "Mom"
            )
        };
        let shared: Vec<_> = edits.iter().filter(|edit| !is_size(edit)).cloned().collect();
        boards.iter().for_each(|board| drop(self.set_node(Verb::Set, board, &shared)));
        Ok(())
    }

    /// A hook on a node may describe that node and take it offline, and nothing else.
    pub(crate) fn edit_own_node(&mut self, own: &Name, target: &Name, edits: &[Edit]) {
        let is_own = self.cluster.node(target).is_some_and(|node| node.board_of.as_ref().unwrap_or(&node.name) == own);
        let is_allowed =
            |edit: &Edit| is_own && matches!(&*edit.attribute, "state" | "comment" | "resources_available");
        let refusal =
            || Fault::new(Cause::Unauthorized, "a node sets only its own state, comment and resources_available");
        let checked = Edit::check_bounds(edits).and(edits.iter().all(is_allowed).then_some(()).ok_or_else(refusal));
        if let Err(fault) = checked.and_then(|()| self.set_node(Verb::Set, target, edits)) {
            self.note_admin(format!("node {target}"), &format!("a change by a hook on {own} is refused: {fault}"));
        }
    }

    pub(crate) fn delete_node(&mut self, name: &str) -> Result<(), Fault> {
        let host = self.host(name)?;
        let parts = host.node.boards.iter().filter_map(|board| self.cluster.hosts.get(board));
        let is_busy = parts.chain([host]).any(|part| !part.tenants.is_empty() || !part.bookings.is_empty());
        if let Some(whole) = &host.node.board_of {
            return Err(Fault::new(Cause::NodeBusy, format!("{name} is a board, and goes only with {whole}")));
        } else if is_busy {
            return Err(Fault::new(Cause::NodeBusy, format!("node {name} has jobs or reservations")));
        }
        let name = host.node.name.clone();
        self.dismiss(&name);
        self.remove_node(name);
        Ok(())
    }

    fn manage_resource(&mut self, verb: Verb, name: &str, edits: &[Edit]) -> Result<(), Fault> {
        let old = self.cluster.catalog.site_resource(name).cloned();
        if verb == Verb::Create && (old.is_some() || Catalog::is_reserved(name)) {
            return Err(Fault::new(Cause::ResourceExists, format!("resource {name} already exists")));
        } else if verb != Verb::Create && old.is_none() {
            let known = self.cluster.catalog.site.iter().map(|resource| &*resource.name);
            return Err(Fault::unknown(Cause::UnknownResource, "site resource", name, known).about(""));
        }
        let busy =
            |user: &str| Fault::new(Cause::ResourceBusy, format!("resource {name} is used by a {user}")).about(user);
        if verb != Verb::Create {
            if self.cluster.jobs.values().any(|job| job.resources.has(name) || job.demand.mentions(name)) {
                return Err(busy("job"));
            } else if self.cluster.reservations.values().any(|held| held.demand.mentions(name)) {
                return Err(busy("reservation"));
            } else if verb == Verb::Delete {
                let rest =
                    self.cluster.catalog.site.iter().filter(|resource| *resource.name != *name).cloned().collect();
                self.cluster.policy.check_names(&Catalog { site: Arc::new(rest) }).map_err(|_| busy("formula"))?;
            }
        }
        let new = (verb != Verb::Delete).then(|| self.define_resource(name, old.as_ref(), edits)).transpose()?;
        if old.is_some_and(|old| new.as_ref().is_none_or(|new| new.type_name != old.type_name)) {
            self.forget_resource(name);
        }
        let mut site: Vec<_> =
            self.cluster.catalog.site.iter().filter(|resource| *resource.name != *name).cloned().collect();
        site.extend(new);
        self.cluster.catalog.site = Arc::new(site);
        self.out.changes.push(Change::Resources(self.cluster.catalog.site.clone()));
        Ok(())
    }

    fn define_resource(&self, name: &str, old: Option<&SiteResource>, edits: &[Edit]) -> Result<SiteResource, Fault> {
        if !name.starts_with(|c: char| c.is_ascii_alphabetic()) || name.contains('.') {
            return Err(Fault::bad_value(
                "a resource's name",
                name,
                "a letter, then letters, digits, dashes or underscores",
            ));
        }
        let mut settings = Settings::default();
        settings.set("type", Value::Text(old.map_or("string".into(), |old| old.type_name.clone())));
        settings.set("flag", Value::text(old.map_or("", |old| &old.flags)));
        let settings = self.edited(Object::Resource, &settings, edits)?;
        let flags: String =
            "hfnqmri".chars().filter(|flag| settings.text("flag").unwrap_or("").contains(*flag)).collect();
        let type_name = settings.text("type").unwrap_or("string");
        let is_counted = matches!(type_name, "long" | "float" | "size");
        if (flags.contains(['n', 'f', 'q']) && !is_counted) || (flags.contains(['n', 'f']) && !flags.contains('h')) {
            return Err(Fault::bad_value(
                "flag",
                &flags,
                "n, f or q only for a long, float or size, and n or f only with h",
            ));
        }
        Ok(SiteResource { name: require_name("resource", name)?, type_name: type_name.into(), flags })
    }

    /// Unsets a resource wherever it has a value.
    fn forget_resource(&mut self, name: &str) {
        let cluster = self.cluster.clone();
        if let Some(settings) = cluster.server.settings.without_resource(name) {
            self.put_server(Server { settings, ..Server::clone(&cluster.server) });
        }
        for queue in cluster.queues.values() {
            if let Some(settings) = queue.settings.without_resource(name) {
                self.put_queue(Queue { settings, ..Queue::clone(queue) });
            }
        }
        for host in cluster.hosts.iter() {
            if let Some(settings) = host.node.settings.without_resource(name) {
                self.put_node(Node { settings, ..Node::clone(&host.node) });
            }
        }
    }
}

/// Of a node's states only `offline` can be chosen; the others follow from its agent and its jobs.
fn is_offline_after(edit: &Edit, before: bool) -> Result<bool, Fault> {
    let words: Vec<&str> = edit.value.split(',').map(str::trim).filter(|word| !word.is_empty()).collect();
    if let Some(word) = words.iter().find(|word| **word != "offline" && !DERIVED_STATES.contains(word)) {
        return Err(Fault::bad_value("state", word, "offline or free"));
    }
    let named = words.contains(&"offline");
    Ok(match edit.operation {
        Operation::Set | Operation::Unset => named,
        Operation::Add => before || named,
        Operation::Remove => before && !named,
    })
}
