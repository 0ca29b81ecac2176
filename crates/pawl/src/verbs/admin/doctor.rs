//! `pawl doctor`.

use crate::home::daemons;
use crate::home::layout::Layout;
use pawl_dialect::clock;
use pawl_host::account::Account;
use pawl_host::home::Home;
use pawl_host::outage::Outage;
use pawl_host::smtp_credentials::{self, Login};
use pawl_host::{legacy, network};
use pawl_model::attribute::{Object, SchedulerKey, ServerKey, Settings};
use pawl_model::message::JobQuery;
use pawl_model::node::{GpuOutageCause, Unavailability};
use pawl_model::site::Relay;
use pawl_shepherd::file_server::FileClient;
use pawl_wire::agent::{Certificate, JobCall, SERVER_PORT};
use pawl_wire::{Client, ClientError, frame};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

const CONNECTING: Duration = Duration::from_secs(3);
const CLOCK_SLACK: i64 = 60;

#[derive(clap::Args)]
pub struct Options {
    /// The head to look for, on a host that has not joined
    #[arg(long, value_name = "HEAD[:PORT]")]
    server: Option<String>,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Severity {
    Ok,
    /// Worth knowing, but not a fault.
    Note,
    Fault,
}

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    verdict: Severity,
    found: String,
    remedy: Option<String>,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    fn add(&mut self, check: &'static str, verdict: Severity, found: impl Into<String>) {
        self.0.push(Finding { check, verdict, found: found.into(), remedy: None });
    }

    fn fault(&mut self, check: &'static str, found: impl Into<String>, remedy: impl Into<String>) {
        self.0.push(Finding { check, verdict: Severity::Fault, found: found.into(), remedy: Some(remedy.into()) });
    }

    fn port(&mut self, servers: &[String]) {
        let try_one = |server: &String| {
            let addresses = server.to_socket_addrs().map_err(|_| io::Error::from(ErrorKind::NotFound))?;
            let results: Vec<_> =
                addresses.map(|address| TcpStream::connect_timeout(&address, CONNECTING).map(drop)).collect();
            results.into_iter().reduce(Result::or).unwrap_or(Err(ErrorKind::NotFound.into()))
        };
        let results: Vec<_> = std::thread::scope(|scope| {
            let running: Vec<_> = servers
                .iter()
                .map(|server| scope.spawn(move || (server, try_one(server).map_err(|error| error.kind()))))
                .collect();
            running.into_iter().flat_map(|thread| thread.join()).collect()
        });
        let with = |kind| results.iter().find(|(_, result)| *result == kind).map(|(server, _)| server);
        if let Some(server) = with(Ok(())) {
            self.add("server port", Severity::Ok, format!("{server} answers"));
        } else if let Some(server) = with(Err(ErrorKind::TimedOut)) {
            self.fault(
                "server port",
                format!("{server} does not answer"),
                "if the head is up, a firewall blocks that TCP port; open it there",
            );
        } else if let Some(server) = with(Err(ErrorKind::ConnectionRefused)) {
            self.fault(
                "server port",
                format!("{server} refuses connections"),
                "run `pawl up --listen --detach` on the head, or open that port in its firewall",
            );
        } else {
            self.fault(
                "server port",
                format!("no route leads to {}", servers.join(" or ")),
                "check the name and the network, or join again with an address that this host can reach",
            );
        }
    }

