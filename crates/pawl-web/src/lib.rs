//! `pawl web`. It has no rights of its own: each request reaches the server as the account that its token names.
//!
//! There are no cookies. A token is sent only by the page's own script, so another site cannot forge a request.

mod api;
mod caller;
mod error;
pub mod login;
mod metrics;
mod sampler;
mod tokens;
mod views;

use anyhow::{Context, ensure};
use axum::Router;
use axum::http::{HeaderValue, header};
use axum::response::Response;
use axum::routing::get;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use pawl_host::home::Home;
use pawl_host::permits::Permits;
use pawl_wire::net::{self, GREETING_TIME};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tokio_rustls::TlsAcceptor;

/// The limit for one account. Its further requests wait, so that it cannot take all threads.
const REQUESTS_AT_ONCE: usize = 4;

pub struct Settings {
    pub home: Home,
    pub listen: SocketAddr,
    /// The files of the certificate's chain and of its key.
    pub tls: Option<(PathBuf, PathBuf)>,
    /// Where browsers reach it, if that is not where it listens.
    pub url: Option<String>,
}

struct Web {
    home: Home,
    url: String,
    tokens: Mutex<tokens::Tokens>,
    samples: Mutex<sampler::Samples>,
    permits: Permits<u32>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

async fn add_security_headers(mut response: Response) -> Response {
    let policy = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
    let headers = [
        (header::CONTENT_SECURITY_POLICY, policy),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

fn routes(web: Arc<Web>) -> Router {
    let asset =
        |kind: &'static str, text: &'static str| get(move || async move { ([(header::CONTENT_TYPE, kind)], text) });
    Router::new()
        .route("/", asset("text/html; charset=utf-8", include_str!("../assets/index.html")))
        .route("/pawl.css", asset("text/css; charset=utf-8", include_str!("../assets/pawl.css")))
        .route("/pawl.js", asset("text/javascript; charset=utf-8", include_str!("../assets/pawl.js")))
        .route("/pawl.svg", asset("image/svg+xml", include_str!("../assets/pawl.svg")))
        .route("/metrics", get(metrics::all))
        .nest("/view", views::routes())
        .merge(api::routes())
        .layer(axum::extract::DefaultBodyLimit::max(error::BODY_BYTES))
        .layer(axum::middleware::map_response(error::as_json))
        .layer(axum::middleware::map_response(add_security_headers))
        .with_state(web)
}

fn acceptor((chain, key): &(PathBuf, PathBuf)) -> anyhow::Result<TlsAcceptor> {
    let unreadable = |path: &PathBuf| format!("cannot read {} as PEM", path.display());
    let certificates =
        CertificateDer::pem_file_iter(chain).and_then(Iterator::collect).with_context(|| unreadable(chain))?;
    let key = PrivateKeyDer::from_pem_file(key).with_context(|| unreadable(key))?;
    Ok(pawl_wire::tls::for_browsers(certificates, key).context("the certificate and the key cannot be used")?.into())
}

async fn answer(stream: tokio::net::TcpStream, tls: Option<TlsAcceptor>, routes: Router) -> anyhow::Result<()> {
    let stream: net::Stream = match tls {
        Some(tls) => Box::new(net::in_time(GREETING_TIME, tls.accept(net::tune(stream)?)).await?),
        None => Box::new(net::tune(stream)?),
    };
    let mut http = hyper::server::conn::http1::Builder::new();
    Ok(http.timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes)).await?)
}

/// Calls `when_ready` with its address, and then serves until the process is ended.
pub fn run(Settings { home, listen, tls, url }: Settings, when_ready: impl FnOnce(&str)) -> anyhow::Result<()> {
    ensure!(
        listen.ip().is_loopback() || tls.is_some(),
        "off loopback, tokens would cross the network: give --certificate and --key"
    );
    let tls = tls.as_ref().map(acceptor).transpose()?;
    let folder = login::own_folder(&home)?;
    pawl_wire::Client::connect_here(home.clone())?;
    pawl_host::home::make_folder(&folder, 0o755)?;
    let _lock = pawl_host::daemon::Lock::take(&folder.join("lock"))?;
    pawl_host::daemon::allow_many_files()?;
    let listener = net::listen(listen).with_context(|| format!("cannot listen on {listen}"))?;
    let bound = listener.local_addr()?;
    let scheme = if tls.is_some() { "https" } else { "http" };
    let address = if bound.ip().is_unspecified() {
        format!("{}:{}", pawl_host::short_host_name(), bound.port())
    } else {
        bound.to_string()
    };
    let web = Arc::new(Web {
        home,
        url: url.map_or(format!("{scheme}://{address}"), |url| url.trim_end_matches('/').into()),
        tokens: Mutex::new(tokens::Tokens::open(folder.join("tokens.json"))?),
        samples: Mutex::default(),
        permits: Permits::new(REQUESTS_AT_ONCE),
    });
    let login_socket = pawl_host::socket::publish(&folder.join(login::SOCKET))?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let listener = tokio::net::TcpListener::from_std(listener)?;
        let routes = routes(web.clone());
        tokio::spawn(login::serve(web.clone(), tokio::net::UnixListener::from_std(login_socket)?));
        sampler::start(web.clone());
        when_ready(&web.url);
        loop {
            match listener.accept().await {
                Ok((stream, _)) => {
                    tokio::spawn(answer(stream, tls.clone(), routes.clone()));
                }
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    })
}
