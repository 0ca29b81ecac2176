//! `libtorque.so.2`: what only TORQUE has. Its error number and server are global variables.

#![expect(unsafe_code, reason = "it is a C interface")]

#[path = "../../exports/batch.rs"]
mod batch;
mod nodes;
#[path = "../../exports/pointers.rs"]
mod pointers;
#[path = "../../exports/tasks.rs"]
mod tasks;
mod unsupported;

use batch::{BatchStatus, Link, attributes, code, exports, lasting, on, statuses};
use pawl_model::Dialect;
use pointers::{Text, guarded, text};
use std::ffi::{c_char, c_int};
use std::sync::atomic::{AtomicI32, AtomicPtr, Ordering::Relaxed};

const DIALECT: Dialect = Dialect::Torque;

#[unsafe(export_name = "pbs_errno")]
static ERROR: AtomicI32 = AtomicI32::new(0);
#[unsafe(export_name = "pbs_server")]
static SERVER: AtomicPtr<c_char> = AtomicPtr::new(std::ptr::null_mut());

fn set_error(number: c_int) {
    ERROR.store(number, Relaxed);
}

fn set_server(name: Text) {
    SERVER.store(name.cast_mut(), Relaxed);
}

exports! {
    fn pbs_selstat(handle: c_int, conditions: *const Link, extension: Text) -> *mut BatchStatus {
        statuses(on(handle, |server| server.jobs("", &attributes(conditions), &[], &text(extension))))
    }

    fn pbs_connect_ext(server: Text, _is_silent: bool) -> c_int {
        batch::pbs_connect(server)
    }

    fn pbs_alterjob_async(handle: c_int, id: Text, list: *const Link, extension: Text) -> c_int {
        batch::pbs_alterjob(handle, id, list, extension)
    }

    fn pbs_sigjobasync(handle: c_int, id: Text, signal: Text, extension: Text) -> c_int {
        batch::pbs_sigjob(handle, id, signal, extension)
    }

    fn pbs_checkpointjob(handle: c_int, id: Text, _extension: Text) -> c_int {
        code(on(handle, |server| server.checkpoint(&text(id))))
    }

    fn pbs_strerror(number: c_int) -> Text {
        let of_system = || nix::errno::Errno::from_raw(number).desc().into();
        lasting(pawl_capi::batch::meaning(DIALECT, number).unwrap_or_else(of_system))
    }

    fn pbs_get_server_list() -> Text {
        lasting(guarded(pawl_capi::batch::default_server).unwrap_or_default())
    }

    fn pbs_fbserver() -> Text {
        c"".as_ptr()
    }
}
