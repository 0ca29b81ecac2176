//! Running the hooks of a command before it goes to the engine. The core then checks the result as it checks any
//! command.

mod reservations;

use super::OrRefusal;
use crate::context::ServerContext;
use crate::engine::Message;
use pawl_core::{Cluster, Reader};
use pawl_hooks::changed_variables;
use pawl_model::attribute::{Edit, JobKey, Object, ServerKey};
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::{JobRef, Part};
use pawl_model::job::{Job, State};
use pawl_model::message::{Action, Caller, Command, Reply, Submission, Token};
use pawl_model::site::HookEvent;
use serde_json::{Value as Json, json};
use std::sync::Arc;
use tokio::task::spawn_blocking;

/// How often the hooks run for the elements of one array, at one `qalter`.
const MOST_KINDS_OF_ELEMENT: usize = 100;

fn event_of(command: &Command) -> Option<HookEvent> {
    match command {
        Command::Submit(_) => Some(HookEvent::Queuejob),
        Command::Act { action: Action::Alter(_), .. } => Some(HookEvent::Modifyjob),
        Command::Act { action: Action::Move(_), .. } => Some(HookEvent::Movejob),
        Command::Reserve(_) => Some(HookEvent::Resvsub),
        Command::AlterReservation(_) => Some(HookEvent::Modifyresv),
        _ => None,
    }
}

/// The hooks' JSON is many times the size of a request, so none is made of one that the core would refuse for its size.
fn check_sizes(cluster: &Cluster, command: &Command) -> Result<(), Fault> {
    match command {
        Command::Submit(submission) => pawl_core::check_submission(cluster, submission),
        Command::Act { jobs, action } => pawl_core::check_action(jobs, action),
        Command::Reserve(request) => Edit::check_bounds(&request.edits),
        Command::AlterReservation(change) => Edit::check_bounds(&change.edits),
        _ => Ok(()),
    }
}

/// Takes out the edits of one attribute, and returns the last.
fn take(edits: &mut Vec<Edit>, attribute: &str) -> Option<String> {
    edits.extract_if(.., |edit| edit.attribute == attribute).last().map(|edit| edit.value)
}

/// A request whose event has hooks.
struct HookedRequest {
    context: Arc<ServerContext>,
    cluster: Arc<Cluster>,
    caller: Caller,
    event: HookEvent,
}

impl ServerContext {
    pub(super) async fn execute_request(
        self: Arc<Self>,
        caller: Caller,
        token: Token,
        command: Command,
    ) -> OrRefusal<Reply> {
        let cluster = self.snapshots.borrow().clone();
        let Some(event) = event_of(&command).filter(|event| cluster.has_hooks_at(*event)) else {
            return self.execute(caller, token, command).await.map(Ok);
        };
        if let Err(fault) = cluster.permit(&caller).and(cluster.require_trusted_host(&caller)) {
            return Ok(Err(fault));
        }
        if let Err(fault) = check_sizes(&cluster, &command) {
            return Ok(Err(fault));
        }
        let request = HookedRequest { context: self, cluster, caller, event };
        let Command::Act { jobs, action } = command else { return request.execute(token, command).await };

        // Hooks may change the request in another way for each job.
        let mut failures = Vec::new();
        for (position, job) in jobs.into_iter().enumerate() {
            let token = Token(token.0, token.1.wrapping_add(position as u64));
            let command = Command::Act { jobs: vec![job], action: action.clone() };
            match request.execute(token, command).await? {
                Ok(Reply::Acted(failed)) => failures.extend(failed.into_iter().map(|(_, fault)| (position, fault))),
                Ok(Reply::Refused(fault)) | Err(fault) => failures.push((position, fault.shortened())),
                Ok(_) => {}
            }
        }
        Ok(Ok(Reply::Acted(failures)))
    }
}

impl HookedRequest {
    async fn execute(&self, token: Token, mut command: Command) -> OrRefusal<Reply> {
        let mut caller = self.caller.clone();
        let earlier = self.context.ask_engine(|asker| Message::EarlierReply(caller.clone(), token, asker)).await?;
        let is_repeated = match earlier {
            Some(Reply::Unfinished(bookmark)) => bookmark.recall_judgement(&mut caller, &command),
            other => other.is_some(),
        };
        let checked = match &mut command {
            _ if is_repeated => Ok(()),
            Command::Submit(submission) => self.submission(&mut caller, submission).await?,
            Command::Reserve(reservation) => self.reservation(&mut caller, reservation).await?,
            Command::AlterReservation(change) => self.reservation_change(&mut caller, change).await?,
            Command::Act { jobs, action } => self.action(&mut caller, jobs[0].clone(), action).await?,
            _ => Ok(()),
        };
        match checked {
            Ok(()) => self.context.execute(caller, token, command).await.map(Ok),
            Err(fault) => Ok(Err(fault)),
        }
    }

    /// The hooks' edits, and the event as they left it.
    async fn run(&self, mut event: Json) -> OrRefusal<(Vec<Edit>, Json)> {
        let who = &self.caller.identity;
        event["type"] = self.event.name().into();
        event["requestor"] = json!(who.user);
        event["requestor_host"] = json!(who.host);
        let (result, event) = self.context.run_hooks(&who.user, self.event, None, event).await?;
        Ok(match result.refusal {
            Some(why) => Err(Fault::new(Cause::Rejected, why)),
            None => Ok((result.edits, event)),
        })
    }

