//! One message to one endpoint, in the form of Standard Webhooks.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use plils_site::config::{SigningKey, Webhook};
use ring::hmac;
use serde_json::json;
use ureq::Agent;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::ingest::broker::tls_provider;
use crate::ingest::time::Utc;
use crate::tracking::Notice;

/// The least that the specification advises.
const TIMEOUT: Duration = Duration::from_secs(15);
/// An answer is read so that its connection can be used again, unless it is longer than this.
const MOST_ANSWER_BYTES: u64 = 64_000;

pub(super) struct Endpoint {
    webhook: Webhook,
    agent: Agent,
}

impl Endpoint {
    /// It blocks while the system's certificates are read.
    pub fn new(webhook: Webhook) -> Self {
        let roots = rustls_native_certs::load_native_certs().certs;
        let roots = roots.iter().map(|it| Certificate::from_der(it).to_owned());
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::from(roots))
            .unversioned_rustls_crypto_provider(tls_provider());
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .proxy(None)
            // A redirect would send tags' movements to a host that the site has not named.
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_global(Some(TIMEOUT))
            .user_agent(concat!("Plils/", env!("CARGO_PKG_VERSION")));
        let agent = config.build().new_agent();
        Self { webhook, agent }
    }

    /// Posts a notice, and blocks. A failure says why, and quotes neither the URL nor the answer.
    pub fn post(&self, notice: &Notice, now: Utc) -> Result<(), String> {
        let (id, body) = (notice.id().to_string(), body(notice));
        let timestamp = now.unix_ms.div_euclid(1000).to_string();
        let mut request = (self.agent.post(self.webhook.url.reveal()))
            .content_type("application/json")
            .header("webhook-id", &id)
            .header("webhook-timestamp", &timestamp);
        if let Some(key) = &self.webhook.secret {
            request = request.header("webhook-signature", signature(key, &id, &timestamp, &body));
        }
        let mut answer = request.send(&body).map_err(describe)?;
        _ = (answer.body_mut().with_config().limit(MOST_ANSWER_BYTES)).read_to_vec();
        match answer.status() {
            status if status.is_success() => Ok(()),
            status => Err(format!("it answers {status}")),
        }
    }
}

fn body(notice: &Notice) -> String {
    let (family, change): (_, &str) = match notice {
        Notice::Zone(event) => ("zone", event.crossing.direction.into()),
        Notice::Alert(event) => ("alert", event.alert.state.into()),
    };
    json!({ "type": format!("{family}.{change}"), "timestamp": notice.time(), "data": notice })
        .to_string()
}

fn signature(key: &SigningKey, id: &str, timestamp: &str, body: &str) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, key.reveal());
    let code = hmac::sign(&key, format!("{id}.{timestamp}.{body}").as_bytes());
    format!("v1,{}", STANDARD.encode(code))
}

/// Only errors that are known to hold no URL are quoted.
fn describe(error: ureq::Error) -> String {
    match error {
        ureq::Error::Timeout(_) => format!("it gives no answer in {} s", TIMEOUT.as_secs()),
        ureq::Error::HostNotFound => "its host is not found".to_owned(),
        ureq::Error::Io(cause) => cause.to_string(),
        ureq::Error::Rustls(cause) => cause.to_string(),
        _ => "it does not answer in HTTP".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use plils_site::config::Secret;

    use super::*;

    /// The example that the specification's own libraries test themselves with.
    #[test]
    fn the_signature_is_that_of_standard_webhooks() {
        let secret = Secret::from("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw".to_owned());
        let (key, id) = (secret.try_into().unwrap(), "msg_p5jXN8AQM9LWM0D4loKWxJek");
        assert_eq!(
            signature(&key, id, "1614265330", r#"{"test": 2432232314}"#),
            "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
        );
    }
}
