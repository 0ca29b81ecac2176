//! The commands, their manual pages and the `pbs` package in a home.

use crate::{LEAN_QSUB, VERSION_LINE};
use anyhow::Context;
use clap::CommandFactory;
use clap_complete::Shell;
use pawl_dialect::manuals;
use pawl_dialect::options::Manual;
use pawl_host::home::{Home, make_folder, replace_file, replace_link};
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

/// The home gets a copy of this executable, since other accounts may not reach the original.
pub fn install(home: &Home) -> anyhow::Result<()> {
    let bin = home.bin();
    let pages = home.0.join("share/man/man1");
    let package = home.python().join("pbs");
    [&bin, &pages, &package].into_iter().try_for_each(|folder| make_folder(folder, 0o755))?;
    let write = || {
        let own = Path::new("/proc/self/exe");
        let installed = bin.join("pawl");
        for link in manuals::ALL.iter().map(|manual| bin.join(manual.name)).filter(|link| !link.is_symlink()) {
            symlink("pawl", link)?;
        }
        choose_qsub(&bin)?;
        if is_copy(&installed, own)? {
            return Ok(());
        }
        write_pages(&pages)?;
        pawl_hooks::PACKAGE
            .iter()
            .try_for_each(|(name, text)| replace_file(&package.join(name), text.as_bytes(), 0o644))?;
        copy(own, &installed)
    };
    write().with_context(|| format!("cannot install the commands in {}", bin.display()))
}

fn is_copy(copy: &Path, original: &Path) -> io::Result<bool> {
    let stamp = |path: &Path| path.metadata().and_then(|found| Ok((found.len(), found.modified()?)));
    Ok(stamp(copy).ok() == Some(stamp(original)?))
}

fn copy(original: &Path, installed: &Path) -> io::Result<()> {
    let mut original = File::open(original)?;
    let fresh = installed.with_extension("new");
    let mut copy = File::create(&fresh)?;
    io::copy(&mut original, &mut copy)?;
    copy.set_permissions(Permissions::from_mode(0o755))?;
    copy.set_modified(original.metadata()?.modified()?)?;
    fs::rename(fresh, installed)
}

/// The one beside this executable, if it has the same owner and mode, so that it is as trustworthy, and the same version.
fn lean_qsub() -> Option<PathBuf> {
    let own = std::env::current_exe().ok()?;
    let path = own.with_file_name(LEAN_QSUB);
    let [own, found] = [&own, &path].map(|path| path.symlink_metadata().ok().map(|found| (found.uid(), found.mode())));
    (own? == found? && Command::new(&path).output().ok()?.stdout == VERSION_LINE.as_bytes()).then_some(path)
}

/// Points `qsub` at the lean one or at `pawl`. A site's own link is left alone.
fn choose_qsub(bin: &Path) -> io::Result<()> {
    let link = bin.join("qsub");
    let installed = bin.join(LEAN_QSUB);
    let repoint = |from: &str, to: &str| {
        if link.read_link()? == Path::new(from) { replace_link(&link, Path::new(to)) } else { Ok(()) }
    };
    match lean_qsub() {
        Some(lean) if is_copy(&installed, &lean)? => repoint("pawl", LEAN_QSUB),
        Some(lean) => copy(&lean, &installed).and_then(|()| repoint("pawl", LEAN_QSUB)),
        None => repoint(LEAN_QSUB, "pawl").map(|()| drop(fs::remove_file(installed))),
    }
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

/// What a package holds besides the files that were compiled.
pub fn write_package_files(root: &Path) -> anyhow::Result<()> {
    let folder = |name: &str| fs::create_dir_all(root.join(name)).map(|()| root.join(name));
    write_pages(&folder("usr/share/man/man1")?)?;
    let (bin, exec) = (folder("usr/bin")?, folder("usr/lib/pawl/bin")?);
    for manual in manuals::ALL {
        let target = if manual.name == "qsub" { LEAN_QSUB } else { "pawl" };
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

/// A PBS command, as far as a shell needs to know it.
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
