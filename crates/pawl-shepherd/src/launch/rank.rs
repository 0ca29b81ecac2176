//! The program that an MPI launcher runs in place of each rank, and that then becomes the rank. It applies the defaults
//! that no variable can give without overriding the job's own options.

use crate::launch::environment::{GIVEN, Variables, unchanged};
use anyhow::Context;
use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The first argument of `mpi::LAUNCHER` before a rank of Intel MPI.
pub const INTEL: &str = "--intel-mpi-rank";
/// The same for Open MPI 4.
pub const OPEN_MPI: &str = "--open-mpi-rank";
/// The same in a job whose ranks must not keep Open MPI's default binding.
pub const UNBOUND: &str = "--unbound-open-mpi-rank";

pub fn is_flag(word: &str) -> bool {
    [INTEL, OPEN_MPI, UNBOUND].contains(&word)
}

/// Returns only if the rank cannot start.
pub fn run() -> anyhow::Result<()> {
    let words: Vec<OsString> = std::env::args_os().collect();
    let [_, flag, program, arguments @ ..] = words.as_slice() else { anyhow::bail!("the rank has no program") };
    let mut variables: Variables = std::env::vars_os().collect();
    if flag == INTEL {
        restore_own_node(&mut variables)?;
    } else {
        let ranks = number(&variables, "OMPI_COMM_WORLD_SIZE").unwrap_or(1);
        check_slots(&variables, ranks)?;
        if flag == UNBOUND && ranks <= 2 && !is_placed_by_job(&variables) {
            let launchers = rustix::thread::sched_getaffinity(rustix::process::getppid());
            // A rank that stays bound is only slower.
            let _ = launchers.and_then(|cpus| rustix::thread::sched_setaffinity(None, &cpus));
        }
    }
    let become_rank = |path: &Path| Command::new(path).arg0(program).args(arguments).envs(&variables).exec();
    // Open MPI looks for a bare name in the folders of `--path`, then in `PATH`, and then in the working folder.
    let is_searched = flag != INTEL && !program.as_encoded_bytes().contains(&b'/');
    let first = variables.get(OsStr::new("OMPI_exec_path")).filter(|_| is_searched);
    let first =
        first.into_iter().flat_map(std::env::split_paths).map(|folder| Path::new(".").join(folder).join(program));
    let last = is_searched.then(|| Path::new(".").join(program));
    let mut failure = std::io::Error::from(ErrorKind::NotFound);
    for path in first.chain([PathBuf::from(program)]).chain(last) {
        let error = become_rank(&path);
        if failure.kind() == ErrorKind::NotFound {
            failure = error;
        }
    }
    Err(failure).with_context(|| format!("cannot run {}", program.display()))
}

fn number(variables: &Variables, name: &str) -> Option<u64> {
    variables.get(OsStr::new(name))?.to_str()?.parse().ok()
}

/// Intel MPI lays all of `mpirun`'s variables over those of its proxy, which is this process's parent and has this node's.
fn restore_own_node(variables: &mut Variables) -> anyhow::Result<()> {
    let proxy = procfs::process::Process::new(nix::unistd::getppid().as_raw());
    let mut own = proxy.and_then(|proxy| proxy.environ()).context("cannot read the variables of Intel MPI's proxy")?;
    for name in unchanged(variables).into_iter().chain([GIVEN]) {
        variables.extend(own.remove_entry(OsStr::new(name)));
    }
    Ok(())
}

/// Enforces `--nooversubscribe`, which `mpi::placement` hides from Open MPI.
fn check_slots(variables: &Variables, ranks: u64) -> anyhow::Result<()> {
    if number(variables, "OMPI_MCA_rmaps_base_no_oversubscribe") == Some(1)
        && let Some(slots) = number(variables, "OMPI_UNIVERSE_SIZE")
    {
        anyhow::ensure!(ranks <= slots, "--nooversubscribe forbids {ranks} ranks in a job that has slots for {slots}");
    }
    Ok(())
}

/// Open MPI 4 passes its options on to ranks as variables, but not what it has read from files.
fn is_placed_by_job(variables: &Variables) -> bool {
    const PARAMETERS: &str = "mapping_policy binding_policy bind_to_ rmaps_base_by rmaps_ppr_ pernode persocket cpus_per_ \
        cpu_set cpu_list slot_list rankfile rank_file_path mca_base_param_file mca_base_envar_file";
    let places = |name: &str| PARAMETERS.split(' ').any(|part| name.contains(part));
    let file = variables.get(OsStr::new("HOME")).map(|home| Path::new(home).join(".openmpi/mca-params.conf"));
    let text = file.and_then(|file| std::fs::read_to_string(file).ok()).unwrap_or_default();
    variables.keys().filter_map(|name| name.to_str()?.strip_prefix("OMPI_MCA_")).any(places)
        || text.lines().filter_map(|line| line.split(['#', '=']).next()).any(places)
}
