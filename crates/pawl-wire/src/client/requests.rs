//! A typed method for each request that has one kind of answer.

use crate::{Client, ClientError};
use pawl_model::attribute::SiteResource;
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::{JobId, JobRef};
use pawl_model::job::{Job, Payload};
use pawl_model::message::{
    Action, Command, Ended, Entry, Explanation, FairShareView, Found, JobQuery, JobUpdates, JobView, NodeView, Query,
    QueueView, Reply, ReservationView, Search, ServerView, Submission, Target, Timings, Trace, TraceQuery,
    UpdateCursor,
};
use std::sync::Arc;

type ClientResult<T> = Result<T, ClientError>;

impl ClientError {
    pub fn misunderstanding() -> Self {
        Fault::new(Cause::System, "the server answered another question").into()
    }

    pub fn cause(&self) -> Option<&Cause> {
        if let Self::Refused(fault) = self { Some(&fault.cause) } else { None }
    }
}

macro_rules! reads {
    ($($name:ident($($argument:ident: $kind:ty),*) -> $reply:ident($result:ty) = $query:expr;)*) => {
        $(pub fn $name(&mut self $(, $argument: $kind)*) -> ClientResult<$result> {
            match self.read($query)? {
                Reply::$reply(found) => Ok(found),
                _ => Err(ClientError::misunderstanding()),
            }
        })*
    };
}

impl Client {
    reads! {
        server() -> Server(Box<ServerView>) = Query::Server;
        queues() -> Queues(Vec<QueueView>) = Query::Queues;
        nodes() -> Nodes(Vec<NodeView>) = Query::Nodes;
        resources() -> Resources(Vec<SiteResource>) = Query::Resources;
        reservations() -> Reservations(Vec<ReservationView>) = Query::Reservations;
        shares() -> Shares(Vec<FairShareView>) = Query::Shares;
        timings() -> Timings(Box<Timings>) = Query::Timings;
        trace(query: TraceQuery) -> Trace(Trace) = Query::Trace(query);
        why(job: JobId) -> Why(Box<Explanation>) = Query::Why(job.into());
        payload(job: JobId) -> Payload(Arc<Payload>) = Query::Payload(job);
        job_updates(after: Option<UpdateCursor>) -> JobUpdates(JobUpdates) = Query::JobUpdates(after);
        search(search: Search) -> Found(Found) = Query::Search(Box::new(search));
        await_job(job: JobId, to_end: bool) -> Job(Arc<Job>) = Query::Await { job, to_end };
    }

    /// With the ended jobs, if the server keeps them.
    pub fn jobs_in_any_state(&mut self, query: JobQuery) -> ClientResult<Vec<Entry>> {
        match self.jobs(JobQuery { ended: Ended::Kept, ..query.clone() }) {
            Err(error) if error.cause() == Some(&Cause::NoHistory) => self.jobs(query),
            listed => listed,
        }
    }

    pub fn look_up(&mut self, job: JobId) -> ClientResult<JobView> {
        let query = JobQuery { targets: vec![Target::Job(job.into())], ..JobQuery::default() };
        Ok(self.jobs_in_any_state(query)?.pop().ok_or_else(ClientError::misunderstanding)?.found?)
    }

    /// Returns the job's id, and that id in full.
    pub fn submit(&mut self, submission: Submission) -> ClientResult<(JobId, String)> {
        match self.change(Command::Submit(Box::new(submission)))? {
            Reply::Submitted { id, full_id, .. } => Ok((id, full_id)),
            _ => Err(ClientError::misunderstanding()),
        }
    }

    pub fn act(&mut self, job: JobRef, action: Action) -> ClientResult<()> {
        match self.change(Command::Act { jobs: vec![job], action })? {
            Reply::Acted(mut faults) => match faults.pop() {
                Some((_, fault)) => Err(fault.into()),
                None => Ok(()),
            },
            _ => Err(ClientError::misunderstanding()),
        }
    }
}
