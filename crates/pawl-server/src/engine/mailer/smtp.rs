//! Speaking to an SMTP relay. lettre's own transport is not used, since it does not say which recipients were refused.

use super::message::{Outgoing, Refusal};
use super::{Failure, TIME_LIMIT};
use anyhow::Context;
use lettre::transport::smtp::Error;
use lettre::transport::smtp::authentication::{Credentials, DEFAULT_MECHANISMS};
use lettre::transport::smtp::client::{CertificateStore, SmtpConnection, TlsParameters};
use lettre::transport::smtp::commands::{Data, Mail, Rcpt};
use lettre::transport::smtp::extension::{ClientId, Extension, MailParameter};
use pawl_host::smtp_credentials::{self, Login};
use pawl_model::site::{Relay, RelayTls};
use std::path::Path;

/// The relay's code for that is a permanent one, but an admin can mend it.
fn wants_login(error: &Error) -> bool {
    error.status().is_some_and(|code| code.to_string() == "530")
}

fn failure(error: Error) -> Failure {
    if error.is_permanent() && !wants_login(&error) {
        Failure::Permanent(error.into())
    } else {
        Failure::Temporary(error.into())
    }
}

/// A password is sent only over TLS, to a relay whose certificate is trusted.
fn connect(relay: &Relay, login: &Login) -> anyhow::Result<SmtpConnection> {
    let credentials = match login {
        Login::Account { user, password } => Some(Credentials::new(user.clone(), password.clone())),
        Login::NotWanted | Login::Unmatched(_) => None,
    };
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
    let login = smtp_credentials::read(credentials_file, relay).map_err(Failure::Temporary)?;
    let mut connection = connect(relay, &login).map_err(Failure::Temporary)?;
    let sent = transfer(&mut connection, mail);
    connection.abort();
    // Relays refuse a stranger with many codes, so this may be the cause of any refusal.
    let Login::Unmatched(note) = login else { return sent };
    for refusal in &mut mail.refusals {
        refusal.why += &format!("; {note}");
    }
    sent.map_err(|failure| match failure {
        Failure::Temporary(error) => Failure::Temporary(error.context(note)),
        Failure::Permanent(error) => Failure::Permanent(error.context(note)),
    })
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
            Err(error) if error.is_permanent() && !wants_login(&error) => {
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
