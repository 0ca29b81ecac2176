//! An address that Pawl 0.1.0 stored, which tokio-postgres read by rules that are not libpq's.

use super::Address;
use std::net::IpAddr;
use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, Host, SslMode, SslNegotiation};

/// It did without TLS only if it was told to, or if every server was on this host. With TLS it always checked the
/// server's certificate and name against the system's authorities.
fn used_tls(config: &Config) -> bool {
    let is_local = |host: &Host| match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()),
        Host::Unix(_) => true,
    };
    let are_local = config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
    match config.get_ssl_mode() {
        SslMode::Disable => false,
        SslMode::Prefer => !are_local,
        _ => true,
    }
}

fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(",")
}

/// An address that means to libpq what this one meant to Pawl 0.1.0. None if that could not have used it. The timeouts and
/// the application's name are left out, since it ignored them.
pub fn convert(text: &str) -> Option<String> {
    let config: Config = text.parse().ok()?;
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        return None;
    }
    let mut address = Address::default();
    let mut put = |keyword: &str, value: &str| {
        if !value.is_empty() {
            address.0.insert(keyword.into(), value.into());
        }
    };
    let hosts = config.get_hosts().iter().map(|host| match host {
        Host::Tcp(name) => name.clone(),
        Host::Unix(folder) => folder.display().to_string(),
    });
    put("host", &list(hosts));
    put("hostaddr", &list(config.get_hostaddrs()));
    put("port", &list(config.get_ports()));
    put("user", config.get_user().unwrap_or_default());
    put("password", str::from_utf8(config.get_password().unwrap_or_default()).ok()?);
    put("dbname", config.get_dbname().unwrap_or_default());
    put("options", config.get_options().unwrap_or_default());
    put("keepalives_count", &list(config.get_keepalives_retries()));
    if !config.get_keepalives() {
        put("keepalives", "0");
    }
    match config.get_channel_binding() {
        ChannelBinding::Disable => put("channel_binding", "disable"),
        ChannelBinding::Require => put("channel_binding", "require"),
        _ => {}
    }
    if used_tls(&config) {
        put("sslmode", "verify-full");
        put("sslrootcert", "system");
        put("sslcertmode", "disable");
        if config.get_ssl_negotiation() == SslNegotiation::Direct {
            put("sslnegotiation", "direct");
        }
    } else {
        put("sslmode", "disable");
    }
    Some(address.to_pairs())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn converted(text: &str) -> Address {
        Address::read(&convert(text).unwrap()).unwrap()
    }

    #[test]
    fn tls_is_verified_wherever_it_was_used() {
        for text in [
            "postgresql://pawl@db/pawl",
            "postgresql://pawl@db/pawl?sslmode=prefer",
            "postgresql://pawl@localhost/pawl?sslmode=require",
            "host=localhost,db",
            "host=localhost hostaddr=192.0.2.1",
        ] {
            let address = converted(text);
            assert_eq!(address.get("sslmode"), Some("verify-full"), "{text}");
            assert_eq!(address.get("sslrootcert"), Some("system"), "{text}");
        }
        for text in ["postgresql://db/pawl?sslmode=disable", "postgresql://[::1],localhost/pawl", "host=/run/pg"] {
            assert_eq!(converted(text).get("sslmode"), Some("disable"), "{text}");
        }
    }

    #[test]
    fn it_is_read_by_the_old_rules() {
        assert_eq!(
            convert("postgresql://pawl:ab/c'd@db/jobs?host=two&port=1&sslmode=disable&target_session_attrs=read-only")
                .unwrap(),
            r"dbname='jobs' host='db,two' password='ab/c\'d' port='5432,1' sslmode='disable' user='pawl'"
        );
        assert_eq!(convert("host=db sslmode=verify-ca"), None);
    }
}
