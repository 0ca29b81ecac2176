//! A `mailer` that is the address of an SMTP relay.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelayTls {
    /// STARTTLS if the relay offers it, whatever its certificate. With a password, this counts as `Required`.
    IfOffered,
    /// STARTTLS, with a certificate that the system trusts.
    Required,
    /// The same, but TLS begins with the connection.
    Implicit,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Relay {
    pub host: String,
    pub port: u16,
    pub tls: RelayTls,
}

impl Relay {
    /// None for a mailer that is a program. An error never quotes the text, which may hold a password.
    pub fn parse(mailer: &str) -> Result<Option<Self>, &'static str> {
        const EXPECTED: &str = "expected smtp://HOST[:PORT][?tls=required] or smtps://HOST[:PORT]";
        let Some((scheme, rest)) = mailer.split_once("://").filter(|_| !mailer.starts_with('/')) else {
            let is_mistyped =
                ["smtp:", "smtps:", "smtp/", "smtps/"].iter().any(|lead| mailer.to_ascii_lowercase().starts_with(lead));
            return if is_mistyped { Err(EXPECTED) } else { Ok(None) };
        };
        if rest.contains('@') {
            return Err(
                "every user can read the mailer; put the account and its password in server_priv/smtp_credentials",
            );
        }
        let (address, option) = rest.split_once('?').unwrap_or((rest, ""));
        let tls = match (scheme, option) {
            ("smtp", "") => RelayTls::IfOffered,
            ("smtp", "tls=required") => RelayTls::Required,
            ("smtps", "") => RelayTls::Implicit,
            _ => return Err(EXPECTED),
        };
        let address = address.trim_end_matches('/');
        let (host, port) = match address.rsplit_once(':').filter(|_| !address.ends_with(']')) {
            Some((host, port)) => (host, port.parse().map_err(|_| EXPECTED)?),
            None if tls == RelayTls::Implicit => (address, 465),
            None => (address, 25),
        };
        let host = host.trim_matches(['[', ']']);
        if host.is_empty() || host.contains('/') {
            return Err(EXPECTED);
        }
        Ok(Some(Self { host: host.into(), port, tls }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_relay_has_a_host_and_no_password() {
        let relay = |host: &str, port, tls| Ok(Some(Relay { host: host.into(), port, tls }));
        assert_eq!(Relay::parse("/usr/sbin/sendmail"), Ok(None));
        assert_eq!(Relay::parse("smtp://mx/"), relay("mx", 25, RelayTls::IfOffered));
        assert_eq!(Relay::parse("smtp://[::1]:587?tls=required"), relay("::1", 587, RelayTls::Required));
        assert_eq!(Relay::parse("smtps://[::1]"), relay("::1", 465, RelayTls::Implicit));
        for text in [
            "smtp://",
            "smtp://mx:mail",
            "smtp://mx?tls=no",
            "http://mx",
            "smtp://pbs:secret@mx",
            "smtp:/127.0.0.1",
            "SMTPS:mx",
            "smtp//mx",
        ] {
            assert!(Relay::parse(text).is_err(), "{text}");
        }
    }
}
