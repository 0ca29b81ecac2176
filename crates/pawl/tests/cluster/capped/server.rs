//! A server under the cap, and the requests that the tests share.

use crate::site::{Site, kill_daemon};
use pawl_host::daemon::Lock;
use pawl_model::Bytes;
use pawl_model::attribute::Edit;
use pawl_model::fault::Fault;
use pawl_model::id::{JobId, JobRef, Part};
use pawl_model::index_set::IndexSet;
use pawl_model::job::{Payload, Program};
use pawl_model::message::{Action, Command, Deletion, Query, Reply, Submission};
use pawl_wire::{Client, ClientError};
use std::sync::Arc;

const CAP_KILOBYTES: u64 = 1 << 20;

pub struct Capped {
    pub client: Client,
    pub site: Site,
    /// Every job that it has accepted.
    accepted: Vec<JobId>,
}

/// Only a refusal is an answer. Any other error means that the server has stopped, or has dropped the request.
#[track_caller]
pub fn answered<T>(result: Result<T, ClientError>) -> Result<T, Fault> {
    match result {
        Ok(reply) => Ok(reply),
        Err(ClientError::Refused(fault)) => Err(fault),
        Err(error) => panic!("the server did not answer: {error}"),
    }
}

#[track_caller]
pub fn assert_names<T>(result: Result<T, Fault>, limit: u64) {
    let hint = result.err().unwrap_or_else(|| panic!("a request past the limit of {limit} was accepted")).hint;
    assert!(hint.ends_with(&format!("limit of {limit}")), "{hint:.500} does not name {limit}");
}

/// A job that ends at once and leaves no files.
pub fn job(attributes: &[(&str, &str)]) -> Submission {
    let quiet = [("Output_Path", "/dev/null"), ("Error_Path", "/dev/null"), ("Mail_Points", "n")];
    let program = Program { script: Some(Arc::new(Bytes::from("exit\n"))), arguments: Vec::new() };
    Submission {
        edits: quiet.iter().chain(attributes).map(|(name, value)| Edit::set(name, *value)).collect(),
        folder: "/".into(),
        payload: Arc::new(Payload { program, ..Payload::default() }),
        ..Submission::default()
    }
}

pub const HELD: (&str, &str) = ("Hold_Types", "u");

pub fn indices(text: &str) -> IndexSet {
    IndexSet::parse(text).unwrap()
}

pub fn range(array: JobId, chosen: IndexSet) -> JobRef {
    JobRef { part: Part::Elements(chosen), ..array.into() }
}

pub fn delete() -> Action {
    Action::Delete(Deletion { force: true, ..Deletion::default() })
}

pub fn alter(name: &str, value: &str) -> Action {
    Action::Alter(vec![Edit::set(name, value)])
}

/// A `select` of so many parts. Each counts as 112 bytes of the request.
pub fn parts(count: u64) -> String {
    vec!["1"; count as usize].join("+")
}

impl Capped {
    pub fn up() -> Self {
        let site = Site::empty();
        site.sh("pawl up --detach --name head --node n1:ncpus=256 --node n2:ncpus=256");
        site.sh("qmgr -c 'set server acl_roots = root, max_array_size = 1000000, job_history_enable = true'");
        site.sh("qmgr -c 'create queue other queue_type=execution, enabled=true, started=true'");
        let mut capped = Self { client: Client::connect_here(site.home.clone()).unwrap(), site, accepted: Vec::new() };
        capped.restart();
        capped
    }

    /// `kill -9`, and a start under the cap, which the agents that are running do not get.
    pub fn restart(&mut self) {
        if let Some(server) = Lock::holder(&self.site.home.lock()) {
            let status = std::fs::read_to_string(format!("/proc/{}/status", server.as_raw_pid())).unwrap();
            println!("{:?}", Vec::from_iter(status.lines().filter(|line| line.starts_with("VmHWM"))));
        } else {
            panic!("the server has stopped");
        }
        kill_daemon(&self.site.home.lock());
        self.site.sh(&format!("ulimit -d {CAP_KILOBYTES} && pawl up --detach"));
        for id in &self.accepted {
            assert_eq!(self.client.look_up(*id).unwrap().job.id, *id);
        }
    }

    #[track_caller]
    pub fn change(&mut self, command: Command) -> Result<Reply, Fault> {
        let reply = answered(self.client.change(command));
        self.client.server().unwrap();
        reply
    }

    #[track_caller]
    pub fn read(&mut self, query: Query) -> Result<Reply, Fault> {
        answered(self.client.read(query))
    }

    #[track_caller]
    pub fn submit(&mut self, submission: Submission) -> Result<JobId, Fault> {
        let Reply::Submitted { id, .. } = self.change(Command::Submit(submission.into()))? else { panic!("no job") };
        self.accepted.push(id);
        Ok(id)
    }

    #[track_caller]
    pub fn held_array(&mut self, chosen: IndexSet) -> JobId {
        self.submit(Submission { array: Some(chosen), ..job(&[HELD]) }).unwrap()
    }

    /// The last fault, if any job was refused.
    #[track_caller]
    pub fn act(&mut self, jobs: Vec<JobRef>, action: Action) -> Result<(), Fault> {
        let Reply::Acted(mut faults) = self.change(Command::Act { jobs, action })? else { panic!("no list of faults") };
        match faults.pop() {
            Some((_, fault)) => Err(fault),
            None => Ok(()),
        }
    }
}
