//! Speaking to an SMTP relay. lettre's own transport is not used, since it does not say which recipients were refused.

use super::message::{Outgoing, Refusal};
use super::{Failure, TIME_LIMIT};
use anyhow::{Context, anyhow};
use lettre::transport::smtp::Error;
use lettre::transport::smtp::authentication::{Credentials, DEFAULT_MECHANISMS};
use lettre::transport::smtp::client::{CertificateStore, SmtpConnection, TlsParameters};
use lettre::transport::smtp::commands::{Data, Mail, Rcpt};
use lettre::transport::smtp::extension::{ClientId, Extension, MailParameter};
use pawl_model::site::{Relay, RelayTls};
use std::path::Path;

fn failure(error: Error) -> Failure {
    if error.is_permanent() { Failure::Permanent(error.into()) } else { Failure::Temporary(error.into()) }
}

/// The file has lines of `HOST USER PASSWORD`. Each names its host, so that a manager who changes `mailer` cannot have
/// the password sent elsewhere.
fn credentials(file: &Path, host: &str) -> anyhow::Result<Option<Credentials>> {
    let read = pawl_host::home::read_secret(file).with_context(|| format!("cannot use {}", file.display()))?;
    let text = String::from_utf8_lossy(&read.unwrap_or_default()).into_owned();
    for line in text
        .trim_start_matches('\u{feff}')
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        let malformed = || anyhow!("a line of {} is not HOST USER PASSWORD", file.display());
        let (own_host, rest) = line.split_once(char::is_whitespace).ok_or_else(malformed)?;
        let (user, password) = rest.trim_start().split_once(char::is_whitespace).ok_or_else(malformed)?;
        if own_host.eq_ignore_ascii_case(host) {
            return Ok(Some(Credentials::new(user.into(), password.trim_start().into())));
        }
    }
    Ok(None)
}

/// A password is sent only over TLS, to a relay whose certificate is trusted.
fn connect(relay: &Relay, credentials_file: &Path) -> anyhow::Result<SmtpConnection> {
    let credentials = credentials(credentials_file, &relay.host)?;
    let hello = ClientId::default();
    let open = |tls: Option<&TlsParameters>| {
        SmtpConnection::connect((relay.host.as_str(), relay.port), Some(TIME_LIMIT), &hello, tls, None)
    };
    if relay.tls == RelayTls::IfOffered && credentials.is_none() {
        let mut connection = open(None)?;
        // Whoever could pose as the relay could also hide its offer, so to insist on a certificate, or on a handshake
        // that works, would only lose mail.
        let unchecked = TlsParameters::builder(relay.host.clone())
            .certificate_store(CertificateStore::None)
            .dangerous_accept_invalid_certs(true)
            .build()?;
        if connection.can_starttls() && connection.starttls(&unchecked, &hello).is_err() {
            return Ok(open(None)?);
        }
        return Ok(connection);
    }
    let tls = TlsParameters::new(relay.host.clone())?;
    let mut connection = open(Some(&tls).filter(|_| relay.tls == RelayTls::Implicit))?;
    if !connection.is_encrypted() {
        connection
            .starttls(&tls, &hello)
            .context("the relay must have TLS, with a certificate that this host trusts")?;
    }
    if let Some(credentials) = credentials {
        connection.auth(DEFAULT_MECHANISMS, &credentials).context("cannot log in to the relay")?;
    }
    Ok(connection)
}

/// Leaves in `mail.to` those that should be tried again. Until the relay has seen the mail, an admin can mend any failure.
pub fn send(relay: &Relay, credentials_file: &Path, mail: &mut Outgoing) -> Result<(), Failure> {
    let mut connection = connect(relay, credentials_file).map_err(Failure::Temporary)?;
    let sent = transfer(&mut connection, mail);
    connection.abort();
    sent
}

fn transfer(connection: &mut SmtpConnection, mail: &mut Outgoing) -> Result<(), Failure> {
    let takes_utf8 = connection.server_info().supports_feature(Extension::SmtpUtfEight);
    for address in mail.to.extract_if(.., |address| !takes_utf8 && !address.for_program.is_ascii()) {
        mail.refusals.push(Refusal { to: address.for_program, why: "the relay takes only addresses in ASCII".into() });
    }
    if mail.to.is_empty() {
        return Ok(());
    }
    let is_ascii = mail.to.iter().chain([&mail.from]).all(|address| address.for_program.is_ascii());
    let options = if is_ascii { Vec::new() } else { vec![MailParameter::SmtpUtfEight] };
    connection.command(Mail::new(Some(mail.from.complete.clone()), options)).map_err(failure)?;
    let mut is_any_accepted = false;
    let mut deferred = Vec::new();
    let mut outcome = Ok(());
    for address in mail.to.clone() {
        match connection.command(Rcpt::new(address.complete.clone(), Vec::new())) {
            Ok(_) => is_any_accepted = true,
            Err(error) if error.is_permanent() => {
                mail.to.retain(|other| other.complete != address.complete);
                mail.refusals.push(Refusal { to: address.for_program, why: error.to_string() });
            }
            Err(error) if error.is_transient() => {
                deferred.push(address);
                outcome = Err(failure(error));
            }
            Err(error) => return Err(failure(error)),
        }
    }
    if is_any_accepted {
        connection.command(Data).map_err(failure)?;
        connection.message(mail.for_smtp().as_bytes()).map_err(failure)?;
    }
    mail.to = deferred;
    outcome
}
