//! `libdrmaa.so.1`. Its callers promise that each pointer is null or as `drmaa.h` describes it.

#![expect(unsafe_code, reason = "it is a C interface")]

#[path = "../../exports/pointers.rs"]
mod pointers;

use nix::sys::signal::Signal;
use pawl_capi::drmaa::template::{SCALARS, Template, VECTORS};
use pawl_capi::drmaa::{self, ABORTED, Answer, Code, Error};
use pointers::{Text, guarded, put, text, words};
use std::ffi::{CString, c_char, c_int, c_long, c_uint};
use std::sync::LazyLock;

type Buffer = *mut c_char;

/// Names, values or ids, with how many have been read.
struct List(Vec<String>, usize);

fn list(items: impl IntoIterator<Item = impl Into<String>>) -> *mut List {
    Box::into_raw(Box::new(List(items.into_iter().map(Into::into).collect(), 0)))
}

/// What does not fit is cut off.
///
/// # Safety
/// The buffer is null, or has that size.
unsafe fn fill(buffer: Buffer, size: usize, text: &str) -> Answer<()> {
    let room = size.checked_sub(1).filter(|_| !buffer.is_null()).ok_or(Code::InvalidArgument)?;
    let bytes = [&text.as_bytes()[..text.floor_char_boundary(room)], &[0]].concat();
    // SAFETY: there are at most `size` bytes.
    unsafe { buffer.copy_from_nonoverlapping(bytes.as_ptr().cast(), bytes.len()) };
    Ok(())
}

fn texts(words: Vec<Vec<u8>>) -> Vec<String> {
    words.iter().map(|word| String::from_utf8_lossy(word).into_owned()).collect()
}

/// Functions that end with a buffer for the text of an error.
macro_rules! diagnosed {
    ($(fn $name:ident($($argument:ident: $kind:ty),*) $body:block)*) => {
        $(#[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $kind,)* diagnosis: Buffer, size: usize) -> c_int {
            // SAFETY: as the caller promises.
            unsafe {
                let work = || -> Answer<()> { $body };
                let Err(Error(code, why)) = guarded(work).unwrap_or(Err(Code::Internal.into())) else { return 0 };
                let _ = fill(diagnosis, size, &why);
                code as c_int
            }
        })*
    };
}

