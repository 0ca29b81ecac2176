//! A database's address, read as libpq reads it: a URI or `keyword=value` pairs, with a service file and a password file.

pub mod from_1;

use crate::{Result, StoreError};
use std::collections::BTreeMap;
use std::net::IpAddr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const DEFAULT_PORT: u16 = 5432;

/// Each keyword, with the environment variable that gives its default if there is one.
const KEYWORDS: &[(&str, &str)] = &[
    ("application_name", "PGAPPNAME"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("client_encoding", ""),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("dbname", "PGDATABASE"),
    ("fallback_application_name", ""),
    ("gssdelegation", ""),
    ("gssencmode", "PGGSSENCMODE"),
    ("gsslib", ""),
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("keepalives", ""),
    ("keepalives_count", ""),
    ("keepalives_idle", ""),
    ("keepalives_interval", ""),
    ("krbsrvname", ""),
    ("load_balance_hosts", ""),
    ("options", "PGOPTIONS"),
    ("passfile", "PGPASSFILE"),
    ("password", "PGPASSWORD"),
    ("port", "PGPORT"),
    ("replication", ""),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("service", "PGSERVICE"),
    ("servicefile", "PGSERVICEFILE"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("sslcert", "PGSSLCERT"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("sslcompression", ""),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslkey", "PGSSLKEY"),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslpassword", ""),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslsni", "PGSSLSNI"),
    ("target_session_attrs", ""),
    ("tcp_user_timeout", ""),
    ("user", "PGUSER"),
];

/// The keywords whose values are paths.
const PATHS: [&str; 7] = ["passfile", "servicefile", "sslcert", "sslcrl", "sslcrldir", "sslkey", "sslrootcert"];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Address(BTreeMap<String, String>);

/// One of the servers that an address lists.
#[derive(Debug, PartialEq, Eq)]
pub struct Endpoint {
    /// A host's name, a folder that holds a socket, or `@` and an abstract socket's name.
    pub host: String,
    /// Given in place of a look-up of `host`.
    pub ip: Option<IpAddr>,
    pub port: u16,
}

impl Endpoint {
    pub fn is_unix(&self) -> bool {
        self.ip.is_none() && self.host.starts_with(['/', '@'])
    }
}

/// No message quotes a keyword or a value that is wrong, since a slip can make either of a part of the password.
pub fn invalid(why: impl std::fmt::Display) -> StoreError {
    StoreError::BadAddress(why.to_string())
}

fn default_socket_folder() -> &'static str {
    const OF_PACKAGES: &str = "/var/run/postgresql";
    if Path::new(OF_PACKAGES).is_dir() { OF_PACKAGES } else { "/tmp" }
}

fn decode(text: &str) -> Result<String> {
    let decoded = percent_encoding::percent_decode_str(text).decode_utf8();
    Ok(decoded.map_err(|_| invalid("a %-escape in it is not UTF-8"))?.into())
}

/// The text up to the first `end` that has no backslash before it, and what follows that if there is one.
fn unescape_until(text: &str, is_end: impl Fn(char) -> bool) -> (String, Option<&str>) {
    let mut value = String::new();
    let mut rest = text.chars();
    while let Some(next) = rest.next() {
        match next {
            '\\' => value.extend(rest.next()),
            _ if is_end(next) => return (value, Some(rest.as_str())),
            _ => value.push(next),
        }
    }
    (value, None)
}

impl Address {
    /// With what its service adds.
    pub fn read(text: &str) -> Result<Self> {
        Self::parse(text)?.with_service()
    }

    fn parse(text: &str) -> Result<Self> {
        let mut address = Self::default();
        match text.strip_prefix("postgresql://").or(text.strip_prefix("postgres://")) {
            Some(rest) => address.add_uri(rest)?,
            None => address.add_pairs(text)?,
        }
        Ok(address)
    }

    fn set(&mut self, keyword: &str, value: &str) -> Result<()> {
        let (keyword, value) = match (keyword, value) {
            ("ssl", "true") | ("requiressl", "1") => ("sslmode", "require"),
            ("requiressl", _) => ("sslmode", "prefer"),
            ("keepalives_retries", _) => ("keepalives_count", value),
            other => other,
        };
        if !KEYWORDS.iter().any(|(known, _)| *known == keyword) {
            if keyword.chars().all(|letter| letter.is_ascii_lowercase() || letter == '_') {
                return Err(invalid("it has a keyword that libpq does not know"));
            }
            return Err(invalid("it must begin with postgresql:// or consist of keyword=value pairs"));
        }
        self.0.insert(keyword.into(), value.into());
        Ok(())
    }

    fn add_pairs(&mut self, mut rest: &str) -> Result<()> {
        while !rest.trim().is_empty() {
            let (keyword, after) = rest.split_once('=').ok_or_else(|| invalid("a word in it has no = after it"))?;
            let value;
            if let Some(quoted) = after.trim_start().strip_prefix('\'') {
                let (text, following) = unescape_until(quoted, |next| next == '\'');
                value = text;
                rest = following.ok_or_else(|| invalid("a quote in it is not closed"))?;
            } else {
                let (text, following) = unescape_until(after.trim_start(), char::is_whitespace);
                value = text;
                rest = following.unwrap_or_default();
            }
            self.set(keyword.trim(), &value)?;
        }
        Ok(())
    }

    fn add_uri(&mut self, mut rest: &str) -> Result<()> {
        let mut parts = Vec::new();
        if let Some((account, after)) = rest.split_once('@').filter(|(account, _)| !account.contains('/')) {
            let (user, password) = account.split_once(':').unwrap_or((account, ""));
            parts.extend([("user", user.to_owned()), ("password", password.to_owned())]);
            rest = after;
        }
        let (location, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (servers, database) = location.split_once('/').unwrap_or((location, ""));
        let mut hosts = Vec::new();
        let mut ports = Vec::new();
        for server in servers.split(',') {
            let (host, port) = match server.strip_prefix('[') {
                Some(bracketed) => bracketed.split_once(']').ok_or_else(|| invalid("a [ in it is not closed"))?,
                None => server.split_once(':').unwrap_or((server, "")),
            };
            hosts.push(host);
            ports.push(port.trim_start_matches(':'));
        }
        parts.extend([("host", hosts.join(",")), ("port", ports.join(",")), ("dbname", database.to_owned())]);
        for (keyword, value) in parts.iter().filter(|(_, value)| !value.is_empty()) {
            self.set(keyword, &decode(value)?)?;
        }
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (keyword, value) = pair.split_once('=').ok_or_else(|| invalid("a parameter in it has no ="))?;
            self.set(&decode(keyword)?, &decode(value)?)?;
        }
        Ok(())
    }

    fn with_service(mut self) -> Result<Self> {
        let Some(name) = self.get("service") else { return Ok(self) };
        let heading = format!("[{name}]");
        let of_packages = ["/etc/postgresql-common", "/etc/sysconfig/pgsql", "/etc"].map(PathBuf::from);
        let folders = std::env::var_os("PGSYSCONFDIR").map_or(of_packages.to_vec(), |folder| vec![folder.into()]);
        let shared = folders.into_iter().map(|folder| folder.join("pg_service.conf"));
        let mut texts =
            self.file("servicefile", ".pg_service.conf").into_iter().chain(shared).flat_map(std::fs::read_to_string);
        let text = texts.find(|text| text.lines().any(|line| line.trim() == heading));
        let text = text.ok_or_else(|| invalid(format!("no service file defines {heading}")))?;
        let section = text.lines().map(str::trim).skip_while(|line| *line != heading).skip(1);
        let mut service = Self::default();
        for line in section.take_while(|line| !line.starts_with('[')) {
            if !line.is_empty() && !line.starts_with('#') {
                let (keyword, value) =
                    line.split_once('=').ok_or_else(|| invalid(format!("a line of {heading} has no =")))?;
                service.set(keyword.trim(), value.trim())?;
            }
        }
        service.0.append(&mut self.0);
        Ok(service)
    }

    /// An empty value means the default.
    pub fn get(&self, keyword: &str) -> Option<&str> {
        self.0.get(keyword).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// None unless it is above zero.
    pub fn positive(&self, keyword: &str) -> Result<Option<u32>> {
        let Some(text) = self.get(keyword) else { return Ok(None) };
        let number: i32 = text.trim().parse().map_err(|_| invalid(format!("{keyword} must be a whole number")))?;
        Ok(u32::try_from(number).ok().filter(|number| *number > 0))
    }

    /// The value, which must be one of these. The first is the default.
    pub fn choice(&self, keyword: &str, choices: &[&'static str]) -> Result<&'static str> {
        let value = self.get(keyword).unwrap_or(choices[0]);
        let found = choices.iter().copied().find(|choice| choice.eq_ignore_ascii_case(value));
        found.ok_or_else(|| invalid(format!("{keyword} must be one of {}", choices.join(", "))))
    }

    /// The file that the keyword names, or else the one in this account's home directory.
    pub fn file(&self, keyword: &str, in_home: &str) -> Option<PathBuf> {
        self.get(keyword).map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(in_home)))
    }

    pub fn user(&self) -> Result<String> {
        let own = || Some(nix::unistd::User::from_uid(nix::unistd::geteuid()).ok()??.name);
        self.get("user").map(String::from).or_else(own).ok_or_else(|| invalid("it must name a user"))
    }

    pub fn database(&self) -> Result<String> {
        self.get("dbname").map_or_else(|| self.user(), |name| Ok(name.into()))
    }

    pub fn endpoints(&self) -> Result<Vec<Endpoint>> {
        let list = |keyword| self.get(keyword).map(|text| Vec::from_iter(text.split(','))).unwrap_or_default();
        let hosts = list("host");
        let ips = list("hostaddr");
        let ports = list("port");
        let count = hosts.len().max(ips.len()).max(1);
        let fits = |list: &[&str]| list.is_empty() || list.len() == count;
        if !(fits(&hosts) && fits(&ips) && (fits(&ports) || ports.len() == 1)) {
            return Err(invalid("its lists of hosts, addresses and ports differ in length"));
        }
        let mut endpoints = Vec::new();
        for position in 0..count {
            let host = hosts.get(position).copied().filter(|text| !text.is_empty());
            let ip = ips.get(position).copied().filter(|text| !text.is_empty());
            let port = ports.get(position).or(ports.first()).filter(|text| !text.is_empty());
            let port = port.map_or(Ok(DEFAULT_PORT), |text| text.trim().parse());
            endpoints.push(Endpoint {
                host: host.or(ip).unwrap_or_else(|| default_socket_folder()).into(),
                ip: ip.map(str::parse).transpose().map_err(|_| invalid("hostaddr must be a numeric address"))?,
                port: port.map_err(|_| {
                    invalid("a port must be a number up to 65535; in a URI, write a password's / as %2F")
                })?,
            });
        }
        Ok(endpoints)
    }

    /// From the address, or else from the password file, unless other accounts have access to that.
    pub fn password(&self, endpoint: &Endpoint) -> Option<String> {
        if let Some(password) = self.get("password") {
            return Some(password.into());
        }
        let file = self.file("passfile", ".pgpass")?;
        if file.metadata().ok()?.mode() & 0o077 != 0 {
            return None;
        }
        let host = if endpoint.host == default_socket_folder() { "localhost" } else { &endpoint.host };
        let wanted = [host.to_owned(), endpoint.port.to_string(), self.database().ok()?, self.user().ok()?];
        let password_in = |mut rest: &str| {
            for value in &wanted {
                let (field, following) = unescape_until(rest, |next| next == ':');
                if field != *value && !rest.starts_with("*:") {
                    return None;
                }
                rest = following?;
            }
            Some(unescape_until(rest, |next| next == ':').0)
        };
        std::fs::read_to_string(file).ok()?.lines().find_map(password_in)
    }

    fn to_pairs(&self) -> String {
        let quote = |value: &str| value.replace('\\', "\\\\").replace('\'', "\\'");
        Vec::from_iter(self.0.iter().map(|(keyword, value)| format!("{keyword}='{}'", quote(value)))).join(" ")
    }
}

/// An address that means in any process what this one means here and now. A daemon has neither the `PG` variables nor
/// the working directory of the shell in which the address was typed.
pub fn self_contained(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<String> {
    let typed = Address::parse(text)?;
    let defaults = KEYWORDS.iter().filter(|(_, name)| !name.is_empty());
    let defaults = Vec::from_iter(defaults.filter_map(|(keyword, name)| Some((*keyword, variable(name)?))));
    let mut address = typed.clone();
    for (keyword, value) in defaults.iter().filter(|(keyword, _)| keyword.starts_with("service")) {
        address.0.entry((*keyword).into()).or_insert(value.clone());
    }
    let given = address.clone().with_service()?;
    for (keyword, value) in defaults.into_iter().filter(|(keyword, _)| !given.0.contains_key(*keyword)) {
        address.0.insert(keyword.into(), value);
    }
    for keyword in PATHS {
        if let Some(path) = address.get(keyword).filter(|path| *path != "system") {
            let path = std::path::absolute(path).map_err(invalid)?;
            address.set(keyword, &path.to_string_lossy())?;
        }
    }
    Ok(if address == typed { text.into() } else { address.to_pairs() })
}

/// None if a part of the password may have been taken for a name.
fn describe(text: &str) -> Option<String> {
    let address = Address::read(text).ok()?;
    let hosts = Vec::from_iter(address.endpoints().ok()?.into_iter().map(|endpoint| endpoint.host));
    let database = address.database().ok()?;
    let mut names = hosts.iter().map(|host| host.strip_prefix('@').unwrap_or(host)).chain([database.as_str()]);
    if names.any(|name| name.contains(['@', '='])) {
        return None;
    }
    Some(format!("{database} of PostgreSQL at {}", hosts.join(" or ")))
}

pub fn without_secrets(text: &str) -> String {
    describe(text).unwrap_or_else(|| "of PostgreSQL".into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::fs::PermissionsExt;

    #[test]
    fn both_forms_are_read() {
        for (text, expected) in [
            ("postgresql://", ""),
            ("postgres://me:p%40ss@db:5433/jobs", "dbname='jobs' host='db' password='p@ss' port='5433' user='me'"),
            (
                "postgresql://[2001:db8::1]:1,two/jobs?ssl=true",
                "dbname='jobs' host='2001:db8::1,two' port='1,' sslmode='require'",
            ),
            ("postgresql://%2Frun%2Fpg/jobs?options=-c%20a%3Db", "dbname='jobs' host='/run/pg' options='-c a=b'"),
            ("postgresql://one/jobs?host=two&user=a@b", "dbname='jobs' host='two' user='a@b'"),
            (r"host = db password='it\'s a \\' user=a\ b host=last", r"host='last' password='it\'s a \\' user='a b'"),
        ] {
            assert_eq!(Address::parse(text).unwrap().to_pairs(), expected, "{text}");
            assert_eq!(Address::parse(expected).unwrap(), Address::parse(text).unwrap());
        }
    }

    #[test]
    fn a_password_is_never_shown() {
        assert_eq!(without_secrets("postgresql://me:hush@one,two/jobs"), "jobs of PostgreSQL at one or two");
        for text in ["mysql://me:hush@db/jobs?a=b", "password=a hush", "password='hush", "postgresql://me:hush/@db"] {
            let refusal = Address::read(text).and_then(|address| address.endpoints()).unwrap_err();
            assert!(!refusal.to_string().contains("hush"), "{refusal}");
        }
        assert!(!Address::read("password=a hush=b").unwrap_err().to_string().contains("hush"));
        for text in [
            "postgresql://me:ab/hush@db/jobs",
            "postgresql://me:12/hush@db/jobs",
            "postgresql://me:ab@hush@db/jobs",
            "postgresql://db/jobs&password=hush",
            "password='hush",
        ] {
            assert_eq!(without_secrets(text), "of PostgreSQL", "{text}");
        }
    }

    #[test]
    fn the_address_outranks_its_service_and_that_the_environment() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "[other]\nuser=no\n[jobs]\n# note\nhost=db\nport=1\n[last]\ndbname=no\n").unwrap();
        let variable = |name: &str| match name {
            "PGSERVICEFILE" => Some(file.path().display().to_string()),
            "PGHOST" | "PGUSER" => Some("inherited".into()),
            _ => None,
        };
        let address = Address::read(&self_contained("service=jobs port=2 sslrootcert=ca", variable).unwrap()).unwrap();
        assert_eq!(address.endpoints().unwrap(), [Endpoint { host: "db".into(), ip: None, port: 2 }]);
        assert_eq!(address.database().unwrap(), "inherited");
        assert!(address.get("sslrootcert").unwrap().starts_with('/'));
        assert_eq!(self_contained("postgresql://me@db", variable).unwrap().matches("inherited").count(), 0);
    }

    #[test]
    fn the_first_matching_line_of_a_private_password_file_counts() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "db:1:*:me:wrong\ndb:5432:*:me:a\\:b\n*:*:*:*:late\n").unwrap();
        let address = Address::read(&format!("host=db user=me passfile={}", file.path().display())).unwrap();
        let endpoint = &address.endpoints().unwrap()[0];
        assert_eq!(address.password(endpoint).unwrap(), "a:b");
        std::fs::set_permissions(&file, PermissionsExt::from_mode(0o644)).unwrap();
        assert_eq!(address.password(endpoint), None);
    }
}
