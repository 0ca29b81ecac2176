//! `pawl web` and `pawl login`.

use crate::console::advise;
use pawl_host::home::Home;
use pawl_web::login::{self, LoginRequest};
use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Serve {
    /// Any address but loopback needs --certificate
    #[arg(long, value_name = "[ADDRESS:]PORT", default_value = "127.0.0.1:15080", value_parser = address)]
    listen: SocketAddr,
    /// Serve HTTPS with this certificate chain, in PEM
    #[arg(long, value_name = "FILE", requires = "key")]
    certificate: Option<PathBuf>,
    /// The certificate's key, in PEM
    #[arg(long, value_name = "FILE", requires = "certificate")]
    key: Option<PathBuf>,
    /// The address that browsers use, for the links of `pawl login` [default: that of --listen]
    #[arg(long)]
    url: Option<String>,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let local = text.trim_start_matches("localhost:").parse().map(|port: u16| (Ipv4Addr::LOCALHOST, port).into());
    local.or(text.parse()).map_err(|_| "expected a port, 10.0.0.1:PORT or [::]:PORT")
}

pub fn serve(Serve { listen, certificate, key, url }: Serve) -> anyhow::Result<()> {
    pawl_web::run(pawl_web::Settings { home: Home::in_use(), listen, tls: certificate.zip(key), url }, |url| {
        let _ = writeln!(std::io::stdout(), "{url}");
        let _ = sd_notify::notify(&[sd_notify::NotifyState::Ready]);
        advise("`pawl login` prints a link that signs you in. Ctrl-C stops the dashboard.");
    })
}

#[derive(clap::Args)]
pub struct Login {
    /// Print a new token for the API, which lasts until it is revoked
    #[arg(long, value_name = "NAME", group = "task")]
    token: Option<String>,
    /// List your tokens; root sees everyone's
    #[arg(long, group = "task")]
    list: bool,
    /// Revoke a token; the name `browser` signs out every browser
    #[arg(long, value_name = "NAME", group = "task")]
    revoke: Option<String>,
    /// Revoke this user's token in place of your own; for root
    #[arg(long, requires = "revoke")]
    user: Option<String>,
}

pub fn login(Login { token, list, revoke, user }: Login) -> anyhow::Result<()> {
    let ask = if let Some(name) = token {
        LoginRequest::Issue(name)
    } else if let Some(name) = revoke {
        LoginRequest::Revoke { name, user }
    } else if list {
        LoginRequest::List
    } else {
        LoginRequest::Link
    };
    for line in login::ask(&Home::in_use(), &ask)? {
        writeln!(std::io::stdout(), "{}", pawl_dialect::printable(&line))?;
    }
    if matches!(ask, LoginRequest::Link) {
        advise("It works once, within five minutes. From another machine, forward the port with ssh -L.");
    }
    Ok(())
}
