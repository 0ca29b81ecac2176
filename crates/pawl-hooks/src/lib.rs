//! Site Python in worker processes. Each runs one hook at a time, and is killed if that takes too long, if the hook
//! is taken away, or if the process that started it ends.

mod present;

pub use present::PresentHooks;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::{AccessFlags, access};
use pawl_host::home::Home;
use pawl_model::Name;
use pawl_model::attribute::{Edit, HookKey, Operation};
use pawl_model::job::Usage;
use pawl_model::site::{Hook, HookEvent};
use pawl_model::value::show_duration;
use serde::Deserialize;
use serde_json::{Value as Json, json};
use std::io::{self, BufRead, BufReader, PipeWriter, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// The `pbs` package, for a home's `lib/python/pbs`.
pub const PACKAGE: [(&str, &str); 11] = [
    ("__init__.py", include_str!("../python/pbs/__init__.py")),
    ("cluster.py", include_str!("../python/pbs/cluster.py")),
    ("constants.py", include_str!("../python/pbs/constants.py")),
    ("event_files.py", include_str!("../python/pbs/event_files.py")),
    ("ifl.py", include_str!("../python/pbs/ifl.py")),
    ("management.py", include_str!("../python/pbs/management.py")),
    ("objects.py", include_str!("../python/pbs/objects.py")),
    ("pruning.py", include_str!("../python/pbs/pruning.py")),
    ("trial.py", include_str!("../python/pbs/trial.py")),
    ("values.py", include_str!("../python/pbs/values.py")),
    ("worker.py", include_str!("../python/pbs/worker.py")),
];

const MOST_IDLE: usize = 4;
/// Set in each worker, and so in what its hooks start.
const IN_HOOK: &str = "PAWL_IN_HOOK";

/// Any process can say so, so this is to be believed only of a trusted account's.
pub fn is_from_hook(pid: i32) -> bool {
    let entry = format!("{IN_HOOK}=1");
    std::fs::read(format!("/proc/{pid}/environ"))
        .is_ok_and(|all| all.split(|byte| *byte == 0).any(|own| own == entry.as_bytes()))
}

/// What the hooks of one event have decided. The event itself is left as they changed it.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct HookResult {
    pub refusal: Option<String>,
    /// A hook raised an exception or ran out of time.
    pub has_failed: bool,
    /// Changes to the event's job or reservation.
    pub edits: Vec<Edit>,
    pub nodes: Vec<(Name, Vec<Edit>)>,
    /// From `exechost_periodic`, by each job's id.
    pub jobs: Vec<(String, Vec<Edit>)>,
    /// The ids of the jobs that it has asked to have deleted, and to have rerun.
    pub deletions: Vec<String>,
    pub reruns: Vec<String>,
    /// From `periodic`.
    pub server: Vec<Edit>,
    /// To be added to the job's two files.
    pub output: String,
    pub errors: String,
    pub wants_rerun: bool,
    pub wants_deletion: bool,
}

/// Takes each message as a hook logs it, after its subject: a job's id, or else the hook's name.
pub type Log<'a> = &'a mut dyn FnMut(String, String);

/// One line from a worker.
#[derive(Deserialize)]
#[serde(untagged)]
enum Said {
    Log(String, String),
    Done(Box<HookResult>, Json),
}

struct Worker {
    child: Child,
    link: Arc<UnixStream>,
    /// The same socket.
    answers: BufReader<UnixStream>,
    /// Never written to. If it closes while a hook runs, the kernel kills the worker's process group; see `worker.py`.
    _lifeline: PipeWriter,
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Worker {
    /// With what its hooks have started.
    fn kill_group(&self) {
        let _ = killpg(nix::unistd::Pid::from_raw(self.child.id() as i32), Signal::SIGKILL);
    }

    fn ask(&mut self, request: &Json, alarm: Duration, log: Log) -> io::Result<(HookResult, Json)> {
        let began = Instant::now();
        let mut stream = &*self.link;
        stream.set_write_timeout(Some(alarm))?;
        stream.write_all(format!("{request}\n").as_bytes())?;
        while let Some(left) = alarm.checked_sub(began.elapsed()).filter(|left| !left.is_zero()) {
            let mut line = String::new();
            stream.set_read_timeout(Some(left))?;
            self.answers.read_line(&mut line)?;
            match serde_json::from_str(&line)? {
                Said::Log(subject, message) => log(subject, message),
                Said::Done(result, event) => return Ok((*result, event)),
            }
        }
        Err(io::ErrorKind::WouldBlock.into())
    }
}

/// Changes the command that starts a worker.
type Prepare<'a> = &'a dyn Fn(&mut Command);

/// Given a bare name and another `PATH`, `Command` forks in place of `posix_spawn`, and a fork stops a large server for as long
/// as its page tables take to copy.
fn interpreter() -> io::Result<PathBuf> {
    let mut candidates = std::env::split_paths(pawl_host::SAFE_PATH).map(|folder| folder.join("python3"));
    let found = candidates.find(|path| path.is_file() && access(path.as_path(), AccessFlags::X_OK).is_ok());
    found.ok_or_else(|| nix::errno::Errno::ENOENT.into())
}

fn alarm(hook: &Hook) -> Duration {
    Duration::from_secs(hook.settings.get(HookKey::ALARM).unwrap_or(30) as u64)
}

pub struct Workers {
    /// The hooks that they run. There are none until they are set.
    pub present: Arc<PresentHooks>,
    home: Home,
    /// This host's name, as hooks see it.
    node: Name,
    idle: Mutex<Vec<Worker>>,
}

impl Workers {
    pub fn new(home: Home, node: Name) -> Self {
        Self { present: Arc::default(), home, node, idle: Mutex::default() }
    }

