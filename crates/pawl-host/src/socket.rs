//! Unix sockets at paths of any length.

use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;

/// A socket's address holds only 107 bytes, so a longer path is reached through its open folder.
fn at<T>(path: &Path, open: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    use rustix::fs::{Mode, OFlags};
    if path.as_os_str().len() <= 107 {
        return open(path);
    }
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    let folder = rustix::fs::open(folder, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
    open(&Path::new("/proc/self/fd").join(folder.as_raw_fd().to_string()).join(name))
}

pub fn connect(path: &Path) -> io::Result<UnixStream> {
    at(path, |path| UnixStream::connect(path))
}

pub fn bind(path: &Path) -> io::Result<UnixListener> {
    at(path, |path| UnixListener::bind(path))
}

/// Fails if the path is taken. Between its `bind` and its `listen` a socket refuses callers, just as a closed one does,
/// so this one gets its name only once it listens.
pub fn bind_listening(path: &Path) -> io::Result<UnixListener> {
    let fresh = path.with_extension("new");
    let listener = bind(&fresh)?;
    let named = std::fs::hard_link(&fresh, path);
    std::fs::remove_file(fresh)?;
    named?;
    Ok(listener)
}

/// Listens for every account. An old socket is replaced in one step, so that a command never
/// takes a daemon that is restarting for one that was stopped.
pub fn publish(path: &Path) -> io::Result<UnixListener> {
    let fresh = path.with_extension("new");
    let _ = std::fs::remove_file(&fresh);
    let listener = bind(&fresh)?;
    std::fs::set_permissions(&fresh, std::fs::Permissions::from_mode(0o666))?;
    std::fs::rename(fresh, path)?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_caller_who_waits_for_a_socket_is_never_refused_and_its_name_is_given_once() {
        let folder = tempfile::tempdir().unwrap();
        for number in 0..500 {
            let path = folder.path().join(number.to_string());
            std::thread::scope(|scope| {
                let maker = scope.spawn(|| bind_listening(&path).unwrap());
                while let Err(error) = connect(&path) {
                    assert_eq!(error.kind(), io::ErrorKind::NotFound);
                }
                drop(maker.join().unwrap());
            });
            assert_eq!(bind_listening(&path).unwrap_err().kind(), io::ErrorKind::AlreadyExists);
        }
    }
}
