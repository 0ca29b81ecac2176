//! Shell code that has a script or a command run once, in the login shell or in one that a profile starts.

use super::restore_path;
use super::shell::{self, Syntax};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

pub fn quote_path(path: &Path) -> String {
    String::from_utf8_lossy(&Syntax::Bourne.quote(&[path])).into_owned()
}

/// dash would drop the functions that bash has exported, and `module` is one.
pub fn bourne_shell() -> &'static str {
    if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" }
}

/// Both paths are quoted.
pub struct StartCode {
    start_file: String,
    status_file: String,
}

impl StartCode {
    pub fn new(start_file: &Path, status_file: &Path) -> Self {
        Self { start_file: quote_path(start_file), status_file: quote_path(status_file) }
    }

    /// A shell that a profile has started without `exec` has already run the script by the time the profile returns.
    pub fn unless_begun(&self, syntax: Syntax) -> String {
        let Self { start_file, status_file } = self;
        let is_empty = format!("[ ! -s {start_file} ] && [ -e {start_file} ]");
        match syntax {
            Syntax::Bourne => format!("if {is_empty}; then exec /bin/sh {status_file}; fi; "),
            Syntax::C => format!("if (-z {start_file}) exec /bin/sh {status_file}; "),
            Syntax::Fish => format!("if {is_empty}; exec /bin/sh {status_file}; end; "),
        }
    }

    /// Each is built into its shell, and works under `noclobber`.
    pub fn mark_begun(&self, syntax: Syntax) -> String {
        match syntax {
            Syntax::Bourne => format!(": >|{} || exit; ", self.start_file),
            Syntax::C => format!(": >! {}; ", self.start_file),
            Syntax::Fish => format!("true >{}; or exit; ", self.start_file),
        }
    }

    /// One line that shells of every kind read alike. It hands over to a Bourne shell, and tells that its own name in `$0`.
    /// `choice` sets `$@` to what goes before `words`, `input` is a redirection, and `is_child` is the test for a shell
    /// that is not the login shell's process.
    pub fn for_another_shell(&self, choice: &str, words: &[OsString], input: &str, is_child: &str) -> Vec<u8> {
        let before =
            format!("{}{}{choice}set -- \"$@\" ", self.mark_begun(Syntax::Bourne), restore_path(Syntax::Bourne));
        // The last character of a new shell's IFS is a newline.
        let words = shell::quote_with(words, br#""${IFS#??}""#);
        let after = format!(
            r#"; exec {input}; [ {is_child} ] || exec "$@"; "$@"; set -- $?; echo "exit $1" >{}; exit $1"#,
            self.status_file
        );
        let code = OsString::from_vec([before.as_bytes(), &words, after.as_bytes()].concat());
        [b"exec ", bourne_shell().as_bytes(), b" -c ", &Syntax::Bourne.quote(&[code]), br#" "$0""#].concat()
    }
}
