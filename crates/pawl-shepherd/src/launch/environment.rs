//! Where a job's processes start on this node, and with which variables.

use crate::launch::login::shell;
use crate::launch::mpi;
use crate::process::owner::Owner;
use crate::record::Spec;
use pawl_model::Bytes;
use pawl_model::message::StartIn;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub type Variables = BTreeMap<OsString, OsString>;

/// The `OMP_NUM_THREADS` that a script began with, which tells whether it has set its own.
const GIVEN_THREADS: &str = "PAWL_THREADS";
const THREADS: &str = "OMP_NUM_THREADS";
/// In a job on several nodes, the words `NAME=VALUE` for each of `OF_NODE` that Pawl set on this one.
pub const GIVEN: &str = "PAWL_GIVEN";
/// The variables that can differ between a job's nodes.
const OF_NODE: &str = "CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES NCPUS OMP_NUM_THREADS PAWL_THREADS PAWL_NODE TMPDIR \
    PBS_NODENUM PBS_VNODENUM PBS_NODEFILE PBS_GPUFILE PBS_JOBDIR PBS_LOCAL_SCRATCH_DIR PBS_HOME";

pub struct Environment {
    /// The one that the job chose, else the owner's.
    pub shell: PathBuf,
    pub own_shell: PathBuf,
    pub folder: PathBuf,
    pub variables: Variables,
}

pub fn from_bytes(pairs: &[(Bytes, Bytes)]) -> Variables {
    pairs.iter().map(|(name, value)| (OsStr::from_bytes(name).into(), OsStr::from_bytes(value).into())).collect()
}

/// A caller's `TMPDIR`, unless it is still the one in the job's folder on the caller's node.
pub fn chosen_tmpdir(theirs: &Variables) -> Option<OsString> {
    let given = Path::new(theirs.get(OsStr::new("PBS_GPUFILE"))?).with_file_name("tmp");
    theirs.get(OsStr::new("TMPDIR")).filter(|folder| folder.as_os_str() != given.as_os_str()).cloned()
}

fn assignment(variables: &Variables, name: &str) -> Option<String> {
    Some(format!("{name}={}", variables.get(OsStr::new(name))?.to_str()?))
}

/// The variables that describe a node, and that are still as Pawl set them there.
pub fn unchanged(variables: &Variables) -> Vec<&'static str> {
    let given = variables.get(OsStr::new(GIVEN)).and_then(|given| given.to_str()).unwrap_or_default();
    let is_given = |now: String| given.split(' ').any(|word| word == now);
    OF_NODE.split(' ').filter(|name| assignment(variables, name).is_some_and(is_given)).collect()
}

/// A `PATH` that the job brings. Pawl's commands come last, so that the job's own folders keep their precedence.
fn with_commands(path: &OsStr, commands: &OsStr) -> OsString {
    if path.is_empty() {
        commands.into()
    } else if std::env::split_paths(path).any(|folder| folder == Path::new(commands)) {
        path.into()
    } else {
        [path, commands].join(OsStr::new(":"))
    }
}