/// The three functions of one kind of list.
macro_rules! lists {
    ($($next:ident, $count:ident, $release:ident;)*) => {
        $(#[unsafe(no_mangle)]
        unsafe extern "C" fn $next(list: *mut List, buffer: Buffer, size: usize) -> c_int {
            // SAFETY: as the caller promises.
            unsafe {
                let Some(List(items, read)) = list.as_mut() else { return Code::InvalidArgument as c_int };
                let Some(item) = items.get(*read) else { return Code::NoMore as c_int };
                fill(buffer, size, item).map(|()| *read += 1).map_or_else(|Error(code, _)| code as c_int, |()| 0)
            }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $count(list: *mut List, count: *mut usize) -> c_int {
            // SAFETY: as the caller promises.
            unsafe { list.as_ref().map(|list| put(count, list.0.len())).map_or(Code::InvalidArgument as c_int, |()| 0) }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $release(list: *mut List) {
            if !list.is_null() {
                // SAFETY: it came from `list`.
                drop(unsafe { Box::from_raw(list) });
            }
        })*
    };
}

lists! {
    drmaa_get_next_attr_name, drmaa_get_num_attr_names, drmaa_release_attr_names;
    drmaa_get_next_attr_value, drmaa_get_num_attr_values, drmaa_release_attr_values;
    drmaa_get_next_job_id, drmaa_get_num_job_ids, drmaa_release_job_ids;
}

#[unsafe(no_mangle)]
extern "C" fn drmaa_strerror(number: c_int) -> Text {
    static TEXTS: LazyLock<[CString; 26]> =
        LazyLock::new(|| drmaa::ERRORS.map(|text| CString::new(text).unwrap_or_default()));
    TEXTS.get(number as usize).map_or(c"unknown error".as_ptr(), |text| text.as_ptr())
}

/// # Safety
/// It is null, or may be written.
unsafe fn give<T>(place: *mut T, value: impl FnOnce() -> T) -> Answer<()> {
    // SAFETY: as the caller promises.
    Ok((!place.is_null()).then(|| unsafe { put(place, value()) }).ok_or(Code::InvalidArgument)?)
}

diagnosed! {
    fn drmaa_init(contact: Text) {
        drmaa::open(&text(contact))
    }

    fn drmaa_exit() {
        drmaa::close()
    }

    fn drmaa_version(major: *mut c_uint, minor: *mut c_uint) {
        give(major, || 1).and(give(minor, || 0))
    }

    fn drmaa_get_contact(buffer: Buffer, room: usize) {
        fill(buffer, room, &drmaa::contact())
    }

    fn drmaa_get_DRM_system(buffer: Buffer, room: usize) {
        fill(buffer, room, "Pawl (PBS)")
    }

    fn drmaa_get_DRMAA_implementation(buffer: Buffer, room: usize) {
        fill(buffer, room, concat!("Pawl ", env!("CARGO_PKG_VERSION")))
    }

    fn drmaa_allocate_job_template(place: *mut *mut Template) {
        drmaa::require_session().and_then(|()| give(place, || Box::into_raw(Box::default())))
    }

    fn drmaa_delete_job_template(template: *mut Template) {
        Ok((!template.is_null()).then(|| drop(Box::from_raw(template))).ok_or(Code::InvalidArgument)?)
    }

    fn drmaa_set_attribute(template: *mut Template, name: Text, value: Text) {
        template.as_mut().ok_or(Code::InvalidArgument)?.set(SCALARS, &text(name), vec![text(value)])
    }

    fn drmaa_get_attribute(template: *const Template, name: Text, buffer: Buffer, room: usize) {
        fill(buffer, room, &template.as_ref().ok_or(Code::InvalidArgument)?.get(SCALARS, &text(name))?.concat())
    }

    fn drmaa_set_vector_attribute(template: *mut Template, name: Text, values: *const Text) {
        template.as_mut().ok_or(Code::InvalidArgument)?.set(VECTORS, &text(name), texts(words(values, usize::MAX)))
    }

    fn drmaa_get_vector_attribute(template: *const Template, name: Text, place: *mut *mut List) {
        let values = template.as_ref().ok_or(Code::InvalidArgument)?.get(VECTORS, &text(name))?;
        give(place, || list(values))
    }

    fn drmaa_get_attribute_names(place: *mut *mut List) {
        give(place, || list(SCALARS.iter().copied()))
    }

    fn drmaa_get_vector_attribute_names(place: *mut *mut List) {
        give(place, || list(VECTORS.iter().copied()))
    }

    fn drmaa_run_job(id: Buffer, room: usize, template: *const Template) {
        fill(id, room, "")?;
        fill(id, room, &drmaa::submit(template.as_ref().ok_or(Code::InvalidArgument)?, None)?.join(" "))
    }

    fn drmaa_run_bulk_jobs(place: *mut *mut List, template: *const Template, first: c_int, last: c_int, step: c_int) {
        give(place, std::ptr::null_mut)?;
        let ids = drmaa::submit(template.as_ref().ok_or(Code::InvalidArgument)?, Some([first, last, step]))?;
        give(place, || list(ids))
    }

    fn drmaa_control(id: Text, action: c_int) {
        drmaa::control(&text(id), action)
    }

    fn drmaa_job_ps(id: Text, place: *mut c_int) {
        drmaa::state(&text(id)).and_then(|state| give(place, || state))
    }

    fn drmaa_synchronize(ids: *const Text, timeout: c_long, disposes: c_int) {
        drmaa::synchronize(&texts(words(ids, usize::MAX)), timeout, disposes != 0)
    }

    fn drmaa_wait(id: Text, ended: Buffer, room: usize, place: *mut c_int, timeout: c_long, usage: *mut *mut List) {
        let (id, status, used) = drmaa::wait(&text(id), timeout)?;
        // Each of the three is optional.
        let _ = (fill(ended, room, &id), give(place, || status), give(usage, || list(used)));
        Ok(())
    }

    fn drmaa_wifexited(place: *mut c_int, status: c_int) {
        give(place, || (status < 256).into())
    }

    fn drmaa_wexitstatus(place: *mut c_int, status: c_int) {
        give(place, || if status < 256 { status } else { 0 })
    }

    fn drmaa_wifsignaled(place: *mut c_int, status: c_int) {
        give(place, || (256..ABORTED).contains(&status).into())
    }

    fn drmaa_wtermsig(buffer: Buffer, room: usize, status: c_int) {
        fill(buffer, room, Signal::try_from(status.saturating_sub(256)).map_or("", Signal::as_str))
    }

    fn drmaa_wcoredump(place: *mut c_int, _status: c_int) {
        give(place, || 0)
    }

    fn drmaa_wifaborted(place: *mut c_int, status: c_int) {
        give(place, || (status == ABORTED).into())
    }
}
