//! The batch calls that both libraries have. Each library supplies `DIALECT`, `set_error` and `set_server`.

use crate::pointers::{Text, allocated, bytes, copied, guarded, text};
use crate::{DIALECT, set_error, set_server};
use nix::libc::free;
use pawl_capi::batch::{Answer, Attribute, Connection, Listed, describe, unsupported};
use pawl_capi::lock;
use pawl_model::attribute::Object;
use pawl_model::fault::{Cause, Fault};
use pawl_model::message::Action;
use std::collections::BTreeMap;
use std::ffi::{CString, OsString, c_char, c_int};
use std::os::unix::ffi::OsStringExt;
use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex};

/// `attrl` and `attropl`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Link {
    pub next: *mut Link,
    pub name: *mut c_char,
    pub resource: *mut c_char,
    pub value: *mut c_char,
    pub operator: c_int,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct BatchStatus {
    next: *mut BatchStatus,
    name: *mut c_char,
    attributes: *mut Link,
    text: *mut c_char,
}

pub struct Slot {
    pub connection: Connection,
    last_error: Option<CString>,
}

static SLOTS: Mutex<BTreeMap<c_int, Arc<Mutex<Slot>>>> = Mutex::new(BTreeMap::new());

pub fn slot(handle: c_int) -> Option<Arc<Mutex<Slot>>> {
    lock(&SLOTS).get(&handle).cloned()
}

/// Sets `pbs_errno`, to zero too.
pub fn reported<T>(work: impl FnOnce() -> Answer<T>) -> Result<T, (c_int, String)> {
    let result = guarded(work).unwrap_or_else(|| Err(Fault::new(Cause::System, "the library has a fault").into()));
    let result = result.map_err(|error| describe(DIALECT, &error));
    set_error(result.as_ref().err().map_or(0, |(number, _)| *number));
    result
}

pub fn on<T>(handle: c_int, work: impl FnOnce(&mut Connection) -> Answer<T>) -> Result<T, c_int> {
    let Some(slot) = slot(handle) else {
        return reported(|| Err(Fault::new(Cause::Invalid, "no such connection").into())).map_err(|(number, _)| number);
    };
    let mut slot = lock(&slot);
    let result = reported(|| work(&mut slot.connection));
    slot.last_error = result.as_ref().err().and_then(|(_, text)| CString::new(text.as_str()).ok());
    result.map_err(|(number, _)| number)
}

/// For a call that has no meaning in Pawl. Returns the error's number.
pub fn refuse(handle: c_int, why: &str) -> c_int {
    code(on(handle, |_| unsupported(why)))
}

/// # Safety
/// It is null, or a list as the headers describe it.
pub unsafe fn attributes(mut list: *const Link) -> Vec<Attribute> {
    let mut all = Vec::new();
    // SAFETY: as the caller promises.
    unsafe {
        while let Some(link) = list.as_ref() {
            let resource = Some(text(link.resource)).filter(|name| !name.is_empty());
            all.push(Attribute { name: text(link.name), resource, value: text(link.value), operator: link.operator });
            list = link.next;
        }
    }
    all
}

/// The same for a list that only names what is wanted, whose values callers leave unset.
///
/// # Safety
/// As for `attributes`.
pub unsafe fn names(list: *const Link) -> Vec<Attribute> {
    // SAFETY: as the caller promises.
    unsafe {
        let links = std::iter::successors(list.as_ref(), |link| link.next.as_ref());
        let resource = |link: &Link| Some(text(link.resource)).filter(|name| !name.is_empty());
        links
            .map(|link| Attribute {
                name: text(link.name),
                resource: resource(link),
                value: String::new(),
                operator: 0,
            })
            .collect()
    }
}

pub fn statuses(found: Result<Vec<Listed>, c_int>) -> *mut BatchStatus {
    let link = |next, Attribute { name, resource, value, .. }: &Attribute| {
        let resource = resource.as_deref().map_or(null_mut(), copied);
        allocated(&[Link { next, name: copied(name), resource, value: copied(value), operator: 0 }])
    };
    found.unwrap_or_default().iter().rfold(null_mut(), |next, Listed { name, attributes }| {
        allocated(&[BatchStatus {
            next,
            name: copied(name),
            attributes: attributes.iter().rfold(null_mut(), link),
            text: null_mut(),
        }])
    })
}

