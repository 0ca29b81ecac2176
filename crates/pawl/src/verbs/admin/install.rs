//! The commands, their manual pages and the `pbs` package in a home.

use crate::home::executable::{copy, is_copy};
use crate::lean_qsub;
use anyhow::Context;
use clap::CommandFactory;
use clap_complete::Shell;
use pawl_dialect::manuals;
use pawl_dialect::options::Manual;
use pawl_host::home::{Home, make_folder, replace_file};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::Path;

/// The home gets a copy of this executable, since other accounts may not reach the original.
pub fn install(home: &Home) -> anyhow::Result<()> {
    let bin = home.bin();
    let pages = home.0.join("share/man/man1");
    let package = home.python().join("pbs");
    for folder in [&bin, &pages, &package] {
        make_folder(folder, 0o755)?;
    }
    let write = || {
        let own = Path::new("/proc/self/exe");
        let installed = bin.join("pawl");
        for link in manuals::ALL.iter().map(|manual| bin.join(manual.name)).filter(|link| !link.is_symlink()) {
            symlink("pawl", link)?;
        }
        lean_qsub::install(&bin)?;
        if is_copy(&installed, own)? {
            return Ok(());
        }
        write_pages(&pages)?;
        for (name, text) in pawl_hooks::PACKAGE {
            replace_file(&package.join(name), text.as_bytes(), 0o644)?;
        }
        copy(own, &installed)
    };
    write().with_context(|| format!("cannot install the commands in {}", bin.display()))
}

fn write_pages(folder: &Path) -> io::Result<()> {
    clap_mangen::generate_to(crate::verbs::Cli::command(), folder)?;
    for manual in
        manuals::ALL.iter().copied().chain([&crate::verbs::jobs::run::MANUAL, &crate::verbs::jobs::check::MANUAL])
    {
        fs::write(folder.join(format!("{}.1", manual.name.replace(' ', "-"))), manual.man_page())?;
    }
    Ok(())
}

/// Writes the links, manual pages and shell completions of a package.
pub fn write_package_files(root: &Path) -> anyhow::Result<()> {
    let folder = |name: &str| fs::create_dir_all(root.join(name)).map(|()| root.join(name));
    write_pages(&folder("usr/share/man/man1")?)?;
    let bin = folder("usr/bin")?;
    let exec = folder("usr/lib/pawl/bin")?;
    for manual in manuals::ALL {
        let target = if manual.name == "qsub" { lean_qsub::NAME } else { "pawl" };
        symlink(target, bin.join(manual.name))?;
        symlink(Path::new("../../../bin").join(target), exec.join(manual.name))?;
    }
    for mut command in manuals::ALL.iter().map(|manual| completed(manual)).chain([crate::verbs::Cli::command()]) {
        let name = command.get_name().to_owned();
        for (shell, path) in [
            (Shell::Bash, folder("usr/share/bash-completion/completions")?.join(&name)),
            (Shell::Zsh, folder("usr/share/zsh/vendor-completions")?.join(format!("_{name}"))),
            (Shell::Fish, folder("usr/share/fish/vendor_completions.d")?.join(format!("{name}.fish"))),
        ] {
            clap_complete::generate(shell, &mut command, &name, &mut File::create(path)?);
        }
    }
    Ok(())
}

/// A PBS command's options, in the form from which shell completions are generated.
fn completed(manual: &Manual) -> clap::Command {
    let mut seen = std::collections::BTreeSet::new();
    let options =
        manual.options.iter().copied().flatten().filter(|option| !option.is_refused && seen.insert(option.flag));
    let arguments = options.map(|option| {
        let action = if option.value.is_empty() { clap::ArgAction::Count } else { clap::ArgAction::Append };
        let argument = clap::Arg::new(option.flag).help(option.help).action(action);
        match option.flag.parse::<char>() {
            Ok(letter) => argument.short(letter),
            Err(_) => argument.long(option.flag),
        }
    });
    let operands = clap::Arg::new("operand").num_args(0..).value_hint(clap::ValueHint::FilePath).value_name("");
    clap::Command::new(manual.name).disable_help_flag(true).args(arguments).arg(operands)
}
