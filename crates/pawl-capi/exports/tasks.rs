//! The calls of `tm.h`, which are the same in both libraries.

use crate::batch::exports;
use crate::pointers::{Text, allocated, guarded, put, words};
use pawl_capi::lock;
use pawl_capi::tasks::{Error, Manager, OWN_TASK, TmRequest};
use std::ffi::{c_char, c_int, c_uint, c_void};
use std::ptr::null_mut;
use std::sync::Mutex;

#[repr(C)]
pub struct Roots {
    own: c_uint,
    parent: c_uint,
    nodes: c_int,
    tasks: c_int,
    pool: c_int,
    task_list: *mut c_uint,
}

/// Where an event's value goes, if anywhere.
struct Place(*mut c_int);

// SAFETY: it is written only in `tm_poll`, and the caller keeps it valid until then.
unsafe impl Send for Place {}

const NOWHERE: Place = Place(null_mut());

static MANAGER: Mutex<Option<Manager<Place>>> = Mutex::new(None);

fn code(work: impl FnOnce(&mut Option<Manager<Place>>) -> Result<(), Error>) -> c_int {
    guarded(|| work(&mut lock(&MANAGER))).unwrap_or(Err(Error::System)).map_or_else(|error| error as c_int, |()| 0)
}

fn with(work: impl FnOnce(&mut Manager<Place>) -> Result<(), Error>) -> c_int {
    code(|manager| work(manager.as_mut().ok_or(Error::BadInit)?))
}

exports! {
    fn tm_init(_unused: *mut c_void, roots: *mut Roots) -> c_int {
        code(|manager| {
            if manager.is_some() {
                return Err(Error::BadInit);
            }
            let nodes = manager.insert(Manager::open()?).lines.len() as c_int;
            put(roots, Roots { own: OWN_TASK, parent: 0, nodes, tasks: 0, pool: -1, task_list: null_mut() });
            Ok(())
        })
    }

    fn tm_finalize() -> c_int {
        code(|manager| manager.take().map(drop).ok_or(Error::BadInit))
    }

    fn tm_nodeinfo(list: *mut *mut c_int, count: *mut c_int) -> c_int {
        with(|manager| {
            let nodes = manager.lines.len() as c_int;
            put(list, allocated(&Vec::from_iter((0..nodes).chain([-1]))));
            put(count, nodes);
            Ok(())
        })
    }

    fn tm_spawn(count: c_int, arguments: *const Text, variables: *const Text, node: c_int, task: *mut c_uint, event: *mut c_int) -> c_int {
        with(|manager| {
            let (own, spawned) = manager.spawn(node, words(arguments, count.max(0) as usize), &words(variables, usize::MAX), NOWHERE)?;
            put(task, own);
            put(event, spawned);
            Ok(())
        })
    }

    fn tm_obit(task: c_uint, status: *mut c_int, event: *mut c_int) -> c_int {
        with(|manager| manager.ask(TmRequest::Obituary(task), Place(status)).map(|asked| put(event, asked)))
    }

    fn tm_kill(task: c_uint, signal: c_int, event: *mut c_int) -> c_int {
        with(|manager| manager.ask(TmRequest::Signal(task, signal), NOWHERE).map(|asked| put(event, asked)))
    }

    fn tm_poll(_any: c_int, event: *mut c_int, waits: c_int, error: *mut c_int) -> c_int {
        put(event, -1);
        with(|manager| {
            let (happened, Place(place), value) = manager.poll(waits != 0)?.unwrap_or((0, NOWHERE, Ok(0)));
            put(event, happened);
            put(error, value.map(|value| put(place, value)).map_or_else(|error| error as c_int, |()| 0));
            Ok(())
        })
    }

    fn tm_atnode(task: c_uint, node: *mut c_int) -> c_int {
        with(|manager| manager.place(task).map(|line| put(node, line as c_int)))
    }

    fn tm_taskinfo(node: c_int, list: *mut c_uint, room: c_int, count: *mut c_int, event: *mut c_int) -> c_int {
        with(|manager| {
            let tasks = manager.tasks_on(node);
            let room = if list.is_null() { 0 } else { room.max(0) as usize };
            for (position, task) in tasks.iter().take(room).enumerate() {
                put(list.add(position), *task);
            }
            put(count, tasks.len() as c_int);
            put(event, manager.announce(NOWHERE));
            Ok(())
        })
    }

    fn tm_rescinfo(node: c_int, buffer: *mut c_char, room: c_int, event: *mut c_int) -> c_int {
        with(|manager| {
            if buffer.is_null() || room < 1 {
                return Err(Error::BadEnvironment);
            }
            let text = manager.resources(crate::DIALECT, node)?;
            let length = text.len().min(room as usize - 1);
            buffer.copy_from_nonoverlapping(text.as_ptr().cast(), length);
            put(buffer.add(length), 0);
            put(event, manager.announce(NOWHERE));
            Ok(())
        })
    }

    fn tm_notify(_signal: c_int) -> c_int {
        Error::NotImplemented as c_int
    }
}
