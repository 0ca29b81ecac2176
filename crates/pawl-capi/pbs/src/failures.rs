//! The calls that return a list of what has failed.

use crate::batch::{Link, exports, on, slot};
use crate::pointers::{Text, allocated, copied, text, words};
use nix::libc::free;
use pawl_capi::batch::RefusedAttribute;
use pawl_capi::lock;
use std::cell::RefCell;
use std::ffi::{c_char, c_int};
use std::ptr::null_mut;

/// `batch_deljob_status`
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Undeleted {
    next: *mut Undeleted,
    name: *mut c_char,
    number: c_int,
}

/// `ecl_attrerr`
#[repr(C)]
#[derive(Clone, Copy)]
struct AttributeError {
    attribute: *mut Link,
    number: c_int,
    text: *mut c_char,
}

/// `ecl_attribute_errors`
#[repr(C)]
#[derive(Clone, Copy)]
pub struct AttributeErrors {
    count: c_int,
    errors: *mut AttributeError,
}

/// Owns a list of one error, and all that it points to.
struct Lent {
    list: *mut AttributeErrors,
    /// Callers may change the structures, so what must be freed is not read back from them.
    blocks: [*mut c_char; 7],
}

impl Lent {
    fn new(RefusedAttribute { attribute, number, text }: RefusedAttribute) -> Self {
        let name = copied(&attribute.name);
        let resource = attribute.resource.as_deref().map_or(null_mut(), copied);
        let value = copied(&attribute.value);
        let text = copied(&text);
        let link = allocated(&[Link { next: null_mut(), name, resource, value, operator: attribute.operator }]);
        let errors = allocated(&[AttributeError { attribute: link, number, text }]);
        let list = allocated(&[AttributeErrors { count: 1, errors }]);
        Self { list, blocks: [name, resource, value, text, link.cast(), errors.cast(), list.cast()] }
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        for block in self.blocks {
            // SAFETY: each is null or came from `malloc`, and the header says that callers do not free it.
            unsafe { free(block.cast()) }
        }
    }
}

thread_local! {
    static LENT: RefCell<Option<Lent>> = const { RefCell::new(None) };
}

exports! {
    fn pbs_deljoblist(handle: c_int, ids: *const Text, count: c_int, extension: Text) -> *mut Undeleted {
        let ids = Vec::from_iter(words(ids, count.max(0) as usize).iter().map(|id| String::from_utf8_lossy(id).into_owned()));
        let failures = on(handle, |server| server.delete_all(&ids, &text(extension))).unwrap_or_default();
        failures.iter().rfold(null_mut(), |next, (id, number)| allocated(&[Undeleted { next, name: copied(id), number: *number }]))
    }

    fn pbs_delstatfree(list: *mut Undeleted) -> () {
        let mut place = list;
        while let Some(one) = place.as_ref().copied() {
            free(one.name.cast());
            free(place.cast());
            place = one.next;
        }
    }

    fn pbs_get_attributes_in_error(handle: c_int) -> *mut AttributeErrors {
        let lent = slot(handle).and_then(|slot| lock(&slot).connection.refused.clone()).map(Lent::new);
        let list = lent.as_ref().map_or(null_mut(), |lent| lent.list);
        // In a thread that is ending, nothing could own it.
        LENT.try_with(|kept| drop(kept.replace(lent))).map_or(null_mut(), |()| list)
    }
}