pub fn code(result: Result<(), c_int>) -> c_int {
    result.err().unwrap_or(0)
}

/// Text that lives as long as the process, and is allocated once.
pub fn lasting(text: String) -> Text {
    static KNOWN: Mutex<BTreeMap<String, CString>> = Mutex::new(BTreeMap::new());
    lock(&KNOWN).entry(text).or_insert_with_key(|text| CString::new(text.as_str()).unwrap_or_default()).as_ptr()
}

/// Functions whose callers promise that each pointer is null or as the headers describe it.
macro_rules! exports {
    ($(fn $name:ident($($argument:ident: $kind:ty),*) -> $result:ty $body:block)*) => {
        $(#[unsafe(no_mangle)]
        #[allow(unused_unsafe, reason = "some take no pointer")]
        pub(crate) unsafe extern "C" fn $name($($argument: $kind),*) -> $result {
            // SAFETY: as the caller promises.
            unsafe { $body }
        })*
    };
}
pub(crate) use exports;

exports! {
    fn pbs_connect(server: Text) -> c_int {
        let connection = match reported(|| Connection::open(DIALECT, &text(server))) {
            Ok(connection) => connection,
            Err((number, _)) => return DIALECT.pick(-1, -number),
        };
        set_server(lasting(connection.server_name().into()));
        let mut slots = lock(&SLOTS);
        let handle = (1..).find(|handle| !slots.contains_key(handle)).unwrap_or(-1);
        slots.insert(handle, Arc::new(Mutex::new(Slot { connection, last_error: None })));
        handle
    }

    fn pbs_disconnect(handle: c_int) -> c_int {
        lock(&SLOTS).remove(&handle).map_or(-1, |_| 0)
    }

    fn pbs_default() -> Text {
        guarded(pawl_capi::batch::default_server).map_or(null(), lasting)
    }

    fn pbs_query_max_connections() -> c_int {
        1000
    }

    fn pbs_geterrmsg(handle: c_int) -> Text {
        // TORQUE's callers free it, and OpenPBS's do not.
        let own = |text: &CString| if DIALECT.pick(true, false) { text.as_ptr() } else { copied(&text.to_string_lossy()) };
        slot(handle).and_then(|slot| lock(&slot).last_error.as_ref().map(own)).unwrap_or(null())
    }

    fn pbse_to_txt(number: c_int) -> Text {
        pawl_capi::batch::meaning(DIALECT, number).map_or(null(), lasting)
    }

    fn pbs_submit(handle: c_int, list: *const Link, script: Text, destination: Text, _extension: Text) -> *mut c_char {
        let script = Some(OsString::from_vec(bytes(script))).filter(|path| !path.is_empty());
        let submit = |server: &mut Connection, all: &[Attribute]| server.submit(all, script.as_ref().map(AsRef::as_ref), &text(destination));
        let id = on(handle, |server| server.with_attributes(&attributes(list), submit));
        id.map_or(null_mut(), |id| copied(&id))
    }

    fn pbs_statjob(handle: c_int, id: Text, wanted: *const Link, extension: Text) -> *mut BatchStatus {
        statuses(on(handle, |server| server.jobs(&text(id), &[], &names(wanted), &text(extension))))
    }

    fn pbs_statque(handle: c_int, id: Text, wanted: *const Link, _extension: Text) -> *mut BatchStatus {
        statuses(on(handle, |server| server.objects(Object::Queue, &text(id), &names(wanted))))
    }

    fn pbs_statnode(handle: c_int, id: Text, wanted: *const Link, _extension: Text) -> *mut BatchStatus {
        statuses(on(handle, |server| server.objects(Object::Node, &text(id), &names(wanted))))
    }

    fn pbs_statserver(handle: c_int, wanted: *const Link, _extension: Text) -> *mut BatchStatus {
        statuses(on(handle, |server| server.objects(Object::Server, "", &names(wanted))))
    }

    fn pbs_selectjob(handle: c_int, conditions: *const Link, extension: Text) -> *mut Text {
        let jobs = on(handle, |server| server.job_ids(&attributes(conditions), &text(extension))).unwrap_or_default();
        if jobs.is_empty() {
            return null_mut();
        }
        // One block holds the pointers and then the ids, since callers free only that.
        let mut block = vec![0u8; (jobs.len() + 1) * size_of::<Text>()];
        let place = |id: &String| {
            let offset = block.len();
            block.extend(id.bytes().chain([0]));
            offset
        };
        let offsets = Vec::from_iter(jobs.iter().map(place));
        let start = allocated(&block);
        for (position, offset) in offsets.into_iter().enumerate() {
            start.cast::<Text>().add(position).write(start.add(offset).cast());
        }
        start.cast()
    }

    fn pbs_statfree(list: *mut BatchStatus) -> () {
        let mut place = list;
        while let Some(status) = place.as_ref().copied() {
            let mut inner = status.attributes;
            while let Some(link) = inner.as_ref().copied() {
                for block in [link.name, link.resource, link.value, inner.cast()] {
                    free(block.cast());
                }
                inner = link.next;
            }
            for block in [status.name, status.text, place.cast()] {
                free(block.cast());
            }
            place = status.next;
        }
    }

    fn pbs_deljob(handle: c_int, id: Text, extension: Text) -> c_int {
        code(on(handle, |server| server.delete(&text(id), &text(extension))))
    }

    fn pbs_holdjob(handle: c_int, id: Text, holds: Text, _extension: Text) -> c_int {
        code(on(handle, |server| server.change_holds(&text(id), &text(holds), Action::Hold)))
    }

    fn pbs_rlsjob(handle: c_int, id: Text, holds: Text, _extension: Text) -> c_int {
        code(on(handle, |server| server.change_holds(&text(id), &text(holds), Action::Release)))
    }

    fn pbs_alterjob(handle: c_int, id: Text, list: *const Link, _extension: Text) -> c_int {
        code(on(handle, |server| server.with_attributes(&attributes(list), |server, all| server.alter(&text(id), all))))
    }

    fn pbs_sigjob(handle: c_int, id: Text, signal: Text, _extension: Text) -> c_int {
        code(on(handle, |server| server.signal(&text(id), &text(signal))))
    }

    fn pbs_movejob(handle: c_int, id: Text, destination: Text, _extension: Text) -> c_int {
        code(on(handle, |server| server.relocate(&text(id), &text(destination))))
    }

    fn pbs_msgjob(handle: c_int, id: Text, streams: c_int, message: Text, _extension: Text) -> c_int {
        code(on(handle, |server| server.message(&text(id), streams, &text(message))))
    }

    fn pbs_orderjob(handle: c_int, one: Text, other: Text, _extension: Text) -> c_int {
        code(on(handle, |server| server.swap(&text(one), &text(other))))
    }

    fn pbs_relnodesjob(handle: c_int, id: Text, nodes: Text, kept: Text) -> c_int {
        code(on(handle, |server| server.release_nodes(&text(id), &text(nodes), &text(kept))))
    }

    fn pbs_rerunjob(handle: c_int, id: Text, extension: Text) -> c_int {
        code(on(handle, |server| server.rerun(&text(id), &text(extension))))
    }

    fn pbs_runjob(handle: c_int, id: Text, nodes: Text, _extension: Text) -> c_int {
        code(on(handle, |server| server.run(&text(id), &text(nodes))))
    }

    fn pbs_asyrunjob(handle: c_int, id: Text, nodes: Text, extension: Text) -> c_int {
        pbs_runjob(handle, id, nodes, extension)
    }

    fn pbs_locjob(handle: c_int, id: Text, _extension: Text) -> *mut c_char {
        on(handle, |server| server.locate(&text(id))).map_or(null_mut(), |name| copied(&name))
    }

    fn pbs_manager(handle: c_int, command: c_int, object: c_int, name: Text, list: *const Link, _extension: Text) -> c_int {
        let manage = |server: &mut Connection, all: &[Attribute]| server.manage(command, object, &text(name), all);
        code(on(handle, |server| server.with_attributes(&attributes(list), manage)))
    }

    fn pbs_terminate(handle: c_int, manner: c_int, _extension: Text) -> c_int {
        code(on(handle, |server| server.terminate(manner)))
    }
}
