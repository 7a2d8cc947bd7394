//! Reaching an MQTT broker, and naming topics on it.

use std::fmt::{self, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use axum::http::Uri;
use percent_encoding::percent_decode_str;
use rumqttc::{
    AsyncClient, ConnectReturnCode, ConnectionError, EventLoop, LastWill, MqttOptions, Transport,
};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use serde::Deserialize;

use crate::files::config::{Mqtt, Secret};
use crate::files::read_bytes;

/// The environment variable that holds the password, where nothing else does.
pub const PASSWORD_VARIABLE: &str = "PLILS_MQTT_PASSWORD";
/// The wait before a lost broker is tried again.
pub const RETRY: Duration = Duration::from_secs(2);

const KEEP_ALIVE: Duration = Duration::from_secs(15);
const MAX_PACKET_BYTES: usize = 1 << 20;
const QUEUED_MESSAGES: usize = 256;

/// `mqtt[s]://[USER[:PASSWORD]@]HOST[:PORT][/PREFIX]`. It displays without the login.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct BrokerUrl {
    /// Whether the scheme is `mqtts`.
    pub tls: bool,
    host: String,
    port: u16,
    prefix: String,
    username: Option<String>,
    password: Option<Secret>,
}

impl FromStr for BrokerUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, &'static str> {
        const FORM: &str = "write it as mqtt://HOST[:PORT][/PREFIX], or mqtts:// for TLS, and \
            percent-encode any USER:PASSWORD@ before the host";
        let uri: Uri = text.parse().map_err(|_| FORM)?;
        let (tls, usual_port) = match uri.scheme_str() {
            Some("mqtt") => (false, 1883),
            Some("mqtts") => (true, 8883),
            _ => return Err(FORM),
        };
        let authority = uri.authority().ok_or(FORM)?;
        let (login, address) = authority
            .as_str()
            .rsplit_once('@')
            .unwrap_or(("", authority.as_str()));
        let host = authority.host();
        let port = match address.strip_prefix(host).ok_or(FORM)? {
            "" => usual_port,
            _ => authority.port_u16().ok_or(FORM)?,
        };
        if host.is_empty() || text.contains(['#', '?']) || uri.path().contains('@') {
            return Err(FORM);
        }
        let decode = |part: &str| {
            let decoded = percent_decode_str(part).decode_utf8_lossy().into_owned();
            Some(decoded).filter(|decoded| !decoded.is_empty())
        };
        let (username, password) = login.split_once(':').unwrap_or((login, ""));
        let prefix = decode(uri.path().trim_matches('/')).unwrap_or_else(|| "plils".to_owned());
        check_prefix(&prefix)?;
        Ok(Self {
            tls,
            host: host.to_owned(),
            port,
            prefix,
            username: decode(username),
            password: decode(password).map(Secret::from),
        })
    }
}

impl TryFrom<String> for BrokerUrl {
    type Error = &'static str;
    fn try_from(text: String) -> Result<Self, &'static str> {
        text.parse()
    }
}

impl fmt::Display for BrokerUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.tls { "mqtts" } else { "mqtt" };
        write!(f, "{scheme}://{}:{}/{}", self.host, self.port, self.prefix)
    }
}

/// Says why topics cannot start with `prefix`.
pub fn check_prefix(prefix: &str) -> Result<(), &'static str> {
    let forbidden = |c: char| "+#$".contains(c) || c.is_control();
    if prefix.is_empty() || prefix.len() > 200 || prefix.contains(forbidden) {
        return Err("a topic prefix has 1 to 200 characters, and none of + # $");
    }
    Ok(())
}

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

/// A broker, with all that is needed to log in.
#[derive(Clone, Debug, PartialEq, Eq)]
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

    /// What the site's topics start with.
    pub fn prefix(&self) -> &str {
        &self.url.prefix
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
    ) -> Result<(AsyncClient, EventLoop)> {
        let url = &self.url;
        let client_id = format!("{}-{role}", topic_key(&url.prefix));
        let host = url.host.trim_matches(['[', ']']);
        let mut options = MqttOptions::new(client_id, host, url.port);
        options
            .set_keep_alive(KEEP_ALIVE)
            .set_max_packet_size(MAX_PACKET_BYTES, MAX_PACKET_BYTES)
            .set_transport(self.transport()?);
        if let Some(username) = &url.username {
            options.set_credentials(username, url.password.as_ref().map_or("", Secret::reveal));
        }
        if let Some(will) = will {
            options.set_last_will(will);
        }
        let (client, mut connection) = AsyncClient::new(options, QUEUED_MESSAGES);
        connection.network_options.set_tcp_nodelay(true);
        connection
            .poll()
            .await
            .map_err(|error| self.explain(&error))?;
        Ok((client, connection))
    }

    /// A failure in the user's terms.
    pub fn explain(&self, error: &ConnectionError) -> anyhow::Error {
        use ConnectReturnCode::{BadUserNamePassword, NotAuthorized};
        let url = &self.url;
        match error {
            ConnectionError::ConnectionRefused(BadUserNamePassword | NotAuthorized) => {
                anyhow!("{url} refused the login; check the user name and password")
            }
            ConnectionError::Tls(cause) => anyhow!(
                "no TLS with {url} ({cause}); if its certificate is your own, name the CA's file"
            ),
            ConnectionError::Io(cause) => anyhow!("cannot reach {url}: {cause}"),
            other => anyhow!("lost {url}: {other}"),
        }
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
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but builds quickly on a Pi"
        )]
        let provider = rustls::crypto::ring::default_provider();
        let config = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Transport::tls_with_config(config.into()))
    }
}

impl fmt::Display for Broker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.url.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_give_login_port_and_prefix() {
        let url: BrokerUrl = "mqtts://me:p%40ss@[::1]/works/hall-2/".parse().unwrap();
        assert_eq!(url.to_string(), "mqtts://[::1]:8883/works/hall-2");
        assert_eq!(url.password.unwrap().reveal(), "p@ss");
        let shown = |text: &str| text.parse::<BrokerUrl>().ok().map(|url| url.to_string());
        assert_eq!(
            shown("mqtt://localhost:1900").unwrap(),
            "mqtt://localhost:1900/plils"
        );
        for bad in [
            "localhost",
            "mqtt://localhost:99999",
            "mqtt://localhost/a/+",
            "mqtt://me:a/b@c",
        ] {
            assert_eq!(shown(bad), None, "{bad}");
        }
    }

    #[test]
    fn names_cannot_add_levels_or_wildcards_to_a_topic() {
        assert_eq!(topic_key("Fork-3"), "Fork-3");
        assert_eq!(topic_key("a/#é_2f"), "a_2f_23_c3_a9_5f2f");
    }
}
