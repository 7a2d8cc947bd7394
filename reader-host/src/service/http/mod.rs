//! The HTTP server: the API, the stream and the metrics, behind one guard.

mod connections;
mod description;
mod erased;
mod error;
mod guard;
mod history;
mod metrics;
mod names;
mod nearby;
mod network;
pub mod page;
mod posting;
mod request;
mod stream;
mod tags;
mod usage;

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr, TcpListener as StdListener};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::extract::DefaultBodyLimit;
use axum::http::{Request, StatusCode};
use axum::{Router, middleware};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use plils_site::Site;
use tokio::net::TcpListener;

use self::connections::Connections;
pub use self::erased::Erased;
use self::error::ApiError;
pub use self::error::Refusal;
use super::claim;
use super::problems::Part;
use super::reader::Reader;

/// The first is the usual one, and the others are for further readers on one machine.
const PORTS: Range<u16> = 7545..7565;
/// Room for a drawing of the largest site.toml and anchors.csv that can be read.
const MOST_BODY_BYTES: usize = 32_000_000;
/// It also closes a connection that has been idle this long.
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);

fn router(reader: Arc<Reader>) -> Router {
    let with_token = || {
        let guard = middleware::from_fn_with_state(reader.clone(), guard::require_token);
        (tags::routes().merge(history::routes()))
            .merge(usage::routes())
            .merge(network::routes())
            .merge(nearby::routes())
            .merge(posting::routes())
            .merge(stream::routes())
            .merge(metrics::routes())
            .merge(page::routes(&reader))
            .route_layer(guard)
    };
    description::described(with_token)
        .merge(page::assets())
        .fallback(async || ApiError::new(StatusCode::NOT_FOUND, "there is no such path"))
        .layer(DefaultBodyLimit::max(MOST_BODY_BYTES))
        .layer(middleware::map_response(error::as_json))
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
    /// Binds the address of the command line or the site, or else a port of the loopback address.
    pub fn bind(requested: Option<SocketAddr>, site: &Site) -> Result<Self> {
        let requested = requested.or(site.config.http.listen);
        site.config.http.check_access(requested)?;
        let listener = match requested {
            Some(address) => {
                StdListener::bind(address).with_context(|| format!("cannot listen on {address}"))?
            }
            None => {
                let last_port = claim::last_address(&site.folder).map(|address| address.port());
                bind_free(PORTS, last_port).context("cannot listen on the loopback address")?
            }
        };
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
        let service = TowerToHyperService::new(router(reader.clone()));
        let connections = Connections::default();
        loop {
            let Ok((socket, peer)) = self.listener.accept().await else {
                // Out of file descriptors, most likely, which passes.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            _ = socket.set_nodelay(true);
            let connection = connections.open(peer.ip()).await;
            let (reader, service) = (reader.clone(), service.clone());
            tokio::spawn(async move {
                let answer = |mut request: Request<Incoming>| {
                    request.extensions_mut().insert(connection.clone());
                    service.call(request)
                };
                let served = http1::Builder::new()
                    .timer(TokioTimer::new())
                    .header_read_timeout(HEADER_TIMEOUT)
                    .serve_connection(TokioIo::new(socket), service_fn(answer));
                // Closing the socket also ends an answer that its client has stopped reading.
                tokio::select! {
                    biased;
                    () = guard::revoked(&reader, &connection) => {}
                    () = connection.displaced() => {}
                    _ = served => {}
                }
            });
        }
    }
}

/// A site goes back to its last port, so that clients find it whichever reader starts first.
fn bind_free(ports: Range<u16>, last_port: Option<u16>) -> io::Result<StdListener> {
    let last_port = last_port.filter(|port| ports.contains(port));
    for port in last_port.into_iter().chain(ports) {
        match StdListener::bind((Ipv4Addr::LOCALHOST, port)) {
            Err(error) if error.kind() == ErrorKind::AddrInUse => {}
            outcome => return outcome,
        }
    }
    StdListener::bind((Ipv4Addr::LOCALHOST, 0))
}

async fn notice_new_address(reader: Arc<Reader>) {
    let mut deployments = reader.deployment.subscribe();
    let at_start = deployments.borrow().site.config.http.listen;
    while deployments.changed().await.is_ok() {
        let moved = deployments.borrow().site.config.http.listen != at_start;
        let problem = "`http.listen` has changed, which takes a restart";
        reader
            .problems
            .set(Part::Http, moved.then(|| problem.to_owned()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_reader_takes_a_near_port_and_comes_back_to_it() {
        let port = |listener: &StdListener| listener.local_addr().unwrap().port();
        let first = StdListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let ports = port(&first)..port(&first).saturating_add(20);
        let second = port(&bind_free(ports.clone(), Some(80)).unwrap());
        assert!(ports.contains(&second) && second != ports.start);
        drop(first);
        assert_eq!(port(&bind_free(ports, Some(second)).unwrap()), second);
    }
}
