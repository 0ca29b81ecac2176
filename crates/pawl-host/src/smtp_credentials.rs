//! `server_priv/smtp_credentials`, which has lines of `HOST[:PORT] USER PASSWORD`.
//!
//! Each line names its host, so that a manager who changes `mailer` cannot have the password sent elsewhere. No message
//! quotes the file, since any word of a mistyped line may be the password.

use anyhow::{Context, anyhow};
use pawl_model::site::Relay;
use std::path::Path;

#[derive(Debug, PartialEq, Eq)]
pub enum Login {
    /// The file is missing, or has no entries.
    NotWanted,
    /// It has entries, but none for this relay. This holds a sentence that says so.
    Unmatched(String),
    Account {
        user: String,
        password: String,
    },
}

struct Entry<'a> {
    /// The host and any port, also if they were copied from `mailer` with the rest of the URL.
    address: &'a str,
    user: &'a str,
    password: &'a str,
}

impl<'a> Entry<'a> {
    fn parse(line: &'a str) -> Result<Self, &'static str> {
        const MALFORMED: &str = "is not HOST[:PORT] USER PASSWORD";
        if line.contains([char::REPLACEMENT_CHARACTER, '\0']) {
            return Err("is not text in UTF-8");
        }
        let (first, rest) = line.split_once(char::is_whitespace).ok_or(MALFORMED)?;
        let (user, password) = rest.trim_start().split_once(char::is_whitespace).ok_or(MALFORMED)?;
        let address = first.split_once("://").map_or(first, |(_, rest)| rest);
        let address = address.split(['/', '?']).next().unwrap_or_default();
        Ok(Self { address, user, password: password.trim_start() })
    }
}

pub fn read(file: &Path, relay: &Relay) -> anyhow::Result<Login> {
    let bytes = crate::home::read_secret(file).with_context(|| format!("cannot use {}", file.display()))?;
    find(&String::from_utf8_lossy(&bytes.unwrap_or_default()), file, relay)
}

fn find(text: &str, file: &Path, relay: &Relay) -> anyhow::Result<Login> {
    let mut entries = Vec::new();
    let mut first_fault = None;
    for (index, line) in text.trim_start_matches('\u{feff}').lines().map(str::trim).enumerate() {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        match Entry::parse(line) {
            Ok(entry) => entries.push(entry),
            Err(why) => first_fault = first_fault.or(Some((index + 1, why))),
        }
    }
    let Relay { host, port, .. } = relay;
    // A line with the port comes before one for the whole host.
    for address in [format!("{host}:{port}"), format!("[{host}]:{port}"), host.clone(), format!("[{host}]")] {
        if let Some(entry) = entries.iter().find(|entry| entry.address.eq_ignore_ascii_case(&address)) {
            return Ok(Login::Account { user: entry.user.into(), password: entry.password.into() });
        }
    }
    let file = file.display();
    match first_fault {
        Some((number, why)) => Err(anyhow!("line {number} of {file} {why}")),
        None if entries.is_empty() => Ok(Login::NotWanted),
        None => Ok(Login::Unmatched(format!(
            "the server does not log in, as no line of {file} begins with {host} or {host}:{port}"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn login(text: &str, mailer: &str) -> Result<Login, String> {
        find(text, Path::new("FILE"), &Relay::parse(mailer).unwrap().unwrap()).map_err(|error| error.to_string())
    }

    #[test]
    fn a_line_is_read_as_people_type_it() {
        let account = Ok(Login::Account { user: "pbs".into(), password: "open sesame".into() });
        for text in [
            "mx pbs open sesame",
            "MX:587 pbs open sesame\n",
            "[mx]:587 pbs open sesame\n",
            "smtp://mx:587?tls=required pbs open sesame\n",
            "\u{feff}mx pbs open sesame\r\n",
            "\u{feff}# relay\r\n\r\n  mx\tpbs  open sesame \t\r\n",
            "mx other secret\nmx:25 other secret\nodd\nmx:587 pbs open sesame",
        ] {
            assert_eq!(login(text, "smtp://mx:587"), account, "{text:?}");
        }
        for address in ["::1", "[::1]", "[::1]:465"] {
            assert_eq!(login(&format!("{address} pbs open sesame"), "smtps://[::1]"), account, "{address}");
        }
    }

    #[test]
    fn a_file_that_gives_no_account_says_why() {
        let login = |text: &str| login(text, "smtp://mx:587");
        assert_eq!(login("# none yet\n"), Ok(Login::NotWanted));
        let why = "the server does not log in, as no line of FILE begins with mx or mx:587";
        for text in ["mx:25 pbs secret", "mx.example.org pbs secret", "machine mx login pbs password secret"] {
            assert_eq!(login(text), Ok(Login::Unmatched(why.into())), "{text}");
        }
        assert_eq!(login("\n[mx]:587 pbs:secret"), Err("line 2 of FILE is not HOST[:PORT] USER PASSWORD".into()));
        let latin = String::from_utf8_lossy(b"mx pbs s\xe9same");
        assert_eq!(login(&latin), Err("line 1 of FILE is not text in UTF-8".into()));
    }
}
