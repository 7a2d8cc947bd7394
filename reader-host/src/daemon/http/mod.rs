//! The HTTP server: the API, the stream and the metrics, behind one guard.

mod api;
mod error;
mod guard;
mod metrics;
mod stream;

use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr, TcpListener as StdListener};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Router, middleware};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

pub use self::error::{ApiError, Params, blocking};
pub use self::guard::{TOKEN_VARIABLE, token};
use super::{Part, Reader};
use crate::files::config::Http;
use crate::page;

const USUAL_PORT: u16 = 7545;
/// Further connections wait until one closes.
const MOST_CONNECTIONS: usize = 256;
/// It also closes a connection that has been idle this long.
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);

/// Reads `ADDRESS:PORT`, `localhost:PORT`, or a port of the loopback address.
pub fn parse_address(text: &str) -> Result<SocketAddr, &'static str> {
    match text
        .strip_prefix("localhost:")
        .unwrap_or(text)
        .parse::<u16>()
    {
        Ok(port) => Ok((Ipv4Addr::LOCALHOST, port).into()),
        Err(_) => text.parse().map_err(|_| "write it as in 127.0.0.1:7545"),
    }
}

/// Refuses to let other machines in without a token that is hard to guess.
pub fn check_access(address: Option<SocketAddr>, config: &Http) -> Result<()> {
    const SHORTEST_TOKEN: usize = 12;
    let exposed = address.filter(|address| !address.ip().is_loopback());
    match (token(config), exposed) {
        (None, Some(address)) => bail!(
            "other machines can reach {address}, so it needs a token: set `token` under [http] in \
             site.toml, or {TOKEN_VARIABLE} in the environment"
        ),
        (Some(token), _) if !token.reveal().bytes().all(|byte| byte.is_ascii_graphic()) => {
            bail!("the HTTP token may hold only ASCII letters, digits and punctuation")
        }
        (Some(token), Some(_)) if token.reveal().len() < SHORTEST_TOKEN => {
            bail!("the HTTP token must have at least {SHORTEST_TOKEN} characters")
        }
        _ => Ok(()),
    }
}

fn router(reader: Arc<Reader>) -> Router {
    let with_token = api::routes()
        .merge(page::api(&reader))
        .route("/api/v1/stream", get(stream::open))
        .route("/metrics", get(metrics::scrape))
        .route_layer(middleware::from_fn_with_state(
            reader.clone(),
            guard::require_token,
        ));
    with_token
        .merge(page::assets())
        .route("/api/v1/openapi.json", get(api::description))
        .fallback(async || ApiError::new(StatusCode::NOT_FOUND, "there is no such path"))
        .layer(middleware::from_fn_with_state(
            reader.clone(),
            guard::refuse_foreign,
        ))
        .with_state(reader)
}

/// A bound socket that is not yet served.
pub(super) struct Server {
    listener: TcpListener,
    address: SocketAddr,
}

impl Server {
    /// Binds the address of the command line, the site, or the usual one. Only the usual one gives
    /// way to a free port when it is taken.
    pub fn bind(requested: Option<SocketAddr>, site: &crate::files::Site) -> Result<Self> {
        let config = &site.config.http;
        let requested = requested.or(config.listen);
        check_access(requested, config)?;
        let address = requested.unwrap_or((Ipv4Addr::LOCALHOST, USUAL_PORT).into());
        let listener = match StdListener::bind(address) {
            Err(error) if error.kind() == ErrorKind::AddrInUse && requested.is_none() => {
                StdListener::bind((address.ip(), 0))
            }
            outcome => outcome,
        };
        let listener = listener.with_context(|| format!("cannot listen on {address}"))?;
        listener.set_nonblocking(true)?;
        Ok(Self {
            address: listener.local_addr()?,
            listener: TcpListener::from_std(listener)?,
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub async fn serve(self, reader: Arc<Reader>) {
        tokio::spawn(notice_new_address(reader.clone()));
        let service = TowerToHyperService::new(router(reader));
        let permits = Arc::new(Semaphore::new(MOST_CONNECTIONS));
        while let Ok(permit) = permits.clone().acquire_owned().await {
            let Ok((socket, _)) = self.listener.accept().await else {
                // Out of file descriptors, most likely, which passes.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            _ = socket.set_nodelay(true);
            let connection = http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(HEADER_TIMEOUT)
                .serve_connection(TokioIo::new(socket), service.clone());
            tokio::spawn(async move {
                _ = connection.await;
                drop(permit);
            });
        }
    }
}

async fn notice_new_address(reader: Arc<Reader>) {
    let mut deployments = reader.deployments();
    let at_start = deployments.borrow().site.config.http.listen;
    while deployments.changed().await.is_ok() {
        let moved = deployments.borrow().site.config.http.listen != at_start;
        let problem = "`http.listen` has changed, which takes a restart";
        reader.set_problem(Part::Http, moved.then(|| problem.to_owned()));
    }
}
