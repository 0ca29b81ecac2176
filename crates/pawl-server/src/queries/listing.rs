//! Listings of jobs, a page at a time, from one snapshot and the history.
//!
//! The snapshot is older than anything read from the history, so a job is in at least one of them.
//! No thread is held between pages, so a reader that stalls costs only its own connection.

use crate::context::ServerContext;
use crate::database::history::{Stored, unreadable};
use pawl_core::{Cluster, History, Reader};
use pawl_dialect::{Audience, status, table::jobs::Layout};
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::{JobId, JobRef, Part};
use pawl_model::job::Job;
use pawl_model::message::{Caller, Ended, Entry, JobQuery, JobView, ListingPart, Reply, Target};
use pawl_model::{Name, Time, bounds};
use pawl_store::Payloads;
use pawl_wire::{frame, net};
use std::sync::Arc;
use std::time::Duration;
use tokio::io::AsyncWriteExt;
use tokio::io::BufReader;

pub type CommandStream = BufReader<net::Stream>;

/// How long a command may take to send the rest of a request, or to read a frame of the answer.
pub const IO_TIMEOUT: Duration = Duration::from_secs(60);
const PAGE: usize = 512;
/// A page also ends with the job that takes it past this. It is held several times over until it is sent.
const PAGE_BYTES: u64 = 1 << 20;
/// As many ordinary jobs fit in a part, and the request for them is small.
const PART_JOBS: usize = 8192;
/// The ended elements that are read at once, before their size is known.
const ENDED_ELEMENTS: usize = 64;

enum Step {
    Target(usize),
    /// The jobs yet to be looked at for a target, the next one last, and the queue that they must be in.
    Numbers(usize, Vec<u64>, Option<Name>),
    Elements(usize, Elements),
}

/// The elements of an array that are jobs of their own and are yet to be listed. They go by index, live or ended, so
/// that a part can end with any of them.
struct Elements {
    /// The last that was listed, or else the array.
    after: JobId,
    /// Those that have been read from the history, the next one last.
    ended: Vec<Job>,
    has_read_all: bool,
}

impl Elements {
    fn after(after: JobId) -> Self {
        Self { after, ended: Vec::new(), has_read_all: false }
    }

    fn take_next(&mut self, cluster: &Cluster, stored: &Stored) -> Result<Option<Arc<Job>>, Fault> {
        let after = self.after;
        if self.ended.is_empty() && !self.has_read_all {
            self.ended = stored.0.ended_elements(after, ENDED_ELEMENTS as u32).map_err(unreadable)?;
            self.ended.reverse();
            self.has_read_all = self.ended.len() < ENDED_ELEMENTS;
        }
        let live = cluster.jobs(after..=after.element(u32::MAX)).find(|job| job.id > after);
        let ended = self.ended.pop_if(|ended| live.is_none_or(|live| ended.id <= live.id));
        // One that has ended since the snapshot is in both.
        let next = match ended {
            Some(ended) if live.is_none_or(|live| live.id != ended.id) => Some(Arc::new(ended)),
            _ => live.cloned(),
        };
        self.after = next.as_ref().map_or(after, |job| job.id);
        Ok(next)
    }
}

/// What these steps have yet to list. None between an array and its first element.
fn parts_left(steps: &[Step]) -> Option<Vec<ListingPart>> {
    let mut parts = Vec::new();
    for step in steps.iter().rev() {
        match step {
            Step::Target(target) => {
                parts.push(ListingPart::Targets(*target));
                break;
            }
            Step::Numbers(target, numbers, _) => {
                for some in numbers.rchunks(PART_JOBS) {
                    parts.push(ListingPart::Jobs(*target, some.iter().rev().copied().collect()));
                }
            }
            Step::Elements(_, Elements { after, .. }) if after.index.is_none() => return None,
            Step::Elements(target, Elements { after, .. }) => parts.push(ListingPart::Elements(*target, *after)),
        }
    }
    Some(parts)
}

struct Listing {
    cluster: Arc<Cluster>,
    caller: Caller,
    query: JobQuery,
    now: Time,
    /// The next one last.
    steps: Vec<Step>,
    findings: pawl_core::ReaderCache,
    /// Of the pages so far.
    bytes: u64,
    last_reply: Reply,
}