    fn agents(&mut self, home: &Home, layout: &Layout) {
        for agent in layout.agents(home) {
            let folder = home.node(&agent.name);
            let name = &agent.name;
            match pawl_host::socket::connect(&folder.socket()) {
                Ok(_) => self.add("agent", Severity::Ok, format!("the agent of {name} is running")),
                Err(_) => self.fault("agent", format!("the agent of {name} is not running"), "pawl up --detach"),
            }
            if layout.servers.is_empty() {
                continue;
            }
            match std::fs::read(folder.certificate())
                .and_then(|bytes| frame::read::<Certificate>(&mut &bytes[..], frame::MEDIUM))
            {
                Ok(held) if held.expires > pawl_host::now() => {
                    self.add("certificate", Severity::Ok, format!("valid until {}", clock::long(held.expires)))
                }
                Ok(held) => self.fault(
                    "certificate",
                    format!("it expired on {}", clock::long(held.expires)),
                    "it is renewed as soon as the agent reaches the server; check this host's clock too",
                ),
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                    self.add("certificate", Severity::Note, "only the agent's own account can check it")
                }
                Err(_) => self.fault(
                    "certificate",
                    "this host has none",
                    format!("run `pawl approve {name}` on the head, and here the line that `pawl confirm` prints there; or join with a token"),
                ),
            }
        }
    }

    /// On a head. Only the home's owner can look for itself; others learn what the server has found.
    fn database(&mut self, home: &Home) {
        if let Err(fault) = pawl_server::database::check_room(home) {
            self.fault("disk", fault.hint, "free some room there; the server then takes jobs again by itself");
        }
        let is_owner = daemons::require_owner(home).is_ok();
        let failure = if is_owner {
            home.require_same_host()
                .and_then(|()| pawl_server::database::check(home))
                .err()
                .map(|error| format!("{error:#}"))
        } else {
            Outage::read(home).map(|outage| outage.cause)
        };
        match failure {
            Some(why) if why.contains("PostgreSQL is down") => self.fault(
                "database",
                why,
                "start PostgreSQL, or mend the network to it; a running server then goes on by itself, and jobs run meanwhile",
            ),
            Some(why) => self.fault("database", why, "see to that, and then run `pawl up --detach`"),
            None if is_owner => self.add("database", Severity::Ok, "it holds all that this head has acknowledged"),
            None => {}
        }
    }

    /// What keeps a head that answers from running jobs, as after a restore.
    fn service(&mut self, client: &mut Client) {
        if client.server().is_ok_and(|view| !view.server.settings.is_on(ServerKey::SCHEDULING)) {
            let found = "it is off, so no job starts until: qmgr -c 'set server scheduling = true'";
            self.add("scheduling", Severity::Note, found);
        }
        if let Ok(found) = super::hosts::membership(client)
            && found.port.is_none()
            && found.peers.iter().any(|peer| !peer.is_local && !peer.is_head)
        {
            let found = "other hosts have joined, but the head listens on no port";
            self.fault("server port", found, "run `pawl up --listen --detach` on the head");
        }
    }

    fn partitions(&mut self, client: &mut Client) {
        let Ok(view) = client.server() else { return };
        let server = &view.server;
        for (name, _) in server.schedulers.iter().filter(|(_, settings)| !settings.is_on(SchedulerKey::SCHEDULING)) {
            let found = format!("scheduler {name} is off until: qmgr -c 'set sched {name} scheduling = true'");
            self.add("scheduling", Severity::Note, found);
        }
        let queues = client.queues().unwrap_or_default();
        let nodes = client.nodes().unwrap_or_default();
        let of_queues = queues.iter().filter_map(|view| view.queue.partition());
        let of_nodes = nodes.iter().filter_map(|view| view.node.partition());
        for partition in std::collections::BTreeSet::from_iter(of_queues.chain(of_nodes)) {
            if server.is_exclusive(partition) && server.scheduler_with(partition).is_none() {
                self.fault(
                    "partitions",
                    format!("partition {partition} has no scheduler, so no job starts in its queues or on its nodes"),
                    "qmgr -c 'create sched NAME partition = PARTITION, scheduling = true', or unset their partition",
                );
            }
        }
    }

    fn resource_scripts(&mut self, client: &mut Client) {
        let Ok(view) = client.server() else { return };
        for (resource, why) in &view.failed_scripts {
            self.fault(
                "server_dyn_res",
                format!("no job that asks for {resource} starts: {why}"),
                "put that right on the head; the script runs again while such jobs wait, and whenever it is set",
            );
        }
    }

    /// Only on a head, and for the home's owner, since nobody else can read the file.
    fn mail_login(&mut self, home: &Home, client: &mut Client) {
        let file = home.smtp_credentials();
        if !file.exists() || daemons::require_owner(home).is_err() {
            return;
        }
        let Ok(view) = client.server() else { return };
        let Ok(Some(relay)) = Relay::parse(view.server.mailer()) else {
            let found = format!("{} is not used, as the mailer is no SMTP relay", file.display());
            return self.add("mail", Severity::Note, found);
        };
        let remedy = format!(
            "give that file a line `{} USER PASSWORD` and mode 600, or remove it if the relay needs no login",
            relay.host
        );
        match smtp_credentials::read(&file, &relay) {
            Ok(Login::NotWanted) => {}
            Ok(Login::Account { .. }) => {
                self.add("mail", Severity::Ok, format!("the server has a password for {}", relay.host))
            }
            Ok(Login::Unmatched(why)) => self.fault("mail", why, remedy),
            Err(error) => self.fault("mail", format!("{error:#}"), remedy),
        }
    }

    fn cluster(&mut self, home: &Home, layout: Option<&Layout>, client: &mut Client) {
        let welcome = client.welcome.clone();
        let skew = pawl_host::now() - client.welcome.now;
        self.add("server", Severity::Ok, format!("{} knows you as {}@{}", welcome.server, welcome.user, welcome.host));
        if skew.abs() > CLOCK_SLACK && layout.is_some_and(|layout| layout.servers.is_empty() && !layout.is_shared) {
            self.fault(
                "clock",
                format!("it has jumped by {skew} s, and the server keeps the old time"),
                format!(
                    "set it back if it is wrong; the server follows it once it has lasted {} s",
                    pawl_model::clock::SETTLING_SECONDS
                ),
            );
        } else if skew.abs() > CLOCK_SLACK {
            self.fault(
                "clock",
                format!("it differs from the head's by {skew} s"),
                "run an NTP client, such as chrony, on every host",
            );
        } else {
            self.add("clock", Severity::Ok, "it agrees with the head's");
        }
        let mut owners = BTreeSet::new();
        let _ = client.for_each_job(JobQuery::default(), |view| owners.extend([view.job.owner.user.clone()]));
        match &owners.iter().filter(|user| Account::by_name(user).is_err()).map(|user| &**user).collect::<Vec<_>>()[..]
        {
            [] => self.add("accounts", Severity::Ok, "every owner of a job in the queue has an account here"),
            missing => self.fault(
                "accounts",
                format!("owners of jobs have no account here: {}", missing.join(", ")),
                "add them, or mend LDAP or NIS until `getent passwd NAME` finds them; the uid need not match",
            ),
        }
        self.nodes_that_are_out(client);
        self.gpus(client);
        self.service(client);
        self.partitions(client);
        self.resource_scripts(client);
        self.mail_login(home, client);
        self.leftovers_of_upgrade(client);
        let Some(layout) = layout.filter(|layout| !layout.servers.is_empty()) else { return };
        let call = |call| pawl_wire::call_agent(home, &home.agent_socket(), call);
        let port = layout.listen.map_or(0, |address| address.port());
        let probed = call(JobCall::Probe).map(FileClient);
        match call(JobCall::CallBack) {
            Ok(_) => self.add("agent port", Severity::Ok, format!("the head reaches this host on port {port}")),
            Err(why) => self.fault(
                "agent port",
                format!("the agents of this host and the head cannot reach each other: {why}"),
                format!("open TCP port {port} on this host, and the head's agent port on the head"),
            ),
        }
        let Ok(mut head) = probed else { return };
        for folder in BTreeSet::from_iter(std::env::current_dir().into_iter().chain(std::env::home_dir())) {
            match head.shares(&folder, &folder) {
                Ok(true) => self.add("shared folders", Severity::Ok, format!("{} is shared with the head", folder.display())),
                _ => self.add("shared folders", Severity::Note, format!("{} is not shown to be shared with the head: output is copied, but a job's other files need stagein and stageout", folder.display())),
            }
        }
    }

    fn nodes_that_are_out(&mut self, client: &mut Client) {
        let views = client.nodes().unwrap_or_default();
        for node in views.iter().map(|view| &view.node).filter(|node| node.parent_host.is_none()) {
            let name = &node.name;
            if let Some(reason) = node.state.reason(Unavailability::FailedHealthCheck) {
                let found = format!("{name} takes no jobs: {}", reason.detail);
                self.fault("nodes", found, "put that right on the node, which then comes back by itself");
            }
            if let Some(reason) = node.state.reason(Unavailability::FailedStarts) {
                let remedy = format!("the server's log has each failure; `pbsnodes -r {name}` tries the node at once");
                self.fault("nodes", format!("{name} takes no jobs: {}", reason.detail), remedy);
            }
            for overuse in &node.state.overuse {
                let remedy =
                    format!("remove some of what {} has there; that user's jobs then start again", overuse.user);
                self.fault("nodes", format!("{name}: {overuse}"), remedy);
            }
            if let Some(facts) = node.facts.as_ref().filter(|facts| !facts.held_memory.is_empty()) {
                let holders = pawl_model::node::HeldMemory::list(&facts.held_memory);
                self.add(
                    "nodes",
                    Severity::Note,
                    format!("{name} offers less mem, as jobs that have ended left {holders}"),
                );
            }
            if let Some(absence) = node.state.absence {
                self.add("nodes", Severity::Note, format!("{name} is down: {}", absence.words()));
            }
        }
    }

    fn gpus(&mut self, client: &mut Client) {
        let views = client.nodes().unwrap_or_default();
        let mut in_service = 0;
        // Nodes that have only the driver's library can be many, so they share a line.
        let mut without_gpus: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for node in views.iter().map(|view| &view.node) {
            let name = &node.name;
            let failure = node.facts.as_ref().and_then(|facts| facts.failed_gpu_discovery.as_ref());
            if let Some(why) = node.missed_gpus() {
                self.fault(
                    "gpus",
                    format!("{name}: {why}"),
                    "mend the card or its driver; the agent then finds it by itself",
                );
            } else if let Some(failure) = failure.filter(|_| node.parent_host.is_none()) {
                without_gpus.entry(&failure.why).or_default().push(name);
            }
            let outages = node.gpu_outages();
            in_service += node.gpu_numbers().len() - outages.len();
            for alike in outages.chunk_by(|one, next| one.cause == next.cause) {
                let found = format!("{name}: {}", node.describe_outages(alike));
                match alike[0].cause {
                    GpuOutageCause::Offline => self.add("gpus", Severity::Note, found),
                    GpuOutageCause::Fault(_) => {
                        self.fault("gpus", found, "mend or reset the card or its driver; it then comes back by itself")
                    }
                    GpuOutageCause::NotFound => {
                        self.fault("gpus", found, "mend the card or its driver, or lower the node's ngpus")
                    }
                }
            }
        }
        for (why, names) in without_gpus {
            self.add("gpus", Severity::Note, format!("{}: {why}", names.join(", ")));
        }
        if in_service > 0 {
            self.add("gpus", Severity::Ok, format!("{in_service} in service"));
        }
    }

    fn leftovers_of_upgrade(&mut self, client: &mut Client) {
        let nodes = client.nodes().unwrap_or_default();
        let hosts = nodes.iter().map(|view| &view.node).filter(|node| node.parent_host.is_none());
        let outdated: Vec<&str> =
            hosts.filter(|node| node.state.has(Unavailability::AgentVersion)).map(|node| &*node.name).collect();
        if !outdated.is_empty() {
            self.fault(
                "versions",
                format!("these nodes take no jobs, as their agents are of another version: {}", outdated.join(", ")),
                "install the head's version on them, or run its `pawl up --restart --detach` there; their jobs go on",
            );
        }
        if let Ok(view) = client.server() {
            self.ignored_settings(Object::Server, &view.server.name, &view.server.settings);
            self.ignored_settings(Object::Scheduler, &view.server.name, &view.server.scheduler);
        }
        for view in client.queues().unwrap_or_default() {
            self.ignored_settings(Object::Queue, &view.queue.name, &view.queue.settings);
        }
        for view in &nodes {
            self.ignored_settings(Object::Node, &view.node.name, &view.node.settings);
        }
    }

    fn ignored_settings(&mut self, object: Object, name: &str, settings: &Settings) {
        for why in object.ignored_settings(settings) {
            let found = format!("{} {name} has a setting with no effect: {why}", object.word());
            self.fault("settings", found, "unset it with qmgr");
        }
    }

    fn machine(&mut self) {
        match pawl_shepherd::cgroup::version() {
            Some(version) => self.add(
                "cgroups",
                Severity::Ok,
                format!("version {version}; pbsnodes shows as `unenforced` what a node cannot confine"),
            ),
            None => self.add(
                "cgroups",
                Severity::Note,
                "none is mounted; jobs are tracked and cleaned up, but not confined",
            ),
        }
        if let Err(error) = tempfile::tempfile_in(pawl_agent::SCRATCH) {
            self.fault(
                "scratch",
                format!("{} cannot be written: {error}", pawl_agent::SCRATCH),
                "jobs keep their scripts and TMPDIR there; give it room and mode 1777",
            );
        }
    }
}

