//! A mail of the outbox as it is sent: with valid addresses, all its headers, and only ASCII in it.

use super::QueuedMail;
use anyhow::Context;
use lettre::Address;
use lettre::address::Envelope;
use lettre::message::header::{ContentTransferEncoding, ContentType, HeaderName, HeaderValue};
use lettre::message::{Body, Mailbox, Message};
use pawl_model::value::is_mail_address;

/// The longest line that SMTP carries, without its end.
const LINE_BYTES: usize = 998;

#[derive(Clone)]
pub struct MailAddress {
    /// A name with no domain is left so for `sendmail`, which knows the site's.
    pub for_program: String,
    /// With the server's name for a missing domain.
    pub complete: Address,
}

impl MailAddress {
    fn parse(text: &str, server: &str) -> anyhow::Result<Self> {
        anyhow::ensure!(is_mail_address(text), "it is not a mail address");
        let (user, domain) = text.rsplit_once('@').map_or((text, None), |(user, domain)| (user, Some(domain)));
        let user = if user.contains(['\\', '@']) { format!("\"{}\"", user.replace('\\', r"\\")) } else { user.into() };
        let complete = Address::new(&user, domain.unwrap_or(server)).context("it is not a mail address")?;
        Ok(Self { for_program: if domain.is_some() { complete.to_string() } else { user }, complete })
    }
}

/// A recipient that will not get a mail.
#[derive(Clone)]
pub struct Refusal {
    pub to: String,
    pub why: String,
}

#[derive(Clone)]
pub struct Outgoing {
    pub from: MailAddress,
    /// Those that have not got it yet.
    pub to: Vec<MailAddress>,
    /// Those that have been given up, until that is logged.
    pub refusals: Vec<Refusal>,
    message: Message,
    /// For the `To` header, which cannot hold an address that is not ASCII.
    shown: Vec<MailAddress>,
}

fn header(name: &'static str, value: String) -> HeaderValue {
    HeaderValue::new(HeaderName::new_from_ascii_str(name), value)
}

/// Plain text stays as it is, for the scripts that sites use as their mailer.
fn body(text: &str) -> Body {
    let is_plain =
        |line: &str| line.len() <= LINE_BYTES && line.bytes().all(|byte| matches!(byte, b'\t' | b' '..=b'~'));
    if text.split('\n').all(is_plain) {
        Body::dangerous_pre_encoded(text.replace('\n', "\r\n").into(), ContentTransferEncoding::SevenBit)
    } else {
        Body::new(text.to_owned())
    }
}

impl Outgoing {
    pub fn build(mail: &QueuedMail, server: &str) -> anyhow::Result<Self> {
        let from = MailAddress::parse(&mail.from, server).with_context(|| format!("mail_from is {}", mail.from))?;
        let mut to = Vec::new();
        let mut refusals = Vec::new();
        for text in &mail.to {
            match MailAddress::parse(text, server) {
                Ok(address) => to.push(address),
                Err(why) => refusals.push(Refusal { to: text.clone(), why: why.to_string() }),
            }
        }
        let (headers, text) = mail.text.split_once("\n\n").unwrap_or(("", &mail.text));
        let subject = headers.lines().find_map(|line| line.strip_prefix("Subject: ")).unwrap_or_default();
        // The builder takes only whole addresses, so `formatted` writes those. The envelope is given only to satisfy it.
        let message = Message::builder()
            .envelope(Envelope::new(None, vec![from.complete.clone()])?)
            .from(Mailbox::new(None, from.complete.clone()))
            .subject(subject)
            .date_now()
            .message_id(Some(format!("<{}.{}.{}@{server}>", pawl_host::now(), std::process::id(), mail.id)))
            .raw_header(header("Precedence", "bulk".into()))
            .raw_header(header("Auto-Submitted", "auto-generated".into()))
            .header(ContentType::TEXT_PLAIN)
            .body(body(text))?;
        let shown = to.iter().filter(|address| address.for_program.is_ascii()).cloned().collect();
        Ok(Self { from, to, refusals, message, shown })
    }

    fn formatted(&self, written: impl Fn(&MailAddress) -> String) -> String {
        let mut message = self.message.clone();
        let to = Vec::from_iter(self.shown.iter().map(&written)).join(", ");
        message
            .headers_mut()
            .insert_raw(header("To", if to.is_empty() { "undisclosed-recipients:;".into() } else { to }));
        message.headers_mut().insert_raw(header("From", written(&self.from)));
        String::from_utf8_lossy(&message.formatted()).into_owned()
    }

    pub fn for_smtp(&self) -> String {
        self.formatted(|address| address.complete.to_string())
    }

    pub fn for_program(&self) -> String {
        self.formatted(|address| address.for_program.clone()).replace("\r\n", "\n")
    }
}
