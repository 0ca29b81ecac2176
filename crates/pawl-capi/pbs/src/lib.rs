//! `libpbs.so.0`: what only OpenPBS has. Its error number and server are kept for each thread.

#![expect(unsafe_code, reason = "it is a C interface")]

#[path = "../../exports/batch.rs"]
mod batch;
#[path = "../../exports/pointers.rs"]
mod pointers;
#[path = "../../exports/tasks.rs"]
mod tasks;

use batch::{BatchStatus, Link, attributes, code, exports, names, on, statuses};
use pawl_model::Dialect;
use pawl_model::attribute::Object;
use pointers::{Text, text};
use std::cell::Cell;
use std::ffi::c_int;

const DIALECT: Dialect = Dialect::OpenPbs;

thread_local! {
    static ERROR: Cell<c_int> = const { Cell::new(0) };
    static SERVER: Cell<Text> = const { Cell::new(c"".as_ptr()) };
}

fn set_error(number: c_int) {
    ERROR.set(number);
}

fn set_server(name: Text) {
    SERVER.set(name);
}

exports! {
    fn __pbs_errno_location() -> *mut c_int {
        ERROR.with(Cell::as_ptr)
    }

    fn __pbs_server_location() -> Text {
        SERVER.get()
    }

    fn pbs_selstat(handle: c_int, conditions: *const Link, wanted: *const Link, extension: Text) -> *mut BatchStatus {
        statuses(on(handle, |server| server.jobs("", &attributes(conditions), &names(wanted), &text(extension))))
    }

    fn pbs_statvnode(handle: c_int, id: Text, wanted: *const Link, _extension: Text) -> *mut BatchStatus {
        statuses(on(handle, |server| server.objects(Object::Node, &text(id), &names(wanted))))
    }

    fn pbs_stathost(handle: c_int, id: Text, wanted: *const Link, extension: Text) -> *mut BatchStatus {
        pbs_statvnode(handle, id, wanted, extension)
    }

    fn pbs_statresv(handle: c_int, id: Text, wanted: *const Link, _extension: Text) -> *mut BatchStatus {
        statuses(on(handle, |server| server.objects(Object::Reservation, &text(id), &names(wanted))))
    }

    fn pbs_statrsc(handle: c_int, id: Text, wanted: *const Link, _extension: Text) -> *mut BatchStatus {
        statuses(on(handle, |server| server.objects(Object::Resource, &text(id), &names(wanted))))
    }

    fn pbs_statsched(handle: c_int, wanted: *const Link, _extension: Text) -> *mut BatchStatus {
        statuses(on(handle, |server| server.objects(Object::Scheduler, "", &names(wanted))))
    }

    fn pbs_delresv(handle: c_int, id: Text, _extension: Text) -> c_int {
        code(on(handle, |server| server.delete_reservation(&text(id))))
    }
}