pub fn run(options: Options) -> anyhow::Result<i32> {
    let home = Home::in_use();
    let mut findings = Findings::default();
    let layout = Layout::read(&home)?;
    let named = options
        .server
        .or_else(|| legacy::server(&home.0).filter(|_| layout.is_none()))
        .map(|server| vec![network::with_port(&server, SERVER_PORT)]);
    let servers = named.or(layout.as_ref().map(|layout| layout.servers.clone())).unwrap_or_default();
    if !servers.is_empty() {
        findings.port(&servers);
    }
    if let Some(layout) = &layout {
        findings.agents(&home, layout);
        if layout.servers.is_empty() {
            findings.database(&home);
        }
    }
    match (Client::connect_within(home.clone(), daemons::POLL), &layout) {
        (Ok(mut client), _) => findings.cluster(&home, layout.as_ref(), &mut client),
        (Err(_), None) => findings.fault(
            "server",
            "this host belongs to no cluster",
            "run `pawl up`, or the join line that `pawl token` prints on the head",
        ),
        (Err(ClientError::Unreachable { .. }), Some(layout)) if layout.servers.is_empty() => findings.fault(
            "server",
            "it does not answer",
            "mend the faults above first, and run `pawl up --detach`; its log in server_logs has the last cause",
        ),
        (Err(ClientError::Unreachable { .. }), Some(_)) => findings.fault(
            "server",
            "it cannot be reached; a head also stops listening while its database is down",
            "mend the faults above first, and check the head; the agent's log in nodes/NAME/mom_logs has the last cause",
        ),
        (Err(error), Some(_)) => findings.fault(
            "server",
            error.to_string(),
            "mend the faults above first; the agent's log in nodes/NAME/mom_logs has the last cause",
        ),
    }
    findings.machine();
    let mut out = io::stdout().lock();
    if options.json {
        writeln!(out, "{}", serde_json::to_string_pretty(&findings.0)?)?;
    } else {
        for Finding { check, verdict, found, remedy } in &findings.0 {
            writeln!(
                out,
                "{:6}{check:16}{}",
                ["ok", "note", "FAULT"][*verdict as usize],
                pawl_dialect::printable(found)
            )?;
            if let Some(remedy) = remedy {
                writeln!(out, "{:22}To mend it: {remedy}", "")?;
            }
        }
    }
    Ok(i32::from(findings.0.iter().any(|finding| finding.verdict == Severity::Fault)))
}
