//! `libpbs.so.0`: what only OpenPBS has. Its error number and server are kept for each thread.

#![expect(unsafe_code, reason = "it is a C interface")]

#[path = "../../exports/batch.rs"]
mod batch;
mod failures;
#[path = "../../exports/pointers.rs"]
mod pointers;
#[path = "../../exports/tasks.rs"]
mod tasks;

use batch::{BatchStatus, Link, attributes, code, exports, names, on, refuse, statuses};
use pawl_model::Dialect;
use pawl_model::attribute::Object;
use pointers::{Text, copied, guarded, text};
use std::cell::Cell;
use std::ffi::{c_char, c_int, c_ulong, c_void};
use std::ptr::null_mut;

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

    fn pbs_loadconf(_again: c_int) -> c_int {
        guarded(pawl_capi::batch::is_configured).map_or(0, c_int::from)
    }

    fn pbs_connect_extend(server: Text, _extension: Text) -> c_int {
        batch::pbs_connect(server)
    }

    fn pbs_asyalterjob(handle: c_int, id: Text, list: *const Link, extension: Text) -> c_int {
        batch::pbs_alterjob(handle, id, list, extension)
    }

    fn pbs_asyrunjob_ack(handle: c_int, id: Text, nodes: Text, extension: Text) -> c_int {
        batch::pbs_runjob(handle, id, nodes, extension)
    }

    fn pbs_preempt_jobs(handle: c_int, _ids: *const Text) -> *mut c_void {
        refuse(handle, "only the server's own scheduler preempts jobs");
        null_mut()
    }

    fn pbs_stathook(handle: c_int, id: Text, wanted: *const Link, extension: Text) -> *mut BatchStatus {
        statuses(on(handle, |server| server.hooks(&text(id), &names(wanted), &text(extension))))
    }

    fn pbs_submit_resv(handle: c_int, list: *const Link, extension: Text) -> *mut c_char {
        let answer = on(handle, |server| {
            server.with_attributes(&attributes(list), |server, all| server.reserve(all, &text(extension)))
        });
        answer.map_or(null_mut(), |answer| copied(&answer))
    }

    fn pbs_modify_resv(handle: c_int, id: Text, list: *const Link, extension: Text) -> *mut c_char {
        let answer = on(handle, |server| {
            server.with_attributes(&attributes(list), |server, all| server.alter_reservation(&text(id), all, &text(extension)))
        });
        answer.map_or(null_mut(), |answer| copied(&answer))
    }

    fn pbs_confirmresv(handle: c_int, _id: Text, _nodes: Text, _start: c_ulong, _extension: Text) -> c_int {
        refuse(handle, "the server confirms or denies a reservation when it is made")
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
