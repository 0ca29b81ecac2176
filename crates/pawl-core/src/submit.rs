//! Making a job from a submission.

use crate::Turn;
use pawl_model::access::{Identity, Rank, allows_user};
use pawl_model::attribute::{Edit, Settings};
use pawl_model::bounds;
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::JobId;
use pawl_model::job::{Array, Holds, Job, Payload, State};
use pawl_model::message::{Caller, Change, JobEvent, Reply, Submission};
use std::sync::Arc;

impl Turn<'_> {
    pub(crate) fn submit(&mut self, caller: &Caller, submission: &Submission) -> Result<Reply, Fault> {
        self.require_open()?;
        self.check_sizes(submission)?;
        let owner = self.owner_for(caller, submission)?;
        let named = submission.queue.as_deref().filter(|queue| !queue.is_empty());
        let (name, server) = named.map_or(("", ""), |queue| queue.split_once('@').unwrap_or((queue, "")));
        let name = Some(name).filter(|name| !name.is_empty()).or(self.cluster.server.settings.text("default_queue"));
        let name = name.ok_or_else(|| {
            Fault::new(Cause::NoDefaultQueue, "name a queue with -q: the server has no default_queue")
        })?;
        // Maui's ADVRES gives a reservation by the name that its maker chose.
        let reserved = || {
            self.cluster.reservations.values().find(|held| {
                held.settings.is_on("admits_any_queue") && held.settings.text("Reserve_Name") == Some(name)
            })
        };
        let queue = self
            .cluster
            .queue(&format!("{name}@{server}"))
            .or_else(|fault| self.cluster.queue(&reserved().ok_or(fault)?.name))?
            .clone();
        let number = self.cluster.next_number;
        let now = self.now.unix;
        let mut job = Job {
            id: JobId::whole(number),
            turn: number,
            group: owner.groups.first().cloned().unwrap_or_default(),
            owner,
            queue: queue.name.clone(),
            first_queue: queue.name.clone(),
            folder: submission.folder.as_str().into(),
            conventions: submission.conventions,
            settings: Settings::default(),
            resources: Default::default(),
            demand: Default::default(),
            holds: Holds::NONE,
            not_before: None,
            dependencies: Vec::new(),
            awaited: 0,
            created: now,
            modified: now,
            queued: now,
            eligible: None,
            attempts: 0,
            state: State::Waiting,
            array: submission.array.clone().map(|indices| Box::new(Array::new(indices))),
            image: None,
            warnings: submission.warnings.clone(),
        };
        let others = self.edit_job(caller, &mut job, &submission.edits)?;
        let mut job = self.enter(&job, &queue, false)?;
        let view = self.cluster.view(now);
        if self
            .cluster
            .queues
            .get(&job.queue)
            .is_some_and(|queue| !queue.is_route() && view.never_fits(&job, queue).is_some())
        {
            job.warnings.push("no node can run this job as the cluster is now; `qstat -f` says what is lacking".into());
        }

        self.take_number();
        self.out.changes.push(Change::Payload(number, submission.payload.clone()));
        let job = self.put(job);
        self.record(&job, JobEvent::Queued);
        self.link(&job, others);
        Ok(Reply::Submitted {
            id: job.id,
            full_id: job.full_id(&self.cluster.server.name),
            warnings: job.warnings.clone(),
        })
    }

    pub(crate) fn require_open(&self) -> Result<(), Fault> {
        self.cluster.shutdown.map_or(Ok(()), |_| Err(Fault::new(Cause::ShuttingDown, "the server is shutting down")))
    }

    pub(crate) fn take_number(&mut self) -> u64 {
        self.cluster.next_number += 1;
        self.out.changes.push(Change::NextNumber(self.cluster.next_number));
        self.cluster.next_number - 1
    }

    fn check_sizes(&self, submission: &Submission) -> Result<(), Fault> {
        let Payload { program, variables, submit_arguments } = &*submission.payload;
        let site_limit = self.cluster.server.settings.amount("jobscript_max_size").unwrap_or(u64::MAX);
        let script = program.script.as_ref().map_or(0, |script| script.len() as u64);
        bounds::check("the size of the script in bytes", script, site_limit.min(bounds::SCRIPT_BYTES as u64))
            .map_err(|fault| Fault { cause: Cause::ScriptTooLarge, ..fault })?;
        let words = || variables.iter().flat_map(|(name, value)| [name, value]).chain(&program.arguments);
        let bytes = words().map(|word| word.len() + 1).sum::<usize>().max(submit_arguments.len());
        bounds::check("the size of the variables and arguments in bytes", bytes, bounds::ENVIRONMENT_BYTES)?;
        let notes =
            submission.warnings.iter().map(|warning| warning.len() + 1).sum::<usize>() + submission.folder.len();
        bounds::check("the size of the attributes in bytes", notes, bounds::VALUE_BYTES)?;
        Edit::check_bounds(&submission.edits)?;
        let invalid = |hint: &str| Err(Fault::new(Cause::Invalid, hint));
        if words().any(|word| word.contains(&0))
            || variables.iter().any(|(name, _)| name.is_empty() || name.contains(&b'='))
        {
            invalid("a variable or an argument holds a NUL byte, or a variable has no proper name")
        } else if program.script.is_none()
            && program.arguments.is_empty()
            && !submission.edits.iter().any(|edit| edit.attribute == "interactive")
        {
            invalid("a job needs a script or a command")
        } else if !submission.folder.starts_with('/') || submission.folder.contains(char::is_control) {
            invalid("the folder that a job is submitted from needs an absolute path without control characters")
        } else if submission.array.as_ref().is_some_and(|indices| indices.is_empty()) {
            Err(Fault::new(Cause::BadArray, "an array needs at least one index"))
        } else {
            Ok(())
        }
    }

    fn owner_for(&self, caller: &Caller, submission: &Submission) -> Result<Arc<Identity>, Fault> {
        let owner = match &submission.proxy {
            Some(name) if self.cluster.rank(caller) < Rank::Manager => {
                return Err(Fault::new(Cause::BadUser, format!("only a manager may submit as {name}")));
            }
            Some(name) => (caller.proxy.clone().filter(|proxy| !proxy.is_root || caller.identity.is_root))
                .ok_or_else(|| Fault::new(Cause::BadUser, format!("jobs cannot be submitted as {name}")))?,
            None => caller.identity.clone(),
        };
        if owner.is_root && !allows_user(self.cluster.server.settings.list("acl_roots"), &owner) {
            let hint = "root may submit jobs only after: qmgr -c 'set server acl_roots += root'";
            return Err(Fault::new(Cause::RootRefused, hint));
        }
        Ok(owner)
    }
}
