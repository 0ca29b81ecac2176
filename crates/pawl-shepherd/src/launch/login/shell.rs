//! The kinds of shell that a job can log in with, and how to quote a word for each.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Bourne,
    C,
    Fish,
}

/// Without a version, as in `ksh93` or `zsh-5.9`.
pub fn name(shell: &Path) -> Option<&str> {
    let is_of_version = |letter: char| letter.is_ascii_digit() || matches!(letter, '.' | '-');
    Some(shell.file_name()?.to_str()?.trim_end_matches(is_of_version))
}

/// The option for a shell that would read a profile even for a script. That may be the profile that replaces it.
pub fn no_profiles(shell: &Path) -> Option<&'static str> {
    match Syntax::of(shell)? {
        Syntax::Fish => Some("--no-config"),
        Syntax::C => Some("-f"),
        Syntax::Bourne => (name(shell) == Some("zsh")).then_some("-f"),
    }
}

impl Syntax {
    /// None for a program that is not a known shell.
    pub fn of(shell: &Path) -> Option<Self> {
        match name(shell)? {
            "sh" | "bash" | "dash" | "ash" | "ksh" | "mksh" | "lksh" | "pdksh" | "zsh" | "yash" => Some(Self::Bourne),
            "csh" | "tcsh" | "bsd-csh" => Some(Self::C),
            "fish" => Some(Self::Fish),
            _ => None,
        }
    }

    /// Code that stands for exactly these words.
    pub fn quote(self, words: &[impl AsRef<OsStr>]) -> Vec<u8> {
        quote_with(words, if self == Self::C { b"'\\\n'" } else { b"'\n'" })
    }
}

/// Every shell reads this quoting alike, except for a newline, which is written as `newline`.
pub fn quote_with(words: &[impl AsRef<OsStr>], newline: &[u8]) -> Vec<u8> {
    let is_special = |byte: &u8| b"'\\!\n".contains(byte);
    let mut code = Vec::new();
    for word in words {
        let word = word.as_ref().as_bytes();
        if !code.is_empty() {
            code.push(b' ');
        }
        if word.is_empty() {
            code.extend(b"''");
        }
        for run in word.chunk_by(|one, next| !is_special(one) && !is_special(next)) {
            match run {
                b"\n" => code.extend(newline),
                [byte] if is_special(byte) => code.extend([b'\\', *byte]),
                _ => code.extend([b"'", run, b"'"].concat()),
            }
        }
    }
    code
}

/// The shell to log in with: the job's choice, else the owner's, else `/bin/sh`.
pub fn login_shell(chosen: Option<&str>, owners: &Path) -> PathBuf {
    chosen
        .map(Path::new)
        .into_iter()
        .chain([owners])
        .find(|shell| Syntax::of(shell).is_some())
        .unwrap_or(Path::new("/bin/sh"))
        .into()
}
