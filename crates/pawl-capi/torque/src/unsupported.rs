//! The calls that have no meaning in Pawl. Each sets `pbs_errno` to `PBSE_NOSUP`, and returns its form of failure.
//!
//! Those of TORQUE's `rm.h` and `log.h`, and the variables, are here because the binding `pbs_python` names them all,
//! and Python loads no module that lacks a symbol.

use crate::batch::{exports, refuse, reported};
use crate::pointers::{Text, copied, put};
use nix::libc::{PTHREAD_MUTEX_INITIALIZER, pthread_mutex_t};
use pawl_capi::batch::unsupported;
use std::ffi::{c_char, c_int, c_long, c_uint, c_void};
use std::ptr::{null, null_mut};

const RESERVING: &str = "reserve nodes with setres or pbs_rsub";

/// For a call that has no connection. Returns the error's number.
fn fail() -> c_int {
    reported(|| unsupported::<()>("")).err().map_or(0, |(number, _)| number)
}

exports! {
    fn pbs_rescreserve(handle: c_int, _requests: *const Text, _count: c_int, _reservation: *mut c_int) -> c_int {
        refuse(handle, RESERVING)
    }

    fn pbs_rescrelease(handle: c_int, _reservation: c_int) -> c_int {
        refuse(handle, RESERVING)
    }

    fn pbs_gpumode(handle: c_int, _node: Text, _gpu: Text, _mode: c_int) -> c_int {
        refuse(handle, "Pawl does not change a GPU's mode")
    }

    fn pbs_stagein(handle: c_int, _id: Text, _nodes: Text, _extension: Text) -> c_int {
        refuse(handle, "a job's files are staged in when it starts")
    }

    fn pbs_submit_hash_ext(
        handle: c_int,
        _attributes: *mut c_void,
        _resources: *mut c_void,
        _script: Text,
        _destination: Text,
        _extension: Text,
        id: *mut *mut c_char,
        message: *mut *mut c_char
    ) -> c_int {
        let why = "its containers are private to TORQUE's qsub; use pbs_submit";
        put(id, null_mut());
        if !message.is_null() {
            put(message, copied(why));
        }
        refuse(handle, why)
    }
}

/// Each is a symbol, a name, the types of the arguments, and what it returns once it has set `pbs_errno`.
macro_rules! failing {
    ($($symbol:literal $name:ident($($kind:ty),*) -> $result:ty = $value:expr;)*) => {
        $(#[unsafe(export_name = $symbol)]
        extern "C" fn $name($(_: $kind),*) -> $result {
            fail();
            $value
        })*
    };
}

failing! {
    "trq_get_if_name" interface_name() -> Text = null();
    "trq_set_preferred_network_interface" prefer_interface(Text, *mut c_void) -> c_int = fail();

    "openrm" open_monitor(Text, c_uint) -> c_int = -1;
    "closerm" close_monitor(c_int) -> c_int = -1;
    "closerm_err" close_monitor_with_error(*mut c_int, c_int) -> c_int = -1;
    "downrm" stop_monitor(*mut c_int, c_int) -> c_int = -1;
    "configrm" configure_monitor(c_int, *mut c_int, Text) -> c_int = -1;
    "begin_rm_req" begin_request(c_int, *mut c_int, c_int) -> c_int = -1;
    "addreq" add_request(c_int, Text) -> c_int = -1;
    "addreq_err" add_request_with_error(c_int, *mut c_int, Text) -> c_int = -1;
    "allreq" add_request_to_all(Text) -> c_int = -1;
    "getreq" get_answer(c_int) -> Text = null();
    "getreq_err" get_answer_with_error(*mut c_int, c_int) -> Text = null();
    "flushreq" flush_requests() -> c_int = -1;
    "activereq" active_request() -> c_int = -1;
    // This and the four calls that write to a log return nothing in C, whose callers ignore the number.
    "fullresp" full_answers(c_int) -> c_int = -1;

    // TORQUE compiles these as C++, so their symbols hold their types.
    "_Z10log_recordiiPKcS0_" log_record(c_int, c_int, Text, Text) -> c_int = -1;
    "_Z9log_eventiiPKcS0_" log_event(c_int, c_int, Text, Text) -> c_int = -1;
    "_Z7log_erriPKcS0_" log_error(c_int, Text, Text) -> c_int = -1;
    "_Z7log_extiPKcS0_i" log_with_severity(c_int, Text, Text, c_int) -> c_int = -1;
    "_Z8log_initPKcS0_" log_init(Text, Text) -> c_int = -1;
    "_Z13log_availablei" log_available(c_int) -> bool = false;
    "_Z12chk_file_secPKciiiiPc" check_file(Text, c_int, c_int, c_int, c_int, *mut c_char) -> c_int = fail();
}

// Callers may write these, and the library never reads them.
#[unsafe(export_name = "log_buffer")]
static mut LOG_BUFFER: [u8; 16_384] = [0; 16_384];
#[unsafe(export_name = "log_event_mask")]
static mut LOG_EVENT_MASK: *mut c_long = null_mut();
#[unsafe(export_name = "log_mutex")]
static mut LOG_MUTEX: pthread_mutex_t = PTHREAD_MUTEX_INITIALIZER;
#[unsafe(export_name = "job_log_mutex")]
static mut JOB_LOG_MUTEX: pthread_mutex_t = PTHREAD_MUTEX_INITIALIZER;
#[unsafe(export_name = "chk_file_sec_stderr")]
static mut CHECKS_TO_STDERR: c_int = 0;
