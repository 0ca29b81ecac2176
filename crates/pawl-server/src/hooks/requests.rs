//! Running the hooks of a command before it goes to the engine. The core then checks the result as it checks any
//! command.

use crate::context::ServerContext;
use crate::engine::Message;
use pawl_core::Cluster;
use pawl_hooks::changed_variables;
use pawl_model::access::Rank;
use pawl_model::attribute::{Edit, Object, ServerKey};
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::JobRef;
use pawl_model::job::Job;
use pawl_model::message::{Action, Caller, Command, Reply, ReservationRequest, Submission, Token};
use pawl_model::site::{HookContent, HookEvent};
use serde_json::{Value as Json, json};
use std::sync::Arc;
use tokio::task::spawn_blocking;

/// The outer error closes the connection.
type OrRefusal<T> = anyhow::Result<Result<T, Fault>>;

fn event_of(command: &Command) -> Option<HookEvent> {
    match command {
        Command::Submit(_) => Some(HookEvent::Queuejob),
        Command::Act { action: Action::Alter(_), .. } => Some(HookEvent::Modifyjob),
        Command::Act { action: Action::Move(_), .. } => Some(HookEvent::Movejob),
        Command::Reserve(_) => Some(HookEvent::Resvsub),
        _ => None,
    }
}

/// The hooks' JSON is many times the size of a request, so none is made of one that the core would refuse for its size.
fn check_sizes(cluster: &Cluster, command: &Command) -> Result<(), Fault> {
    match command {
        Command::Submit(submission) => pawl_core::check_submission(cluster, submission),
        Command::Act { jobs, action } => pawl_core::check_action(jobs, action),
        Command::Reserve(request) => Edit::check_bounds(&request.edits),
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
    pub(crate) async fn execute_with_hooks(
        self: Arc<Self>,
        caller: Caller,
        token: Token,
        command: Command,
    ) -> OrRefusal<Reply> {
        let cluster = self.snapshots.borrow().clone();
        if let Command::ImportHook(name, HookContent::Script(script)) = &command
            && cluster.hooks_for(&caller).is_ok()
            && !script.is_empty()
        {
            let context = self.clone();
            let name = name.clone();
            let script = script.clone();
            if let Err(why) = spawn_blocking(move || context.hooks.workers.check(&name, &script)).await? {
                return Ok(Err(Fault::new(Cause::BadHook, format!("the script {why}"))));
            }
        }
        let Some(event) = event_of(&command).filter(|event| !cluster.hooks_at(*event).is_empty()) else {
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
        let is_repeated = self.context.ask_engine(|asker| Message::WasExecuted(caller.clone(), token, asker)).await?;
        let checked = match &mut command {
            _ if is_repeated => Ok(()),
            Command::Submit(submission) => self.submission(&mut caller, submission).await?,
            Command::Reserve(reservation) => self.reservation(reservation).await?,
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
        let (result, event) = self.context.run_hooks(&who.user, self.cluster.hooks_at(self.event), event).await?;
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

    /// A change to the first occurrence's times moves every other with it.
    async fn reservation(&self, reservation: &mut ReservationRequest) -> OrRefusal<()> {
        let mut seen = pawl_dialect::hook::asked(Object::Reservation, &reservation.edits);
        let (start, end) = reservation.times.first().copied().unwrap_or_default();
        seen["reserve_start"] = start.into();
        seen["reserve_end"] = end.into();
        seen["reserve_duration"] = end.saturating_sub(start).into();
        seen["Reserve_Owner"] = self.caller.identity.to_string().into();
        Ok(self.run(json!({ "resv": seen })).await?.and_then(|(mut edits, _)| {
            let mut seconds = |name| {
                let parse = |text: String| {
                    pawl_model::value::parse_duration(&text)
                        .and_then(|seconds| u32::try_from(seconds).ok())
                        .map(i64::from)
                        .ok_or_else(|| Fault::bad_value(name, &text, "seconds"))
                };
                take(&mut edits, name).map(parse).transpose()
            };
            let first = seconds("reserve_start")?.unwrap_or(start);
            let length = seconds("reserve_end")?
                .map(|last| last.saturating_sub(first))
                .or(seconds("reserve_duration")?)
                .unwrap_or(end.saturating_sub(start));
            for times in &mut reservation.times {
                let moved = times.0.saturating_add(first.saturating_sub(start));
                *times = (moved, moved.saturating_add(length));
            }
            reservation.edits.extend(edits);
            Ok(())
        }))
    }

    async fn find(&self, name: JobRef) -> OrRefusal<Arc<Job>> {
        let context = self.context.clone();
        let cluster = self.cluster.clone();
        let resolve = move || {
            context.readers.read(|stored| cluster.resolve(&name, pawl_host::now(), |id| cluster.find(id, stored)))
        };
        Ok(spawn_blocking(resolve).await?)
    }

    async fn action(&self, caller: &mut Caller, name: JobRef, action: &mut Action) -> OrRefusal<()> {
        let job = match self.find(name).await? {
            Ok(job) if job.owner.user != caller.identity.user && self.cluster.rank(caller) == Rank::User => {
                return Ok(Err(self.cluster.not_owner(caller, &job)));
            }
            // The core refuses it.
            Ok(job) if job.end().is_some() => return Ok(Ok(())),
            Ok(job) => job,
            Err(fault) => return Ok(Err(fault)),
        };
        let whole = self.context.describe(&self.cluster, &job).await?;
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
        let mut answer = self.run(event).await?;
        // The hooks have seen the job's variables, and may quote them.
        if answer.is_err() && job.owner.user != caller.identity.user && self.cluster.rank(caller) < Rank::Manager {
            let hint = "a hook has refused it, for a reason that only the job's owner and managers are told";
            answer = Err(Fault::new(Cause::Rejected, hint));
        }
        Ok(answer.map(|(mut edits, _)| {
            if let Action::Move(queue) = action {
                *queue = take(&mut edits, "queue").or(queue.take());
                for edit in edits.drain(..) {
                    self.context.hooks.log(&id, format!("a movejob hook cannot set {}", edit.name()));
                }
            }
            caller.hook_edits = edits;
            caller.seen_by_hooks = Some(job);
        }))
    }
}
