//! Asks the `plils run` that serves a site on this machine.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use ureq::http::{Method, Request};
use ureq::{Agent, Body};

use crate::daemon;
use crate::files::Site;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The answer of the site's reader, which listens at `address`.
pub fn ask(site: &Site, address: SocketAddr, method: Method, path: &str) -> Result<Body> {
    let mut request = Request::builder()
        .method(method)
        .uri(format!("http://{address}{path}"));
    if let Some(token) = daemon::http::token(&site.config.http) {
        request = request.header("Authorization", format!("Bearer {}", token.reveal()));
    }
    let config = Agent::config_builder()
        .proxy(None)
        .timeout_connect(Some(CONNECT_TIMEOUT));
    Ok(config
        .build()
        .new_agent()
        .run(request.body(())?)?
        .into_body())
}
