//! On which nodes a job or a reservation fits, and with which CPUs and GPUs.

mod backfill_reservations;
mod effort;
mod filling;
mod first_fit;
mod request;
mod room;
mod sifting;
mod slots;
mod spanning;

pub(crate) use backfill_reservations::{BackfillReservation, BackfillReservations, ReservedResource, SOME_DAY};
pub use effort::Effort;
pub(crate) use first_fit::{Search, overall_shortage, place, place_on};
pub(crate) use request::{JobRequest, shortage_to_resume};
pub use request::{
    Start, could_reserve, force, has_room_to_reserve, reserve, reserve_again, reserve_beside, reserve_rest_of_hosts,
    resume, resume_in_place,
};
pub(crate) use room::NodeQuery;
pub use room::{Among, suits};
