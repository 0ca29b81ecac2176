//! Running the scripts of `server_dyn_res`, each in a task of its own. Every run is answered.

use crate::engine::Message;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use pawl_core::Input;
use pawl_host::trust;
use pawl_model::Name;
use pawl_model::site::ResourceScript;
use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::Mutex;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::timeout;

const LONGEST_LINE: u64 = 4096;
/// How long a script that has printed its line is given to end by itself.
const GRACE: Duration = Duration::from_millis(250);

pub async fn run_all(mut scripts: UnboundedReceiver<ResourceScript>, home: PathBuf, engine: Sender<Message>) {
    let mut turns: HashMap<Name, Arc<Mutex<()>>> = HashMap::new();
    while let Some(script) = scripts.recv().await {
        let turn = turns.entry(script.command.clone()).or_default().clone();
        let home = home.clone();
        let engine = engine.clone();
        tokio::spawn(async move {
            let line = first_line(script.clone(), home, turn);
            let output = match script.alarm {
                Some(seconds) => timeout(Duration::from_secs(seconds), line)
                    .await
                    .unwrap_or_else(|_| Err(format!("printed no line within the {seconds} s of server_dyn_res_alarm"))),
                None => line.await,
            };
            let _ = engine.send(Message::Input(Input::ScriptAnswer { script, output }));
        });
    }
}

/// A script in a process group of its own, which ends with it.
struct Running {
    child: Child,
    group: Option<Pid>,
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(group) = self.group {
            let _ = killpg(group, Signal::SIGKILL);
        }
    }
}

fn cannot_run(error: io::Error) -> String {
    format!("cannot be run: {error}")
}

/// The line counts whatever the exit status is, as in OpenPBS: `grep -c` prints its 0 and then fails.
async fn first_line(script: ResourceScript, home: PathBuf, turn: Arc<Mutex<()>>) -> Result<String, String> {
    // A start hangs with the script's file server, and no alarm ends it. So it gets a thread, but each script only one.
    let turn = turn.lock_owned().await;
    let starting = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        start(&script, &home)
    });
    let mut running = starting.await.map_err(|error| cannot_run(error.into()))??;
    let mut output = BufReader::new(running.child.stdout.take().ok_or("has no output")?.take(LONGEST_LINE));
    let mut line = Vec::new();
    output.read_until(b'\n', &mut line).await.map_err(cannot_run)?;
    match timeout(GRACE, running.child.wait()).await {
        _ if !line.is_empty() => Ok(String::from_utf8_lossy(&line).into_owned()),
        Ok(Ok(status)) if !status.success() => Err(format!("printed nothing, and ended with {status}")),
        _ => Err("printed nothing".into()),
    }
}

fn start(script: &ResourceScript, home: &Path) -> Result<Running, String> {
    trust::require(Path::new(script.program())).map_err(|why| format!("is not run, since {why}"))?;
    let mut command = Command::new("/bin/sh");
    command.args(["-c", &*script.command]).current_dir("/").process_group(0);
    command.env_clear().env("PATH", pawl_host::SAFE_PATH).env("PBS_HOME", home);
    let child =
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().map_err(cannot_run)?;
    let group = child.id().map(|id| Pid::from_raw(id as i32));
    Ok(Running { child, group })
}
