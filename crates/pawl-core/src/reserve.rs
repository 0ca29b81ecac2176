//! Reservations: making, changing, beginning and ending them.

use crate::Turn;
use pawl_model::access::{Rank, allows_group, allows_host, allows_user};
use pawl_model::attribute::{Edit, Object, Settings};
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::same_host;
use pawl_model::job::{AllocatedChunk, Job, Stop};
use pawl_model::message::{
    Caller, Change, Event, Lack, Record, Reply, ReservationChange, ReservationEvent, ReservationRequest,
};
use pawl_model::request::Demand;
use pawl_model::reservation::{Occurrence, Reservation};
use pawl_model::site::Queue;
use pawl_model::value::{Resources, Value};
use pawl_model::{Name, Time, bounds};
use std::sync::Arc;

/// How far in the past a start may lie, since dates are typed to the minute.
const LATENESS: Time = 60;
const LAST_DATE: Time = 253_402_000_000;

impl Turn<'_> {
    pub(crate) fn reserve(&mut self, caller: &Caller, booking: &ReservationRequest) -> Result<Reply, Fault> {
        self.require_open()?;
        self.permit_reserving(caller, booking)?;
        let mut settings = self.edit_reservation(caller, &Settings::default(), &booking.edits)?;
        let job = booking.for_job.as_ref().map(|name| self.owned(caller, name)).transpose()?;
        let (resources, demand) = match &job {
            Some(job) => (job.resources.clone(), Demand::clone(&job.demand)),
            None => self.reservation_demand(&settings, &booking.hosts)?,
        };
        let letter = match () {
            () if !booking.hosts.is_empty() => 'M',
            () if booking.recurrence.is_some() => 'S',
            () => 'R',
        };
        let number = self.cluster.next_number;
        let name: Name = format!("{letter}{number}").into();
        if self.cluster.queues.contains_key(&name) {
            return Err(Fault::new(
                Cause::QueueExists,
                format!("the reservation needs the name {name}, which a queue has"),
            ));
        }
        let owner = job.as_ref().map_or(&caller.identity, |job| &job.owner).clone();
        if settings.get("Authorized_Users").is_none() && settings.get("Authorized_Groups").is_none() {
            settings.set("Authorized_Users", Value::List(vec![owner.to_string().into()]));
        }
        let mut reservation = Reservation {
            number,
            name: name.clone(),
            owner,
            settings,
            resources,
            demand,
            occurrences: Vec::new(),
            past: 0,
            recurrence: booking.recurrence.clone(),
            maintenance: !booking.hosts.is_empty(),
            begun: false,
            idle_since: None,
            created: self.now.unix,
            modified: self.now.unix,
        };
        let placed = match &job {
            Some(job) => self.earliest_occurrence(&reservation, job)?.map(|occurrence| vec![occurrence]),
            None => self.place_occurrences(&reservation, self.checked_times(&booking.times, LATENESS)?),
        };
        self.take_number();
        reservation.occurrences = match placed {
            Ok(occurrences) => occurrences,
            Err(lack) => return Ok(Reply::Reserved { name, denied: Some(lack.to_string()) }),
        };
        let reservation = self.put_reservation(reservation);
        self.note(&reservation, ReservationEvent::Requested);
        self.note(&reservation, ReservationEvent::Confirmed);
        if let Some(job) = job {
            let mut job = Job { queue: name.clone(), ..Job::clone(&job) };
            job.running_mut().into_iter().for_each(|run| run.reservation = Some(number));
            self.put(job);
        }
        Ok(Reply::Reserved { name, denied: None })
    }

    fn permit_reserving(&self, caller: &Caller, booking: &ReservationRequest) -> Result<(), Fault> {
        if !booking.hosts.is_empty() {
            return self.cluster.require(caller, Rank::Manager, "make a maintenance reservation");
        }
        let settings = &self.cluster.server.settings;
        let who = &caller.identity;
        let obstacles = [
            (settings.flag("resv_enable") == Some(false), "resv_enable"),
            (
                settings.is_on("acl_resv_host_enable") && !allows_host(settings.list("acl_resv_hosts"), &who.host),
                "acl_resv_hosts",
            ),
            (
                settings.is_on("acl_resv_user_enable") && !allows_user(settings.list("acl_resv_users"), who),
                "acl_resv_users",
            ),
            (
                settings.is_on("acl_resv_group_enable") && !allows_group(settings.list("acl_resv_groups"), &who.groups),
                "acl_resv_groups",
            ),
        ];
        obstacles.iter().find(|(holds, _)| *holds).map_or(Ok(()), |(_, attribute)| {
            Err(Fault::new(
                Cause::Unauthorized,
                format!("the server's {attribute} does not let {who} make reservations"),
            ))
        })
    }

    fn edit_reservation(&self, caller: &Caller, settings: &Settings, edits: &[Edit]) -> Result<Settings, Fault> {
        Edit::check_bounds(edits)?;
        for edit in edits {
            Object::Reservation.attribute(&edit.attribute)?.permit(self.cluster.rank(caller))?;
        }
        self.edited(Object::Reservation, settings, &[edits, &caller.site_edits].concat())
    }

    fn reservation_demand(&self, settings: &Settings, hosts: &[String]) -> Result<(Resources, Demand), Fault> {
        let mut asked = settings.resources("Resource_List").clone();
        if !hosts.is_empty() {
            let mut nodes = hosts.iter().map(|name| Ok(&self.host(name)?.node)).collect::<Result<Vec<_>, Fault>>()?;
            let boards: Vec<_> =
                nodes.iter().flat_map(|node| &node.boards).filter_map(|board| self.cluster.node(board)).collect();
            nodes.retain(|node| node.boards.is_empty());
            nodes.extend(boards);
            nodes.sort_by_key(|node| node.position);
            nodes.dedup_by_key(|node| node.position);
            let chunks: Vec<_> =
                nodes.iter().map(|node| format!("host={}:ncpus={}", node.name, node.capacity("ncpus"))).collect();
            asked =
                [("select", Value::text(chunks.join("+"))), ("place", Value::text("exclhost"))].into_iter().collect();
        }
        let (resources, demand) = self.with_site(None, false, |site| site.compile(&asked))?;
        if let Some((name, _)) = demand.pooled.iter().next() {
            return Err(Fault::new(
                Cause::Unsupported,
                format!("only what nodes have can be reserved, and {name} is the server's"),
            ));
        }
        Ok((resources, demand))
    }

    fn checked_times<'t>(&self, times: &'t [(Time, Time)], lateness: Time) -> Result<&'t [(Time, Time)], Fault> {
        bounds::check("the number of occurrences", times.len(), bounds::OCCURRENCES)?;
        let bad = |hint: &str| Err(Fault::new(Cause::BadTime, hint));
        match times.first() {
            None => bad("a reservation needs a start and an end"),
            Some((start, end)) if *start < self.now.unix - lateness || *end <= self.now.unix => {
                bad("the reservation would lie in the past")
            }
            _ if times.iter().any(|(start, end)| end <= start || *end > LAST_DATE) => {
                bad("a reservation must end after it starts")
            }
            _ if times.windows(2).any(|pair| pair[1].0 < pair[0].1) => {
                bad("the occurrences of the reservation overlap")
            }
            _ => Ok(times),
        }
    }

    fn place_occurrences(&self, reservation: &Reservation, times: &[(Time, Time)]) -> Result<Vec<Occurrence>, Lack> {
        let view = self.cluster.view(self.now.unix);
        let demand = &reservation.demand;
        let whole_hosts = || -> Vec<AllocatedChunk> {
            let named: Vec<_> =
                demand.chunks.iter().filter_map(|chunk| Some((chunk.host()?.clone(), chunk.clone()))).collect();
            pawl_sched::force(&view, &named)
                .shares
                .into_iter()
                .map(|share| AllocatedChunk { cpus: Vec::new(), gpus: Vec::new(), ..share })
                .collect()
        };
        let place = |&(start, end): &(Time, Time)| {
            let shares = if reservation.maintenance {
                whole_hosts()
            } else {
                pawl_sched::reserve(&view, reservation.number, demand, start, end)?
            };
            Ok(Occurrence { start, end, shares })
        };
        times.iter().map(place).collect()
    }

    /// Where a running job is, or the first time at which a waiting one fits.
    fn earliest_occurrence(&self, reservation: &Reservation, job: &Job) -> Result<Result<Occurrence, Lack>, Fault> {
        let is_free =
            self.cluster.queues.get(&job.queue).is_some_and(|queue| queue.reservation.is_none() && !queue.is_route());
        if job.end().is_some() || job.array.is_some() || job.id.index.is_some() || !is_free {
            return Err(Fault::new(
                Cause::BadState,
                "only a plain, live job in an ordinary queue can be given a reservation",
            ));
        }
        let length = job
            .walltime()
            .filter(|seconds| *seconds > 0)
            .ok_or_else(|| Fault::new(Cause::BadTime, "the job needs a walltime"))? as Time;
        let now = self.now.unix;
        if let Some(run) = job.running() {
            return Ok(Ok(Occurrence {
                start: now,
                end: (run.started + run.paused + length).max(now + 1),
                shares: run.shares.clone(),
            }));
        }
        let hosts = || self.cluster.hosts.iter();
        let job_ends = hosts().flat_map(|host| &host.tenants).filter_map(|tenant| tenant.until);
        let ends = job_ends.chain(hosts().flat_map(|host| &host.bookings).map(|booking| booking.end));
        let starts: std::collections::BTreeSet<Time> = ends.map(|end| end.max(now + 1)).chain([now]).collect();
        let mut tries = starts.into_iter().map(|start| self.place_occurrences(reservation, &[(start, start + length)]));
        Ok(tries.find_map(|placed| placed.ok()?.pop()).ok_or(Lack::Reserved))
    }

    /// Stores a reservation and makes its queue agree with it.
    fn put_reservation(&mut self, reservation: Reservation) -> Arc<Reservation> {
        let old = self.cluster.queues.get(&reservation.name).map(|queue| Queue::clone(queue));
        let mut queue = old.unwrap_or_else(|| self.new_queue(reservation.name.clone()));
        queue.reservation = Some(reservation.number);
        let mut stock = reservation.demand.totals();
        ["nodect", "mpiprocs"].into_iter().for_each(|name| drop(stock.remove(name)));
        let settings = &mut queue.settings;
        settings.set("queue_type", Value::text("Execution"));
        settings.set("enabled", Value::Flag(true));
        if reservation.settings.is_on("admits_any_queue") {
            settings.set("acl_logic_or", Value::Flag(true));
        }
        settings.set("started", Value::Flag(reservation.begun));
        settings.set("resources_max", Value::Resources(stock.clone()));
        settings.set("resources_available", Value::Resources(stock));
        for (given, switch, list) in [
            ("Authorized_Users", "acl_user_enable", "acl_users"),
            ("Authorized_Groups", "acl_group_enable", "acl_groups"),
            ("Authorized_Hosts", "acl_host_enable", "acl_hosts"),
        ] {
            if let Some(entries) = reservation.settings.get(given) {
                settings.set(switch, Value::Flag(true));
                settings.set(list, entries.clone());
            }
        }
        self.put_queue(queue);
        let reservation = Arc::new(Reservation { modified: self.now.unix, ..reservation });
        self.cluster.put_reservation(reservation.number, Some(reservation.clone()));
        self.out.changes.push(Change::Reservation(reservation.number, Some(reservation.clone())));
        self.memory.is_stirred = true;
        reservation
    }

    fn note(&mut self, reservation: &Arc<Reservation>, event: ReservationEvent) {
        self.out.records.push(Record { at: self.now.unix, event: Event::Reservation(reservation.clone(), event) });
    }

    fn owned_reservation(&self, caller: &Caller, id: &str) -> Result<Arc<Reservation>, Fault> {
        let (name, server) = id.split_once('.').unwrap_or((id, &self.cluster.server.name));
        let number = name
            .trim_start_matches(['R', 'S', 'M'])
            .parse()
            .ok()
            .filter(|_| same_host(server, &self.cluster.server.name));
        let found = number.and_then(|number: u64| self.cluster.reservations.get(&number));
        let found =
            found.ok_or_else(|| Fault::new(Cause::UnknownReservation, format!("there is no reservation {id}")))?;
        if found.owner.user != caller.identity.user {
            self.cluster.require(caller, Rank::Operator, "change another user's reservation")?;
        }
        Ok(found.clone())
    }

    /// Changes the next occurrence, or nothing if there is no room for it.
    pub(crate) fn alter_reservation(&mut self, caller: &Caller, amendment: &ReservationChange) -> Result<Reply, Fault> {
        let old = self.owned_reservation(caller, &amendment.name)?;
        if amendment.force {
            self.cluster.require(caller, Rank::Operator, "force a change to a reservation")?;
        }
        let mut new = Reservation {
            settings: self.edit_reservation(caller, &old.settings, &amendment.edits)?,
            ..Reservation::clone(&old)
        };
        let is_reshaped = amendment.edits.iter().any(|edit| edit.resource.is_some());
        if is_reshaped && !old.maintenance {
            (new.resources, new.demand) = self.reservation_demand(&new.settings, &[])?;
        }
        let next = old.next();
        let length = amendment.duration.map(|seconds| seconds.min(1 << 40) as Time);
        let start = amendment
            .start
            .or(amendment.end.zip(length).map(|(end, length)| end.saturating_sub(length)))
            .unwrap_or(next.start);
        let end = amendment.end.or(length.map(|length| start.saturating_add(length))).unwrap_or(next.end);
        let has_running = self.cluster.indexes.censuses.of(Some(&old.name)).by_job.running > 0;
        if has_running && (start != next.start || is_reshaped) {
            return Err(Fault::new(
                Cause::BadState,
                "the start and the size of a reservation cannot change while it runs jobs",
            ));
        }
        let later = old.occurrences[1..].iter().map(|occurrence| (occurrence.start, occurrence.end));
        let times: Vec<_> = [(start, end)].into_iter().chain(later).collect();
        self.checked_times(&times, if start == next.start { LAST_DATE } else { LATENESS })?;
        // Jobs that are running stay where they are, so their reservation must keep those nodes.
        let pinned = Reservation { demand: pinned_to(&new.demand, &next.shares), ..new.clone() };
        let placed = match () {
            () if (start, end) == (next.start, next.end) && !is_reshaped => Ok(vec![next.clone()]),
            () if amendment.force && !is_reshaped => Ok(vec![Occurrence { start, end, shares: next.shares.clone() }]),
            () if has_running => self.place_occurrences(&pinned, &times[..1]),
            () => self.place_occurrences(&new, if is_reshaped { &times } else { &times[..1] }),
        };
        match placed {
            Ok(placed) => drop(new.occurrences.splice(..placed.len(), placed)),
            Err(lack) => return Ok(Reply::Reserved { name: old.name.clone(), denied: Some(lack.to_string()) }),
        }
        new.begun &= start <= self.now.unix;
        let new = self.put_reservation(new);
        self.note(&new, ReservationEvent::Confirmed);
        Ok(Reply::Reserved { name: new.name.clone(), denied: None })
    }

    pub(crate) fn delete_reservation(&mut self, caller: &Caller, id: &str) -> Result<Reply, Fault> {
        let reservation = self.owned_reservation(caller, id)?;
        self.note(&reservation, ReservationEvent::Deleted { by: caller.identity.to_string().into() });
        self.close(&reservation, "was deleted");
        Ok(Reply::DONE)
    }

    fn stop_jobs_in(&mut self, reservation: &Reservation, why: &str, which: impl Fn(&Job) -> bool) {
        let ids: Vec<_> = self
            .cluster
            .jobs
            .values()
            .filter(|job| job.queue == reservation.name && which(job))
            .map(|job| job.id)
            .collect();
        for id in ids {
            if let Some(job) = self.live(id) {
                self.stop(job, &Stop::Abort(format!("its reservation {} {why}", reservation.name)), None);
            }
        }
    }

    /// Ends a reservation and its jobs. Its queue goes once the last of them has.
    fn close(&mut self, reservation: &Reservation, why: &str) {
        self.stop_jobs_in(reservation, why, |_| true);
        if let Some(mut queue) = self.cluster.queues.get(&reservation.name).map(|queue| Queue::clone(queue)) {
            ["enabled", "started"].into_iter().for_each(|flag| queue.settings.set(flag, Value::Flag(false)));
            self.put_queue(queue);
        }
        self.cluster.put_reservation(reservation.number, None);
        self.out.changes.push(Change::Reservation(reservation.number, None));
        self.memory.is_stirred = true;
    }

    pub(crate) fn keep_reservations(&mut self) {
        for reservation in self.cluster.reservations.clone().values() {
            self.keep(reservation);
        }
        for queue in self.cluster.queues.clone().values() {
            let is_orphan = queue.reservation.is_some_and(|number| !self.cluster.reservations.contains_key(&number));
            if is_orphan && self.cluster.indexes.censuses.is_empty(&queue.name) {
                self.remove_queue(&queue.name);
            }
        }
    }

    fn keep(&mut self, old: &Arc<Reservation>) {
        let now = self.now.unix;
        let next = old.next();
        let is_idle = old.begun && self.cluster.indexes.censuses.is_empty(&old.name);
        if next.end <= now || (is_idle && old.idle_deadline().is_some_and(|deadline| deadline <= now)) {
            self.note(old, ReservationEvent::Finished);
            if old.occurrences.len() == 1 {
                return self.close(old, "ended");
            }
            self.stop_jobs_in(old, "ended", |job| job.running().is_some());
            let occurrences = old.occurrences[1..].to_vec();
            self.put_reservation(Reservation {
                occurrences,
                past: old.past + 1,
                begun: false,
                idle_since: None,
                ..Reservation::clone(old)
            });
        } else if !old.begun && next.start <= now {
            let mut new = Reservation { begun: true, ..Reservation::clone(old) };
            if self.cluster.is_degraded(old)
                && let Ok(placed) = self.place_occurrences(old, &[(next.start, next.end)])
            {
                new.occurrences.splice(..1, placed);
            }
            let new = self.put_reservation(new);
            self.note(&new, ReservationEvent::Begun);
        } else if is_idle != old.idle_since.is_some() && old.settings.get("delete_idle_time").is_some() {
            self.put_reservation(Reservation { idle_since: is_idle.then_some(now), ..Reservation::clone(old) });
        }
    }

    pub(crate) fn next_reservation_event(&self) -> Option<Time> {
        let event = |held: &Arc<Reservation>| match held.begun {
            true => held.idle_deadline().map_or(held.next().end, |deadline| deadline.min(held.next().end)),
            false => held.next().start,
        };
        self.cluster.reservations.values().map(event).min()
    }
}

/// The same demand with each chunk on the node that it has now.
fn pinned_to(demand: &Demand, shares: &[AllocatedChunk]) -> Demand {
    use pawl_model::attribute::Role;
    use pawl_model::request::Chunk;
    use pawl_model::request::Term;
    let chunks = demand.chunks.iter().flat_map(|chunk| std::iter::repeat_n(chunk, chunk.count as usize));
    let pin = |(chunk, share): (&Chunk, &AllocatedChunk)| {
        let host = Term { name: "host".into(), value: Value::Text(share.node.clone()), role: Role::Needs };
        Chunk {
            count: 1,
            terms: [host].into_iter().chain(chunk.terms.clone()).collect(),
            properties: chunk.properties.clone(),
        }
    };
    Demand { chunks: chunks.zip(shares).map(pin).collect(), ..demand.clone() }
}
