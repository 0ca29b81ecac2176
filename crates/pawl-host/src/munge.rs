//! The C interface of MUNGE, loaded at run time by the few sites that use it.
#![allow(unsafe_code)]

use libloading::Library;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::io;
use std::ptr::null_mut;
use std::sync::LazyLock;

type Encode = unsafe extern "C" fn(*mut *mut c_char, *mut c_void, *const c_void, c_int) -> c_int;
type Decode =
    unsafe extern "C" fn(*const c_char, *mut c_void, *mut *mut c_void, *mut c_int, *mut u32, *mut u32) -> c_int;
type Describe = unsafe extern "C" fn(c_int) -> *const c_char;

struct Munge {
    encode: Encode,
    decode: Decode,
    describe: Describe,
    _library: Library,
}

fn load() -> Result<Munge, libloading::Error> {
    // SAFETY: libmunge runs nothing when loaded, the types are those of munge.h, and the library
    // is kept for as long as the pointers into it.
    unsafe {
        let library = Library::new("libmunge.so.2")?;
        let encode = *library.get("munge_encode")?;
        let decode = *library.get("munge_decode")?;
        let describe = *library.get("munge_strerror")?;
        Ok(Munge { encode, decode, describe, _library: library })
    }
}

fn library() -> io::Result<&'static Munge> {
    static MUNGE: LazyLock<Result<Munge, libloading::Error>> = LazyLock::new(load);
    MUNGE.as_ref().map_err(|_| io::Error::other("MUNGE is not installed (libmunge.so.2)"))
}

pub fn require() -> io::Result<()> {
    library()?;
    Ok(())
}

impl Munge {
    fn check(&self, status: c_int) -> io::Result<()> {
        // SAFETY: munge_strerror returns a static string for any number.
        let text = || unsafe { CStr::from_ptr((self.describe)(status)) }.to_string_lossy();
        if status == 0 { Ok(()) } else { Err(io::Error::other(format!("MUNGE: {}", text()))) }
    }
}

/// A credential that names this process's account and carries `payload`.
pub fn encode(payload: &[u8]) -> io::Result<String> {
    let munge = library()?;
    let mut credential = null_mut();
    // SAFETY: the payload is read for its own length, and a null context asks for the defaults.
    munge.check(unsafe {
        (munge.encode)(&mut credential, null_mut(), payload.as_ptr().cast(), payload.len() as c_int)
    })?;
    // SAFETY: on success the credential is a C string from malloc, which is ours to free.
    unsafe {
        let text = CStr::from_ptr(credential).to_string_lossy().into_owned();
        nix::libc::free(credential.cast());
        Ok(text)
    }
}

/// The uid that made a credential, and its payload. MUNGE refuses one that is old or was seen before.
pub fn decode(credential: &str) -> io::Result<(u32, Vec<u8>)> {
    let munge = library()?;
    let credential = CString::new(credential)?;
    let mut buffer = null_mut();
    let mut length = 0;
    let mut uid = u32::MAX;
    let mut gid = u32::MAX;
    // SAFETY: every pointer is to a live value. The buffer is null or `length` bytes from malloc,
    // which are ours to free even after an error.
    let (status, payload) = unsafe {
        let status = (munge.decode)(credential.as_ptr(), null_mut(), &mut buffer, &mut length, &mut uid, &mut gid);
        let payload =
            (!buffer.is_null()).then(|| std::slice::from_raw_parts(buffer.cast::<u8>(), length as usize).to_vec());
        nix::libc::free(buffer);
        (status, payload)
    };
    munge.check(status)?;
    Ok((uid, payload.unwrap_or_default()))
}
