//! Reaching an MQTT broker, and naming topics on it.

mod diagnosis;

use std::fmt::{self, Write};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use plils_site::config::{BrokerUrl, Mqtt, Secret};
use plils_site::read_bytes;
use rumqttc::{AsyncClient, Event, EventLoop, LastWill, MqttOptions, Request, Transport};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};

use self::diagnosis::Attempt;

/// The environment variable that holds the password, where nothing else does.
pub const PASSWORD_VARIABLE: &str = "PLILS_MQTT_PASSWORD";
/// The wait before a lost broker is tried again.
pub const RETRY: Duration = Duration::from_secs(2);
/// A connection that has lasted this long has no rival, who would have come back after [`RETRY`].
pub const SETTLED: Duration = Duration::from_secs(4);

/// A broker gives up on a silent client, and sends its last will, after one and a half times this.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
/// Several times the largest chunk that a forwarder sends.
const MAX_PACKET_BYTES: usize = 1 << 20;
const QUEUED_MESSAGES: usize = 256;

/// A name as one level of a topic, or as a Home Assistant id. Different names stay different.
pub fn topic_key(name: &str) -> String {
    let mut key = String::new();
    for byte in name.bytes() {
        if byte.is_ascii_alphanumeric() || byte == b'-' {
            key.push(byte.into());
        } else {
            _ = write!(key, "_{byte:02x}");
        }
    }
    key
}

/// A role that displaces no other connection, from this machine or another.
pub fn unique_role(role: &str) -> String {
    format!("{role}-{:08x}", RandomState::new().hash_one(role) as u32)
}

/// The cryptography of the reader's TLS connections.
#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but builds quickly on a Pi"
)]
pub fn tls_provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// A broker, with all that is needed to log in.
#[derive(Clone, Debug, PartialEq, Eq, derive_more::Display)]
#[display("{url}")]
pub struct Broker {
    url: BrokerUrl,
    ca_file: Option<PathBuf>,
}

impl Broker {
    /// The broker at `url`. With TLS, it must be certified by `ca_file` or else the system's roots.
    pub fn new(mut url: BrokerUrl, ca_file: Option<PathBuf>) -> Result<Self> {
        url.password = url.password.or_else(|| Secret::from_env(PASSWORD_VARIABLE));
        let broker = Self { url, ca_file };
        broker.transport()?;
        Ok(broker)
    }

    /// The broker of the site in `folder`.
    pub fn of_site(folder: &Path, config: &Mqtt) -> Result<Self> {
        let mut url = config.url.clone();
        url.username = config.username.clone().or(url.username);
        url.password = config.password.clone().or(url.password);
        Self::new(url, config.ca_file.as_ref().map(|file| folder.join(file)))
    }

    /// Says so if there is a password that cannot be sent.
    pub fn unused_password(&self) -> Option<String> {
        (self.url.username.is_none() && self.url.password.is_some()).then(|| {
            format!(
                "{self} has a password but no user name, so the password is not sent; add the \
                 user name, or remove the password"
            )
        })
    }

    /// The site's topic `rest`.
    pub fn topic(&self, rest: impl fmt::Display) -> String {
        format!("{}/{rest}", self.url.prefix)
    }

    /// Logs in. A later connection in the same `role` displaces this one, so that a stale
    /// connection's last will cannot follow its successor's greeting.
    pub async fn connect(
        &self,
        role: &str,
        will: Option<LastWill>,
    ) -> Result<(AsyncClient, Connection)> {
        let url = &self.url;
        let mut options = MqttOptions::new(self.client_id(role), url.bare_host(), url.port);
        options
            .set_keep_alive(KEEP_ALIVE)
            .set_max_packet_size(MAX_PACKET_BYTES, MAX_PACKET_BYTES)
            .set_transport(self.transport()?);
        if let Some((username, password)) = url.login() {
            options.set_credentials(username, password);
        }
        if let Some(will) = will {
            options.set_last_will(will);
        }
        let (client, mut events) = AsyncClient::new(options, QUEUED_MESSAGES);
        events.network_options.set_tcp_nodelay(true);
        let mut connection = Connection {
            broker: self.clone(),
            events,
            logged_in: None,
        };
        connection.poll().await?;
        connection.logged_in = Some(Instant::now());
        Ok((client, connection))
    }

    fn client_id(&self, role: &str) -> String {
        format!("{}-{role}", topic_key(&self.url.prefix))
    }

    fn transport(&self) -> Result<Transport> {
        if !self.url.tls {
            ensure!(
                self.ca_file.is_none(),
                "a CA file needs a URL that starts with mqtts://"
            );
            return Ok(Transport::Tcp);
        }
        let certificates = match &self.ca_file {
            Some(path) => CertificateDer::pem_slice_iter(&read_bytes(path, 10)?)
                .collect::<Result<Vec<_>, _>>()
                .ok()
                .filter(|certificates| !certificates.is_empty())
                .with_context(|| format!("{} holds no PEM certificate", path.display()))?,
            None => rustls_native_certs::load_native_certs().certs,
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates);
        let config = ClientConfig::builder_with_provider(tls_provider())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Transport::tls_with_config(config.into()))
    }
}

/// A connection to a broker, which makes progress only while it is polled.
pub struct Connection {
    broker: Broker,
    events: EventLoop,
    logged_in: Option<Instant>,
}

impl Connection {
    /// What happens next. A failure ends the connection, and says what to do about it.
    pub async fn poll(&mut self) -> Result<Event> {
        let error = match self.events.poll().await {
            Ok(event) => return Ok(event),
            Err(error) => error,
        };
        let size = |request: &Request| match request {
            Request::Publish(message) => message.size(),
            _ => 0,
        };
        let attempt = Attempt {
            client_id: &self.events.mqtt_options.client_id(),
            lasted: self.logged_in.map(|then| then.elapsed()),
            unacknowledged_bytes: self.events.pending.iter().map(size).max().unwrap_or(0),
        };
        Err(anyhow!(self.broker.diagnose(&error, attempt).await))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_cannot_add_levels_or_wildcards_to_a_topic() {
        assert_eq!(topic_key("Fork-3"), "Fork-3");
        assert_eq!(topic_key("a/#é_2f"), "a_2f_23_c3_a9_5f2f");
    }
}
