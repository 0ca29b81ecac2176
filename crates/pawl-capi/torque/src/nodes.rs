//! The calls that count nodes.

use crate::batch::{exports, on};
use crate::pointers::{Text, put, text, words};
use pawl_capi::batch::availability::Availability;
use pawl_capi::lock;
use std::ffi::c_int;
use std::sync::Mutex;

fn ask(handle: c_int, query: String) -> Option<Availability> {
    on(handle, |server| server.availability(&[query])).ok()?.pop()
}

/// Every node, as the last update found them.
fn pool(handle: c_int, update: c_int) -> Option<Availability> {
    static POOL: Mutex<Availability> = Mutex::new(Availability { available: 0, allocated: 0, reserved: 0, down: 0 });
    if update != 0 {
        let found = ask(handle, "nodes".into())?;
        *lock(&POOL) = found;
    }
    Some(*lock(&POOL))
}

exports! {
    fn pbs_rescquery(
        handle: c_int,
        queries: *const Text,
        count: c_int,
        available: *mut c_int,
        allocated: *mut c_int,
        reserved: *mut c_int,
        down: *mut c_int
    ) -> c_int {
        let queries = words(queries, count.max(0) as usize);
        let queries = Vec::from_iter(queries.iter().map(|query| String::from_utf8_lossy(query).into_owned()));
        let answers = match on(handle, |server| server.availability(&queries)) {
            Ok(answers) => answers,
            Err(number) => return number,
        };
        for (position, found) in answers.iter().enumerate() {
            let numbers = [(available, found.available), (allocated, found.allocated), (reserved, found.reserved), (down, found.down)];
            for (list, number) in numbers.into_iter().filter(|(list, _)| !list.is_null()) {
                put(list.add(position), number);
            }
        }
        0
    }

    fn avail(handle: c_int, query: Text) -> Text {
        let word = match ask(handle, text(query)).map(|found| found.available) {
            None => c"?",
            Some(0) => c"no",
            Some(1..) => c"yes",
            Some(_) => c"never",
        };
        word.as_ptr()
    }

    fn totpool(handle: c_int, update: c_int) -> c_int {
        pool(handle, update).map_or(-1, |all| all.available + all.allocated + all.reserved + all.down)
    }

    fn usepool(handle: c_int, update: c_int) -> c_int {
        pool(handle, update).map_or(-1, |all| all.allocated + all.reserved + all.down)
    }
}
