//! The `resvsub` and `modifyresv` hooks.

use super::{HookedRequest, OrRefusal, take};
use pawl_model::Time;
use pawl_model::attribute::{Edit, Object};
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::JobRef;
use pawl_model::message::{Caller, ReservationChange, ReservationRequest};
use pawl_model::reservation::Reservation;
use pawl_model::value::{parse_duration, show_duration};
use serde_json::{Value as Json, json};

/// The start and the end of an occurrence.
type Period = (Time, Time);

/// What a request sets, with the times that the reservation would have.
fn describe(edits: &[Edit], (start, end): Period, owner: String) -> Json {
    let mut seen = pawl_dialect::hook::asked(Object::Reservation, edits);
    seen["reserve_start"] = start.into();
    seen["reserve_end"] = end.into();
    seen["reserve_duration"] = end.saturating_sub(start).into();
    seen["Reserve_Owner"] = owner.into();
    seen
}

/// Takes the edits of times out of the hooks' edits, and applies them. A new start alone keeps the length.
fn take_period(edits: &mut Vec<Edit>, (start, end): Period) -> Result<Period, Fault> {
    let mut seconds = |name| {
        let Some(text) = take(edits, name) else { return Ok(None) };
        let seconds = parse_duration(&text).and_then(|seconds| u32::try_from(seconds).ok());
        seconds.map(|seconds| Some(Time::from(seconds))).ok_or_else(|| Fault::bad_value(name, &text, "seconds"))
    };
    let new_start = seconds("reserve_start")?.unwrap_or(start);
    let length = seconds("reserve_duration")?.unwrap_or(end.saturating_sub(start));
    Ok((new_start, seconds("reserve_end")?.unwrap_or(new_start.saturating_add(length))))
}

impl HookedRequest {
    /// The hooks' edits but for those of times, and the period as they have left it.
    async fn run_on_period(&self, event: Json, period: Period) -> OrRefusal<(Vec<Edit>, Period)> {
        Ok(self.run(event).await?.and_then(|(mut edits, _)| {
            let period = take_period(&mut edits, period)?;
            Ok((edits, period))
        }))
    }

    /// A change to the first occurrence's times moves every other with it.
    pub(super) async fn reservation(&self, caller: &mut Caller, request: &mut ReservationRequest) -> OrRefusal<()> {
        if let Some(job) = request.for_job.clone() {
            return self.reservation_for_job(caller, job, &request.edits).await;
        }
        let first = request.times.first().copied().unwrap_or_default();
        let seen = describe(&request.edits, first, caller.identity.to_string());
        Ok(self.run_on_period(json!({ "resv": seen }), first).await?.map(|(edits, (start, end))| {
            for times in &mut request.times {
                let moved = times.0.saturating_add(start.saturating_sub(first.0));
                *times = (moved, moved.saturating_add(end.saturating_sub(start)));
            }
            caller.hook_edits = edits;
        }))
    }

    /// The hooks see the job's resources and walltime, from now. They can refuse those, but not change them.
    async fn reservation_for_job(&self, caller: &mut Caller, name: JobRef, own: &[Edit]) -> OrRefusal<()> {
        let job = match self.owned_job(name).await? {
            Ok(job) => job,
            Err(fault) => return Ok(Err(fault)),
        };
        let now = pawl_host::now();
        let period = (now, now.saturating_add_unsigned(job.walltime().unwrap_or(Reservation::OPEN_ENDED_SECONDS)));
        let mut seen = describe(own, period, job.owner.to_string());
        seen["Resource_List"] =
            pawl_dialect::hook::job(&job, None, &self.cluster.server.name, now)["Resource_List"].take();
        caller.seen_by_hooks = vec![job];
        Ok(self.run_on_period(json!({ "resv": seen }), period).await?.and_then(|(edits, after)| {
            if after != period || edits.iter().any(|edit| edit.resource.is_some()) {
                let hint =
                    "a hook has changed the times or the resources, which a job's reservation takes from the job";
                return Err(Fault::new(Cause::Rejected, hint));
            }
            caller.hook_edits = edits;
            Ok(())
        }))
    }

    pub(super) async fn reservation_change(
        &self,
        caller: &mut Caller,
        change: &mut ReservationChange,
    ) -> OrRefusal<()> {
        let old = match self.cluster.owned_reservation(caller, &change.name) {
            Ok(old) => old,
            Err(fault) => return Ok(Err(fault)),
        };
        let server = &self.cluster.server.name;
        let period = change.period(old.next());
        let before = pawl_dialect::hook::reservation(&self.cluster.reservation_view(&old), server, pawl_host::now());
        let mut after = describe(&change.edits, period, old.owner.to_string());
        if change.edits.iter().all(|edit| edit.resource.is_none()) {
            after["Resource_List"] = before["Resource_List"].clone();
            after["Resource_List"]["walltime"] = show_duration(period.1.saturating_sub(period.0).max(0) as u64).into();
        }
        let event = json!({ "id": old.full_id(server), "resv": after, "resv_o": before });
        Ok(self.run_on_period(event, period).await?.map(|(edits, period)| {
            change.period_from_hooks = Some(period);
            caller.hook_edits = edits;
        }))
    }
}
