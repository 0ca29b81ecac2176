//! File transfer: reaching the files of another host from a job's node, as the job's owner.

use crate::files::server::{self, FileClient, FileRequest};
use crate::files::tree::{self, Copied};
use crate::launch::environment::Environment;
use crate::record::Spec;
use pawl_host::home::Home;
use pawl_model::Name;
use pawl_model::access::allows_host;
use pawl_model::id::same_host;
use pawl_wire::agent::{CallError, JobCall};
use pawl_wire::frame;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// How long a host that does not answer is tried. The time that the server is away does not count,
/// since the job's resources could not be freed then anyway.
pub const PATIENCE: Duration = Duration::from_secs(20);
/// How long the other side may take over one piece.
const STALL: Duration = Duration::from_secs(120);
const ATTEMPTS: usize = 3;

pub struct Transfer<'a> {
    pub spec: &'a Spec,
    pub environment: &'a Environment,
    patience: Duration,
    /// The connection to each host, or why it was given up. None is this node.
    links: HashMap<Option<Name>, Result<FileClient, String>>,
}

impl<'a> Transfer<'a> {
    /// With no patience, each host is tried once.
    pub fn new(spec: &'a Spec, environment: &'a Environment, patience: Duration) -> Self {
        Self { spec, environment, patience, links: HashMap::new() }
    }

    /// The path under which `$usecp` says that this node has a file of that host. None is this node. Sites give all
    /// nodes one list of rules, so a rule holds for a node's own files only if it names that node, and leads somewhere.
    pub fn mounted(&self, host: Option<&Name>, path: &Path) -> Option<PathBuf> {
        let rules = self.spec.usecp.iter().filter(|rule| match host {
            Some(host) => allows_host(&rule.hosts, host),
            None => {
                rule.hosts
                    .iter()
                    .any(|name| same_host(name, &self.spec.node) || same_host(name, &pawl_host::short_host_name()))
                    && path.starts_with(&rule.there)
                    && rule.here.is_dir()
            }
        });
        let mut found = rules.filter_map(|rule| Some(rule.here.join(path.strip_prefix(&rule.there).ok()?)));
        found.next().map(|path| path.components().collect())
    }

    fn dial(&self, host: Option<&Name>) -> Result<UnixStream, CallError> {
        let Some(host) = host else {
            let (near, far) = UnixStream::pair()?;
            let home = PathBuf::from(&self.environment.variables[OsStr::new("HOME")]);
            std::thread::spawn(move || server::serve(far, &home, true));
            return Ok(near);
        };
        let home = Home(self.spec.home.clone());
        pawl_wire::call_agent(
            &home,
            &home.node(&self.spec.node).socket(),
            JobCall::Files { run: self.spec.launch.run, host: host.clone() },
        )
    }

    fn connect(&self, host: Option<&Name>) -> Result<FileClient, String> {
        let mut since = Instant::now();
        let greet = |mut stream: UnixStream| {
            stream.set_read_timeout(Some(STALL)).and(stream.set_write_timeout(Some(STALL)))?;
            frame::write(
                &mut stream,
                &FileRequest::Variables(self.environment.variables.clone().into_iter().collect()),
            )?;
            Ok(FileClient(stream))
        };
        loop {
            match self.dial(host).and_then(greet) {
                Ok(remote) => return Ok(remote),
                Err(CallError::Later(_)) if !self.patience.is_zero() => since = Instant::now(),
                Err(CallError::Unreachable(_)) if since.elapsed() < self.patience => {}
                Err(obstacle) => return Err(obstacle.to_string()),
            }
            tree::note_progress();
            std::thread::sleep(Duration::from_millis(500));
        }
    }

    /// So that a host that was given up is tried again.
    pub fn forget_links(&mut self) {
        self.links.clear();
    }

    /// Does some work over the connection to a host, and again over a new one if that breaks.
    pub fn with<T>(
        &mut self,
        host: Option<&Name>,
        mut work: impl FnMut(&mut FileClient) -> Copied<T>,
    ) -> Result<T, String> {
        let mut why = String::new();
        for _ in 0..if self.patience.is_zero() { 1 } else { ATTEMPTS } {
            let mut link = self.links.remove(&host.cloned()).unwrap_or_else(|| self.connect(host));
            let result = match &mut link {
                Ok(client) => work(client),
                Err(why) => Ok(Err(why.clone())),
            };
            match result {
                Ok(result) => {
                    self.links.insert(host.cloned(), link);
                    return result.map_err(|why| host.map_or(why.clone(), |host| format!("on {host}: {why}")));
                }
                Err(error) => {
                    why = format!("the connection to {} broke: {error}", host.map_or("this node", |host| host))
                }
            }
        }
        Err(why)
    }
}

/// `?` for the inner error of a [`Copied`].
macro_rules! answered {
    ($answer:expr) => {
        match $answer? {
            Ok(value) => value,
            Err(why) => return Ok(Err(why)),
        }
    };
}
pub(crate) use answered;