fn check(cluster: &Cluster, query: &JobQuery) -> Result<(), Fault> {
    if query.ended == Ended::Kept {
        super::search::require_history(cluster)?;
    }
    if let Some(ListingPart::Jobs(_, numbers)) = &query.part {
        bounds::check("the number of jobs in a part of a listing", numbers.len(), PART_JOBS)?;
    }
    bounds::check("the number of job ids", query.targets.len() + query.users.len(), bounds::IDS)
}

pub async fn send(
    stream: &mut CommandStream,
    context: Arc<ServerContext>,
    cluster: Arc<Cluster>,
    caller: Caller,
    mut query: JobQuery,
) -> anyhow::Result<Result<Reply, Fault>> {
    if let Err(fault) = check(&cluster, &query) {
        return Ok(Err(fault));
    }
    if query.targets.is_empty() {
        query.targets.push(Target::Everything);
    }
    // What follows the last `@` is a host, which does not narrow the listing, or else a part of the account's name.
    let is_host = |host: &str| host.is_empty() || host.contains('*') || cluster.knows_host(host);
    let without_host = |entry: &String| Some(entry.rsplit_once('@').filter(|(_, host)| is_host(host))?.0.to_owned());
    let bare: Vec<String> = query.users.iter().filter_map(without_host).collect();
    query.users.extend(bare);
    query.users.sort();
    let (first, most) = match &query.part {
        None => (0, usize::MAX),
        Some(ListingPart::Targets(first)) => (*first, usize::MAX),
        Some(ListingPart::Jobs(target, _) | ListingPart::Elements(target, _)) => (*target, 1),
    };
    let steps = (first..query.targets.len()).take(most).rev().map(Step::Target).collect();
    let mut listing = Listing {
        cluster,
        caller,
        query,
        now: pawl_host::now(),
        steps,
        findings: Default::default(),
        bytes: 0,
        last_reply: Reply::DONE,
    };
    let mut is_long = listing.query.targets.iter().any(|target| !matches!(target, Target::Job(_)));
    let mut unsent = Vec::new();
    while !listing.steps.is_empty() {
        // The command takes one page in while the next is made.
        let sending = net::in_time(IO_TIMEOUT, stream.write_all(&unsent));
        let (sent, filled) = tokio::join!(sending, listing.fill(&context, is_long));
        sent?;
        let (rest, page) = filled?;
        listing = rest;
        is_long = true;
        unsent = match page {
            Ok(page) => page?,
            Err(fault) => return Ok(Err(fault)),
        };
    }
    net::in_time(IO_TIMEOUT, stream.write_all(&unsent)).await?;
    Ok(Ok(listing.last_reply))
}

/// One page as it is being filled.
struct Page<'a> {
    cluster: &'a Cluster,
    query: &'a JobQuery,
    now: Time,
    stored: &'a Stored,
    reader: Reader<'a>,
    steps: &'a mut Vec<Step>,
    entries: Vec<Entry>,
    bytes: u64,
    payloads: Payloads<'a>,
}

type Frame = std::io::Result<Vec<u8>>;

impl Listing {
    async fn fill(
        mut self,
        context: &Arc<ServerContext>,
        is_long: bool,
    ) -> anyhow::Result<(Self, Result<Frame, Fault>)> {
        let limits = &context.limits;
        let user = self.caller.identity.user.clone();
        let limit = if is_long { &limits.own_pages } else { &limits.threads };
        let _of_user = limit.take(user).await;
        let _of_all = if is_long { Some(limits.pages.acquire().await?) } else { None };
        let context = context.clone();
        let fill = move || {
            let page = context.readers.read(|stored| self.next_page(stored)).map(|page| frame::encode(&page));
            (self, page)
        };
        Ok(tokio::task::spawn_blocking(fill).await?)
    }

