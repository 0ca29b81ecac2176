//! Attaching this terminal to a task.

use crate::task::session::{self, Session};
use crate::task::x11::XDisplay;
use nix::sys::termios::{SetArg, Termios, cfmakeraw, tcgetattr, tcsetattr};
use pawl_model::Name;
use pawl_model::id::JobId;
use pawl_wire::channel::{Piece, Task, Window};
use signal_hook::consts::{SIGHUP, SIGWINCH};
use signal_hook::iterator::Signals;
use std::io::{self, IsTerminal, Read};

pub fn is_present() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

fn window() -> Window {
    rustix::termios::tcgetwinsize(io::stdin())
        .map_or(Window::default(), |size| Window { rows: size.ws_row, columns: size.ws_col })
}

/// The terminal's settings, which come back when this is dropped.
struct Raw(Termios);

impl Drop for Raw {
    fn drop(&mut self) {
        let _ = tcsetattr(io::stdin(), SetArg::TCSADRAIN, &self.0);
    }
}

/// The keyboard, on which `~.` at the start of a line hangs up, as in both originals.
struct Keyboard<F> {
    recent: [u8; 2],
    hang_up: F,
}

impl<F: Fn()> Read for Keyboard<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = io::stdin().read(buffer)?;
        for key in &buffer[..count] {
            if matches!((self.recent, key), ([b'\r' | b'\n', b'~'], b'.')) {
                (self.hang_up)();
            }
            self.recent = [self.recent[1], *key];
        }
        Ok(count)
    }
}

/// Keys, Ctrl-C among them, go to the task as they are typed. Returns how it ended.
pub fn attach(
    job: JobId,
    node: Option<Name>,
    number: u64,
    mut task: Task,
    screen: Option<XDisplay>,
) -> Result<i32, String> {
    let prepare = || {
        let saved = tcgetattr(io::stdin())?;
        let mut raw = saved.clone();
        cfmakeraw(&mut raw);
        tcsetattr(io::stdin(), SetArg::TCSADRAIN, &raw)?;
        Ok::<_, io::Error>((Raw(saved), Signals::new([SIGWINCH])?))
    };
    let (_raw, mut resizes) = prepare().map_err(|error| format!("cannot take over the terminal: {error}"))?;
    task.terminal = Some(window());
    task.forwards_x = screen.is_some();
    task.variables.extend(std::env::var_os("TERM").map(|kind| (session::bytes("TERM"), session::bytes(kind))));
    let session = Session::open(job, node, number, task);
    let resized = session.channel.clone();
    let escaped = session.channel.clone();
    std::thread::spawn(move || {
        for _ in resizes.forever() {
            resized.send(Piece::Resize(window()));
        }
    });
    session.pass_input(Keyboard { recent: [b'\n'; 2], hang_up: move || escaped.send(Piece::Signal(SIGHUP)) });
    let display = screen.map(|screen| screen.serve(&session.channel));
    session.finish(display)
}
