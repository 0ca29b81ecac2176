//! Code that reads the profiles of a login, for a shell that has been started without them. Only so can Pawl's code follow
//! them whatever they do: a profile can replace any hook that a shell would run later.

/// What a C shell reads before its history.
pub const C_FIRST: &str = "if (-r /etc/csh.cshrc) source /etc/csh.cshrc; if (-r /etc/csh.login) source /etc/csh.login; \
    if ($?tcsh && -r ~/.tcshrc) source ~/.tcshrc; if (! ($?tcsh && -r ~/.tcshrc) && -r ~/.cshrc) source ~/.cshrc; ";
pub const C_LAST: &str = "if (-r ~/.login) source ~/.login; ";

/// Without `|| :`, a profile that has set `-e` would end the shell by its last status, which it does not at a login.
pub const BASH: &str = r#"[ ! -r /etc/profile ] || . /etc/profile || :
if [ -r ~/.bash_profile ]; then . ~/.bash_profile
elif [ -r ~/.bash_login ]; then . ~/.bash_login
elif [ -r ~/.profile ]; then . ~/.profile
fi || :
"#;

/// Without `command`, an error in one file would end the one that reads it.
pub const POSIX: &str = r#"[ ! -r /etc/profile ] || command . /etc/profile
[ ! -r ~/.profile ] || command . ~/.profile
"#;

/// The variable that holds the path of Pawl's file. A shell expands `ENV` and `BASH_ENV`, so those only refer to it.
pub const FILE: &str = "PAWL_LOGIN";
/// The variable that holds the job's own value of the one that leads the shell to Pawl's file, or nothing.
pub const SAVED: &str = "PAWL_SAVED";

/// The first line of Pawl's file, which the shell has found through `variable`.
pub fn put_back(variable: &str) -> String {
    format!("{variable}=${SAVED}; [ -n \"${SAVED}\" ] || unset {variable}; unset {SAVED} {FILE}\n")
}

/// Reads the file that `name` expands to, if there is one. `name` is expanded twice, as a shell does with `ENV`.
pub fn read_named(name: &str, read: &str) -> String {
    format!("eval \"{FILE}=\\\"{name}\\\"\"; [ ! -r \"${FILE}\" ] || {read} \"${FILE}\" || :; unset {FILE}\n")
}