    fn next_page(&mut self, stored: &Stored) -> Result<Reply, Fault> {
        let Self { cluster, caller, query, now, steps, findings, bytes, last_reply } = self;
        let _held = stored.0.hold().map_err(unreadable)?;
        let mut reader = Reader::new(cluster, caller, *now);
        reader.cache = std::mem::take(findings);
        let mut page = Page {
            cluster,
            query,
            now: *now,
            stored,
            reader,
            steps,
            entries: Vec::new(),
            bytes: 0,
            payloads: stored.0.payloads_without_scripts(),
        };
        let server = cluster.server.name.clone();
        let rank = cluster.rank(caller);
        let audience = Audience { dialect: query.as_rows.unwrap_or_default(), server, rank, now: *now };
        let mut in_full = status::job::in_full(&audience);
        let mut rows = Vec::new();
        while page.entries.len() + rows.len() < PAGE && page.bytes < PAGE_BYTES {
            let is_part_full = query.part.is_some() && *bytes + page.bytes >= bounds::LISTING_PART_BYTES;
            if is_part_full && let Some(parts) = parts_left(page.steps) {
                *last_reply = Reply::More(parts);
                page.steps.clear();
            }
            match page.steps.pop() {
                None => break,
                Some(Step::Target(target)) => match page.open(target) {
                    Err(fault) if fault.cause != Cause::System => {
                        page.entries.push(Entry { target, found: Err(fault.shortened()) })
                    }
                    opened => opened?,
                },
                Some(Step::Numbers(target, mut numbers, queue)) => {
                    let Some(number) = numbers.pop() else { continue };
                    page.steps.push(Step::Numbers(target, numbers, queue.clone()));
                    page.consider(target, number, queue)?;
                }
                Some(Step::Elements(target, elements)) => page.add_element(target, elements)?,
            }
            // Formatted at once, a job leaves its memory to the next while that is still in the processor's cache.
            if query.as_rows.is_some() {
                rows.extend(page.entries.drain(..).flat_map(|entry| entry.found).map(|view| {
                    (
                        view.job.queue_rank,
                        if query.details { in_full(&view) } else { Layout::default().row(&view, &audience) },
                    )
                }));
            }
        }
        *bytes += page.bytes;
        *findings = page.reader.cache;
        Ok(if query.as_rows.is_some() { Reply::Rows(rows) } else { Reply::Page(page.entries) })
    }
}