    async fn submission(&self, caller: &mut Caller, submission: &mut Submission) -> OrRefusal<()> {
        let before = pawl_dialect::hook::submission(submission, caller.proxy.as_ref().unwrap_or(&caller.identity));
        Ok(self.run(json!({ "job": before })).await?.map(|(mut edits, after)| {
            if let Some(queue) = take(&mut edits, "queue") {
                submission.queue = Some(queue);
            }
            for (name, value) in changed_variables(&before["Variable_List"], &after["job"]["Variable_List"]) {
                let variables = &mut Arc::make_mut(&mut submission.payload).variables;
                variables.retain(|(own, _)| **own != name.as_bytes());
                if let Some(value) = value {
                    variables.push((name.into_bytes().into(), value.into_bytes().into()));
                }
            }
            caller.hook_edits = edits;
        }))
    }

    async fn owned_job(&self, name: JobRef) -> OrRefusal<Arc<Job>> {
        let context = self.context.clone();
        let cluster = self.cluster.clone();
        let resolve = move || {
            context.readers.read(|stored| cluster.resolve(&name, pawl_host::now(), |id| cluster.find(id, stored)))
        };
        let found = spawn_blocking(resolve).await?;
        Ok(found.and_then(|job| self.cluster.require_owner(&self.caller, &job).map(|()| job)))
    }

    async fn action(&self, caller: &mut Caller, name: JobRef, action: &mut Action) -> OrRefusal<()> {
        let chosen = if let Part::Elements(indices) = &name.part { Some(indices.clone()) } else { None };
        let job = match self.owned_job(name).await? {
            // The core refuses it.
            Ok(job) if job.end().is_some() => return Ok(Ok(())),
            Ok(job) => job,
            Err(fault) => return Ok(Err(fault)),
        };
        caller.hook_edits = match self.judge(&job, action).await? {
            Ok(edits) => edits,
            Err(fault) => return Ok(Err(fault)),
        };
        caller.seen_by_hooks = vec![job.clone()];
        if job.array.is_none() || !matches!(action, Action::Alter(_)) {
            return Ok(Ok(()));
        }
        // The edit also reaches elements that were altered on their own. The core refuses those left unjudged.
        for element in self.cluster.jobs(job.id.elements()).filter(|element| element.state == State::Waiting) {
            let is_chosen = chosen.as_ref().zip(element.id.index).is_none_or(|(chosen, index)| chosen.contains(index));
            if !is_chosen || caller.have_hooks_seen_the_like_of(element) {
                continue;
            }
            match self.judge(element, action).await? {
                Ok(edits) if edits == caller.hook_edits && caller.seen_by_hooks.len() <= MOST_KINDS_OF_ELEMENT => {
                    caller.seen_by_hooks.push(element.clone());
                }
                Ok(_) => break,
                Err(fault) => return Ok(Err(fault)),
            }
        }
        Ok(Ok(()))
    }

    /// Runs the hooks for one job, and returns their edits of it.
    async fn judge(&self, job: &Arc<Job>, action: &mut Action) -> OrRefusal<Vec<Edit>> {
        let whole = self.context.describe(&self.cluster.server.name, job, pawl_host::now()).await?;
        let id = job.full_id(&self.cluster.server.name);
        let mut event = json!({ "id": id, "job": whole, "src_queue": job.queue });
        match action {
            Action::Alter(edits) => {
                event["job_o"] = whole;
                event["job"] = pawl_dialect::hook::asked(Object::Job, edits);
            }
            Action::Move(queue) => {
                event["job"]["queue"] =
                    json!(queue.as_deref().or(self.cluster.server.settings.get(ServerKey::DEFAULT_QUEUE)))
            }
            _ => {}
        }
        let variables = event["job"]["Variable_List"].clone();
        let mut answer = self.run(event).await?;
        // The hooks have seen the job's variables, and may quote them.
        if answer.is_err() && !Reader::new(&self.cluster, &self.caller, pawl_host::now()).may_see_payload(job) {
            let hint = "a hook has refused it, for a reason that only the job's owner and managers are told";
            answer = Err(Fault::new(Cause::Rejected, hint));
        }
        Ok(answer.map(|(mut edits, after)| {
            if let Action::Alter(asked) = action {
                let key = JobKey::VARIABLE_LIST;
                for (name, value) in changed_variables(&variables, &after["job"][key.name]) {
                    let start = format!("{name}=");
                    match value {
                        Some(value) => edits.push(Edit::set(key.name, format!("{start}{value}"))),
                        None => asked.retain(|edit| !(edit.is_of(key) && edit.value.starts_with(&start))),
                    }
                }
            }
            if let Action::Move(queue) = action {
                *queue = take(&mut edits, "queue").or(queue.take());
                for edit in edits.drain(..) {
                    self.context.hooks.log(&id, format!("a movejob hook cannot set {}", edit.name()));
                }
            }
            edits
        }))
    }
}
