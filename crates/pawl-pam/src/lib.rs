//! `pam_pawl.so`: admits a user only to a node that runs a job of theirs, and makes the login part of that job.
//!
//! Its options are `home=DIR` and `node=NAME`. It reads no variable, since `su` would pass on its caller's.
#![allow(unsafe_code)]

use libloading::Library;
use pawl_host::account::Account;
use pawl_host::home::{Home, SYSTEM_HOME};
use pawl_wire::agent::JobCall;
use std::ffi::{CStr, CString, c_char, c_int, c_void};

// As in security/_pam_types.h.
const SUCCESS: c_int = 0;
const SYSTEM_ERROR: c_int = 4;
const DENIED: c_int = 6;
const ERROR_MESSAGE: c_int = 3;
const SILENT: c_int = 0x8000;

type GetUser = unsafe extern "C" fn(*mut c_void, *mut *const c_char, *const c_char) -> c_int;
type Prompt = unsafe extern "C" fn(*mut c_void, c_int, *mut *mut c_char, *const c_char, ...) -> c_int;

/// Root needs no job, and no agent.
fn admit(user: &str, options: &[String]) -> Result<(), String> {
    let account = Account::by_name(user).map_err(|error| error.to_string())?;
    if account.uid.is_root() {
        return Ok(());
    }
    if let Some(unknown) = options.iter().find(|option| !option.starts_with("home=") && !option.starts_with("node=")) {
        return Err(format!("pam_pawl has no option {unknown}"));
    }
    let option = |name: &str| options.iter().find_map(|option| option.strip_prefix(name));
    let home = Home(option("home=").unwrap_or(SYSTEM_HOME).into());
    let socket = option("node=").map_or_else(|| home.agent_link(), |node| home.node(node).socket());
    pawl_wire::call_agent(&home, &socket, JobCall::Login(account.name.into())).map(drop).map_err(|why| why.to_string())
}

/// # Safety
/// The arguments must be those that PAM gives a module.
unsafe fn judge(handle: *mut c_void, flags: c_int, count: c_int, words: *const *const c_char) -> Option<c_int> {
    // SAFETY: the caller has this library loaded already, so no initialiser runs.
    let pam = unsafe { Library::new("libpam.so.0") }.ok()?;
    // SAFETY: these are the types in security/pam_modules.h and security/pam_ext.h.
    let (get_user, prompt) =
        unsafe { (pam.get::<GetUser>("pam_get_user").ok()?, pam.get::<Prompt>("pam_prompt").ok()?) };
    let mut user = std::ptr::null();
    // SAFETY: the handle is PAM's, and a null prompt means the default one.
    if unsafe { get_user(handle, &mut user, std::ptr::null()) } != SUCCESS || user.is_null() {
        return None;
    }
    // SAFETY: PAM's strings end in NUL, and outlive this call.
    let text = |word: *const c_char| unsafe { CStr::from_ptr(word) }.to_string_lossy().into_owned();
    // SAFETY: `words` has `count` entries.
    let options: Vec<String> = (0..count.max(0) as usize).map(|index| text(unsafe { *words.add(index) })).collect();
    let Err(why) = admit(&text(user), &options) else { return Some(SUCCESS) };
    if flags & SILENT == 0
        && let Ok(message) = CString::new(format!("Access denied: {why}"))
    {
        // SAFETY: the format takes one string, and no answer is asked for.
        unsafe { prompt(handle, ERROR_MESSAGE, std::ptr::null_mut(), c"%s".as_ptr(), message.as_ptr()) };
    }
    Some(DENIED)
}

/// # Safety
/// For PAM alone to call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pam_sm_acct_mgmt(
    handle: *mut c_void,
    flags: c_int,
    count: c_int,
    words: *const *const c_char,
) -> c_int {
    // SAFETY: these are PAM's arguments.
    std::panic::catch_unwind(|| unsafe { judge(handle, flags, count, words) }).ok().flatten().unwrap_or(SYSTEM_ERROR)
}

/// `pam_systemd` moves a session to a cgroup of its own; this, listed after it, moves it back.
///
/// # Safety
/// For PAM alone to call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pam_sm_open_session(
    handle: *mut c_void,
    flags: c_int,
    count: c_int,
    words: *const *const c_char,
) -> c_int {
    // SAFETY: these are PAM's arguments.
    unsafe { pam_sm_acct_mgmt(handle, flags, count, words) }
}

#[unsafe(no_mangle)]
pub extern "C" fn pam_sm_close_session(_: *mut c_void, _: c_int, _: c_int, _: *const *const c_char) -> c_int {
    SUCCESS
}