impl Page<'_> {
    fn whole(&self, id: JobId) -> Result<Option<Arc<Job>>, Fault> {
        self.cluster.job(id).map_or_else(|| self.stored.ended(id), |job| Ok(Some(job.clone())))
    }

    fn is_shown(&self, job: &Job) -> bool {
        job.end().is_none_or(|end| end.at >= self.cluster.shown_since(self.query.ended, &job.queue, self.now))
    }

    fn open(&mut self, target: usize) -> Result<(), Fault> {
        if let Some(ListingPart::Elements(_, after)) = self.query.part {
            return self.resume_array(target, after);
        }
        let queue = match &self.query.targets[target] {
            Target::Job(name) => return self.add_named(target, name),
            Target::Queue(name) => Some(self.cluster.queue(name)?.name.clone()),
            Target::Everything => None,
        };
        if let Some(ListingPart::Jobs(_, numbers)) = &self.query.part {
            self.steps.push(Step::Numbers(target, numbers.iter().rev().copied().collect(), queue));
            return Ok(());
        }
        let live: Box<dyn Iterator<Item = &Arc<Job>> + '_> = if self.query.only_started {
            Box::new(self.cluster.started_jobs())
        } else {
            Box::new(self.cluster.jobs(JobId::FIRST..=JobId::LAST).filter(|job| job.id.index.is_none()))
        };
        let live = live.filter(|job| self.is_wanted(job, queue.as_ref()));
        let mut places = Vec::from_iter(live.map(|job| (job.queue_rank, job.id.number)));
        if self.query.ended != Ended::Hidden && !self.query.only_started {
            let owner = match &self.query.users[..] {
                [only] if !only.contains('@') => Some(only.as_str()),
                _ => None,
            };
            let since = self.cluster.any_shown_since(self.query.ended, self.now);
            let ended = self.stored.0.ended_since(since, owner).map_err(unreadable)?.into_iter();
            let ended = ended.filter(|number| self.cluster.job(JobId::whole(*number)).is_none());
            // The history has no index of ranks. Only `qorder` makes one differ from the number, and a command sorts
            // each part again.
            places.extend(ended.map(|number| (number, number)));
        }
        places.sort();
        self.steps.push(Step::Numbers(target, places.into_iter().rev().map(|(_, number)| number).collect(), queue));
        Ok(())
    }

    fn resume_array(&mut self, target: usize, after: JobId) -> Result<(), Fault> {
        let array = self.whole(after.parent())?.filter(|job| self.is_shown(job) && self.reader.may_see(job));
        let Some(array) = array else { return Ok(()) };
        self.add(target, array, false)?;
        // An array that fills a part by itself must still leave room for elements.
        self.bytes = 0;
        self.steps.push(Step::Elements(target, Elements::after(after)));
        Ok(())
    }

    fn add_named(&mut self, target: usize, name: &JobRef) -> Result<(), Fault> {
        let job = self.cluster.resolve(name, self.now, |id| self.cluster.find(id, self.stored))?;
        let whole = if job.id.index.is_some() { self.whole(job.id.parent())? } else { None };
        if !self.reader.may_see(&job) {
            return Err(Fault::new(
                Cause::Unauthorized,
                "the server's query_other_jobs is off, and the job is someone else's",
            ));
        } else if !self.is_shown(whole.as_ref().unwrap_or(&job)) {
            let cause = if self.query.ended == Ended::Hidden { Cause::Finished } else { Cause::UnknownJob };
            return Err(Fault::new(cause, format!("job {} has ended; `qstat -H {}` shows it", job.id, job.id)));
        }
        // An element that is not a job of its own waits for what its array waits for.
        if let (Some(index), Some(whole), None) = (job.id.index, whole, self.whole(job.id)?) {
            self.add(target, whole, false)?;
            if let Some(Entry { found: Ok(view), .. }) = self.entries.last_mut() {
                *view = view.element(index, view.first_capped());
            }
            return Ok(());
        }
        self.add(target, job, self.query.elements || matches!(name.part, Part::Elements(_)))
    }

    fn is_wanted(&self, job: &Job, queue: Option<&Name>) -> bool {
        let users = &self.query.users;
        let is_listed = |name: &str| users.binary_search_by(|user| user.as_str().cmp(name)).is_ok();
        queue.is_none_or(|queue| *queue == job.queue)
            && (users.is_empty() || is_listed(&job.owner.user) || is_listed(&job.owner.to_string()))
            && self.reader.may_see(job)
    }

    fn consider(&mut self, target: usize, number: u64, queue: Option<Name>) -> Result<(), Fault> {
        let Some(job) = self.whole(JobId::whole(number))? else { return Ok(()) };
        if self.is_wanted(&job, queue.as_ref()) && self.is_shown(&job) {
            self.add(target, job, self.query.elements)?;
        }
        Ok(())
    }

    fn add(&mut self, target: usize, job: Arc<Job>, with_elements: bool) -> Result<(), Fault> {
        let mut view = if self.query.as_rows.is_some() && !self.query.details {
            JobView::bare(self.reader.visible(job.clone()))
        } else {
            self.reader.view(job.clone(), self.query.details)
        };
        view.estimate = if self.query.details || self.query.estimates {
            self.reader.estimate(&job, self.query.estimates)
        } else {
            None
        };
        if self.query.details && self.reader.may_see_payload(&job) {
            view.payload = self.payloads.of(job.id.number).map_err(unreadable)?;
        }
        self.push(target, view);
        if with_elements && job.array.is_some() {
            self.steps.push(Step::Elements(target, Elements::after(job.id)));
        }
        Ok(())
    }

    fn push(&mut self, target: usize, view: JobView) {
        let payload = view.payload.as_ref().map_or(0, |payload| payload.size());
        self.bytes += view.job.size() + payload + 32 * view.dependents.len() as u64;
        self.entries.push(Entry { target, found: Ok(view) });
    }

    /// Without a payload, which the command takes from the array.
    fn add_element(&mut self, target: usize, mut elements: Elements) -> Result<(), Fault> {
        if let Some(element) = elements.take_next(self.cluster, self.stored)? {
            let view = self.reader.view(element, self.query.details);
            self.push(target, view);
            self.steps.push(Step::Elements(target, elements));
        }
        Ok(())
    }
}