    fn start(&self, prepare: Prepare) -> io::Result<Worker> {
        let (near, far) = UnixStream::pair()?;
        let answers = BufReader::new(near.try_clone()?);
        let (far_lifeline, lifeline) = io::pipe()?;
        let mut command = Command::new(interpreter()?);
        command.args([
            "-I",
            "-B",
            "-c",
            "import sys; sys.path.insert(0, sys.argv[1]); import pbs.worker; pbs.worker.serve()",
        ]);
        command.arg(self.home.python()).env_clear().env("PATH", pawl_host::SAFE_PATH).env("PBS_HOME", &self.home.0);
        command
            .env("PBS_DIALECT", "openpbs")
            .env("LANG", "C.UTF-8")
            .env(IN_HOOK, "1")
            .current_dir("/")
            .process_group(0);
        // While a daemon starts, its errors are a pipe that `pawl up` reads to the end.
        prepare(command.stdin(OwnedFd::from(far)).stdout(Stdio::null()).stderr(far_lifeline));
        let child = command.spawn()?;
        pawl_host::oom::KillOrder::Usual.apply_to(child.id());
        Ok(Worker { child, link: Arc::new(near), answers, _lifeline: lifeline })
    }

    fn take_idle(&self) -> Option<Worker> {
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        while let Some(mut worker) = idle.pop() {
            if matches!(worker.child.try_wait(), Ok(None)) {
                return Some(worker);
            }
        }
        None
    }

    fn take(&self, prepare: Option<Prepare>) -> Result<Worker, String> {
        let worker = match prepare {
            Some(prepare) => self.start(prepare),
            None => match self.take_idle() {
                Some(worker) => Ok(worker),
                None => self.start(&|_| {}),
            },
        };
        worker.map_err(|error| format!("cannot be run, as python3 does not start: {error}"))
    }

    fn put_back(&self, worker: Worker) {
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        if idle.len() < MOST_IDLE {
            idle.push(worker);
        }
    }

    /// After an error the worker is of no more use.
    fn ask(&self, worker: &mut Worker, hook: &Hook, event: &Json, log: Log) -> Result<(HookResult, Json), String> {
        let settings: serde_json::Map<_, _> =
            hook.settings.iter().map(|(name, value)| (name.into(), value.to_string().into())).collect();
        let request = json!({
            "name": hook.name, "settings": settings, "node": self.node, "event": event, "streams": true,
            "script": hook.script, "config": hook.config, "extension": hook.config_extension,
        });
        worker.ask(&request, alarm(hook), log).map_err(|error| {
            worker.kill_group();
            if error.kind() == io::ErrorKind::WouldBlock {
                "got an alarm call".to_owned()
            } else {
                "ended its interpreter".into()
            }
        })
    }

    /// None if the hook was taken away before it was done. The event is then as it was.
    fn run_one(
        &self,
        hook: &Arc<Hook>,
        kind: HookEvent,
        event: &mut Json,
        prepare: Option<Prepare>,
        log: Log,
    ) -> Result<Option<HookResult>, String> {
        let mut worker = self.take(prepare)?;
        let link = worker.link.clone();
        let answer = self.present.while_present(hook, kind, link, || self.ask(&mut worker, hook, event, log));
        let Some((result, changed)) = answer.transpose()? else {
            worker.kill_group();
            return Ok(None);
        };
        // A worker that `prepare` has made a user's own runs only this one hook.
        if prepare.is_none() {
            *event = changed;
            self.put_back(worker);
        } else {
            take_owners_changes(event, changed);
        }
        Ok(Some(result))
    }