impl Environment {
    pub fn of(spec: &Spec, owner: &Owner) -> Self {
        let launch = &spec.launch;
        let account = &owner.account;
        let folder = match &launch.start_in {
            StartIn::Home => account.home.clone(),
            StartIn::Folder(folder) => folder.into(),
            StartIn::Scratch => spec.scratch.join("tmp"),
        };
        let shell = shell::login_shell(launch.shell.as_deref(), &account.shell);
        let mut variables: Variables = mpi::variables(spec).map(|(name, value)| (name.into(), value)).collect();
        variables.extend(spec.site.variables.iter().map(|(name, value)| (name.into(), value.into())));
        variables.extend(from_bytes(&launch.variables));
        if let Some(threads) = variables.get(OsStr::new(THREADS)).cloned() {
            variables.insert(GIVEN_THREADS.into(), threads);
        }
        let commands = spec.home.join("bin").into_os_string();
        let own_path = variables.get(OsStr::new("PATH")).map(|path| with_commands(path, &commands));
        let default_path = || [&commands, OsStr::new("/usr/local/bin:/usr/bin:/bin")].join(OsStr::new(":"));
        let fixed = [
            ("PATH", own_path.clone().unwrap_or_else(default_path)),
            ("PAWL_PATH", own_path.unwrap_or(commands.clone())),
            ("HOME", account.home.clone().into()),
            ("USER", account.name.as_str().into()),
            ("LOGNAME", account.name.as_str().into()),
            ("SHELL", shell.clone().into()),
            // At level 1, Debian's .bash_logout clears the console, and its failure would become the job's status.
            ("SHLVL", "1".into()),
            ("TMPDIR", spec.scratch.join("tmp").into()),
            ("PBS_JOBDIR", folder.clone().into()),
            ("PBS_NODEFILE", spec.scratch.join("nodes").into()),
            ("PBS_GPUFILE", spec.scratch.join("gpus").into()),
            ("PBS_MICFILE", "/dev/null".into()),
            ("PBS_JOBCOOKIE", spec.cookie.as_str().into()),
            ("PBS_HOME", spec.home.clone().into()),
            ("PAWL_NODE", (*spec.node).into()),
        ];
        variables.extend(fixed.map(|(name, value)| (name.into(), value)));
        // logind removes that folder at the owner's logout, and a node that they have not logged in to never had it.
        if let Some(runtime) = variables.get_mut(OsStr::new("XDG_RUNTIME_DIR"))
            && runtime.as_bytes().starts_with(b"/run/user/")
        {
            *runtime = spec.scratch.join("tmp").into();
        }
        if !spec.gpu_variables.is_empty() {
            // `qsub -V` on a node of the other maker brings that maker's variable along.
            variables.retain(|name, _| name != "CUDA_VISIBLE_DEVICES" && name != "ROCR_VISIBLE_DEVICES");
        }
        variables.extend(spec.gpu_variables.iter().map(|(name, value)| (name.into(), value.into())));
        if let Some(path) = super::local_scratch::path(spec) {
            variables.insert("PBS_LOCAL_SCRATCH_DIR".into(), path.into());
        }
        if launch.node_rank.node_count > 1 {
            let given: Vec<String> = OF_NODE.split(' ').filter_map(|name| assignment(&variables, name)).collect();
            variables.insert(GIVEN.into(), given.join(" ").into());
        }
        Self { shell, own_shell: shell::login_shell(None, &account.shell), folder, variables }
    }

    /// Lets a task have what its caller has set up, such as loaded modules, but not what describes its caller's node.
    pub fn inherit(&mut self, theirs: Variables) {
        let has_local_runtime = theirs.get(OsStr::new("XDG_RUNTIME_DIR")).is_some_and(|runtime| {
            runtime.as_bytes().starts_with(b"/run/user/") || Some(runtime) == theirs.get(OsStr::new("TMPDIR"))
        });
        let has_given_threads = theirs.get(OsStr::new(THREADS)) == theirs.get(OsStr::new(GIVEN_THREADS));
        let describes_a_node = |name: &OsStr| {
            let is_fixed = ["HOME", "TMPDIR", "NCPUS", "PAWL_NODE", GIVEN, "PWD", "HOSTNAME", "HOST"]
                .map(OsStr::new)
                .contains(&name);
            is_fixed
                || (has_local_runtime && name == OsStr::new("XDG_RUNTIME_DIR"))
                || (has_given_threads && [THREADS, GIVEN_THREADS].map(OsStr::new).contains(&name))
                || name.as_bytes().ends_with(b"_backing_directory")
                || (name.as_bytes().ends_with(b"_VISIBLE_DEVICES") && self.variables.contains_key(name))
                || (name.as_bytes().starts_with(b"PBS_") && self.variables.contains_key(name))
        };
        let inherited: Variables = theirs.into_iter().filter(|(name, _)| !describes_a_node(name)).collect();
        self.variables.extend(inherited);
    }
}
