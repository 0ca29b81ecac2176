//! `pbs_rstat`'s layouts.

use crate::status::cluster::{reservation, reservation_state};
use crate::status::{Field, Shown};
use crate::{Audience, clock, printable};
use pawl_model::attribute::ReservationKey;
use pawl_model::message::ReservationView;

pub const HEADER: &str = "Resv ID    Queue    User     State             Start / Duration / End              \n\
                          ---------------------------------------------------------------------\n";

pub fn row(view: &ReservationView, audience: &Audience) -> String {
    let held = &view.reservation;
    let next = view.reservation.next();
    let [start, end] = [next.start, next.end].map(|time| clock::brief(time, audience.now));
    let user = held.settings.get(ReservationKey::AUTHORIZED_USERS).first().unwrap_or(&held.owner.user);
    let id = held.full_id(&audience.server);
    let state = reservation_state(view).abbreviation;
    let length = next.end - next.start;
    format!("{id:10} {:8} {user:8.8} {state:5} {start:>17} / {length} / {end:17}\n", held.name)
}

pub fn full(view: &ReservationView, audience: &Audience) -> String {
    let status = reservation(view, audience);
    let text = |field: &Field| match field.shown {
        // Unlike `qstat`, it pads the day with a zero.
        Shown::Date(time) => clock::format(time, "%a %b %d %H:%M:%S %Y"),
        _ => field.text(),
    };
    let lines = status.fields.iter().map(|field| format!("{} = {}\n", field.name(), printable(&text(field))));
    format!("Resv ID: {}\n{}\n", status.name, lines.collect::<String>())
}