    /// Compiles a script. The error says why it could never run.
    pub fn check(&self, name: &str, script: &[u8]) -> Result<(), String> {
        let hook = Hook { script: script.to_vec().into(), ..Hook::new(name.into()) };
        let mut worker = self.take(None)?;
        let (result, _) = self.ask(&mut worker, &hook, &json!({ "type": "import" }), &mut |_, _| {})?;
        self.put_back(worker);
        match result.refusal {
            Some(why) => Err(why),
            None => Ok(()),
        }
    }

    /// Runs an event's hooks in order until one refuses, or `only` the one of that name. Each is chosen from the present
    /// hooks when its turn comes. `as_owner` is for those whose `user` is `pbsuser`.
    pub fn run(
        &self,
        kind: HookEvent,
        only: Option<&str>,
        event: &mut Json,
        as_owner: Option<&dyn Fn(&mut Command)>,
        log: Log,
    ) -> HookResult {
        let mut all = HookResult::default();
        let mut done = Vec::new();
        while let Some(hook) = self.present.next(kind, only, &done) {
            let prepare = as_owner.filter(|_| hook.runs_as_owner());
            let own = match self.run_one(&hook, kind, event, prepare, log) {
                Ok(Some(own)) => own,
                Ok(None) => {
                    log(hook.name.to_string(), "a run is ended, as the hook was deleted, disabled or replaced".into());
                    continue;
                }
                Err(why) => {
                    log(hook.name.to_string(), format!("the hook {why}"));
                    let refusal = format!("request rejected as filter hook '{}' {why}. Please inform Admin", hook.name);
                    HookResult { refusal: Some(refusal), has_failed: true, ..HookResult::default() }
                }
            };
            done.push(hook.name.clone());
            if prepare.is_some() {
                // The job's owner could make such a hook say anything, so it changes neither nodes nor what the job has used.
                for edit in &own.edits {
                    log(hook.name.to_string(), format!("a hook with user=pbsuser cannot set {}", edit.name()));
                }
            } else {
                // After `postqueuejob` the job stays, with the edits of the hooks that have accepted it.
                if own.refusal.is_none() || kind != HookEvent::Postqueuejob {
                    all.edits.extend(own.edits);
                }
                all.nodes.extend(own.nodes);
                all.jobs.extend(own.jobs);
                all.deletions.extend(own.deletions);
                all.reruns.extend(own.reruns);
                all.server.extend(own.server);
            }
            all.output += &own.output;
            all.errors += &own.errors;
            all.wants_rerun |= own.wants_rerun;
            all.wants_deletion |= own.wants_deletion;
            if own.has_failed
                && kind.runs_on_nodes()
                && hook.settings.get(HookKey::FAIL_ACTION).contains(&"offline_vnodes".into())
            {
                let comment = Edit::set("comment", format!("offlined by hook '{}' due to hook error", hook.name));
                all.nodes.push((self.node.clone(), vec![Edit::new("state", Operation::Add, "offline"), comment]));
            }
            if own.refusal.is_some() {
                return HookResult { refusal: own.refusal, has_failed: own.has_failed, ..all };
            }
        }
        all
    }
}

/// Later hooks run as root and believe the event, so one that runs as the owner changes only what the owner chooses anyway.
fn take_owners_changes(event: &mut Json, mut changed: Json) {
    for member in ["/job/Variable_List", "/env", "/progname", "/argv"] {
        if let Some(old) = event.pointer_mut(member)
            && let Some(new) = changed.pointer_mut(member)
            && std::mem::discriminant(&*old) == std::mem::discriminant(&*new)
        {
            *old = new.take();
        }
    }
}

/// A job's `resources_used` as hooks on one host see it: what that host has measured, and what they have `set` there.
pub fn resources_used(usage: &Usage, set: &[Edit]) -> Json {
    let mut used: Json = usage.measured().iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    used["walltime"] = show_duration(usage.wall_ms / 1000).into();
    for edit in set.iter().filter(|edit| edit.operation == Operation::Set) {
        if let Some(name) = &edit.resource {
            used[name.as_str()] = edit.value.as_str().into();
        }
    }
    used
}

/// The entries of a JSON object of variables that a hook has set (Some) or removed (None).
pub fn changed_variables(before: &Json, after: &Json) -> Vec<(String, Option<String>)> {
    let names =
        |object: &Json| Vec::from_iter(object.as_object().into_iter().flat_map(|fields| fields.keys().cloned()));
    let all: std::collections::BTreeSet<String> = names(before).into_iter().chain(names(after)).collect();
    all.into_iter()
        .filter(|name| before[name] != after[name])
        .map(|name| (name.clone(), after[&name].as_str().map(String::from)))
        .collect()
}
