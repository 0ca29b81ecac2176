//! Python, or with `--hook` a trial of a hook. The package's `trial.py` does that.

use crate::call::CommandResult;
use crate::console::reason;
use pawl_dialect::refusal::Complaint;
use pawl_host::home::Home;
use pawl_host::trust;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;

const START_TRIAL: &str = "import sys; sys.path.insert(0, sys.argv.pop(1)); import pbs.trial; pbs.trial.main()";

pub fn run(typed: &[OsString]) -> CommandResult {
    let mut command = Command::new("python3");
    if typed.first().is_some_and(|word| word == "--hook") {
        let home = Home::in_use();
        // Root may point `PBS_HOME` at a user's cluster, and must not run that user's code.
        trust::require_if_root(&home.python().join("pbs"))
            .map_err(|why| Complaint::new(format!("pbs_python: the pbs module is not loaded, since {why}"), 1))?;
        command.args(["-I", "-B", "-c", START_TRIAL]).arg(home.python());
        command.env("PBS_HOME", &home.0).env("PBS_DIALECT", "openpbs");
    }
    let error = command.args(typed).exec();
    Err(Complaint::new(format!("pbs_python: cannot run python3: {}", reason(&error)), 1))
}
