//! Asks the `plils run` that serves a site on this machine.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Result, bail};
use plils_site::Site;
use plils_site::config::TOKEN_VARIABLE;
use ureq::http::{Method, Request, StatusCode};
use ureq::{Agent, Body};

use crate::service::http::Refusal;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The answer of the site's reader, which listens at `address`. A refusal fails with its reason.
pub fn ask(site: &Site, address: SocketAddr, method: Method, path: &str) -> Result<Body> {
    let mut request = Request::builder()
        .method(method)
        .uri(format!("http://{address}{path}"));
    if let Some(token) = site.config.http.required_token() {
        request = request.header("Authorization", format!("Bearer {}", token.reveal()));
    }
    let config = Agent::config_builder()
        .proxy(None)
        .http_status_as_error(false)
        .timeout_connect(Some(CONNECT_TIMEOUT));
    let answer = config.build().new_agent().run(request.body(())?)?;
    match answer.status() {
        status if status.is_success() => Ok(answer.into_body()),
        StatusCode::UNAUTHORIZED => bail!(
            "it wants the token that it runs with; put that in {TOKEN_VARIABLE}, or in \
             `http.token` of {}",
            site.path(Site::CONFIG).display()
        ),
        status => match serde_json::from_reader(answer.into_body().into_reader()) {
            Ok(Refusal { error, .. }) => bail!(error),
            Err(_) => bail!("it answered {status}"),
        },
    }
}
