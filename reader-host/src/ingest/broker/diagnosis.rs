//! Why a connection to the broker failed, and what to do about it.
//!
//! MQTT 3.1.1 lets a broker object only by closing the connection. One that also speaks MQTT 5 tells
//! its limits at login, so it is asked for them when that happens.

use std::io::{self, ErrorKind};
use std::time::Duration;

use rumqttc::{ConnectReturnCode, ConnectionError, StateError, TlsError, mqttbytes, v5};
use rustls::CertificateError;

use super::{Broker, SETTLED, unique_role};

/// Room for a discovery message or a forwarded chunk, with the longest names.
const ADVISED_PACKET_BYTES: usize = 16_384;
/// Even messages that need no acknowledgement, and so leave no trace, reach this size.
const USUAL_PACKET_BYTES: usize = 1024;

/// How far a connection got.
pub(super) struct Attempt<'a> {
    pub client_id: &'a str,
    /// `None` if it was never logged in.
    pub lasted: Option<Duration>,
    /// The size of the largest message that the broker had not acknowledged.
    pub unacknowledged_bytes: usize,
}

#[derive(Default)]
struct Limits {
    refuses_retained: bool,
    packet_bytes: Option<usize>,
}

impl Broker {
    /// The text stays the same while the cause does, so that it is logged once.
    pub(super) async fn diagnose(&self, error: &ConnectionError, attempt: Attempt<'_>) -> String {
        use ConnectReturnCode::{BadUserNamePassword, NotAuthorized};
        match error {
            ConnectionError::ConnectionRefused(BadUserNamePassword | NotAuthorized) => {
                let advice = match (&self.url.username, &self.url.password) {
                    (None, Some(_)) => "there is a password but no user name, so add one",
                    (None, None) => "give a user name and password",
                    (Some(_), None) => "there is a user name but no password, so add one",
                    (Some(_), Some(_)) => "check the user name and password",
                };
                format!("{self} refused the login; {advice}")
            }
            ConnectionError::ConnectionRefused(code) => {
                format!("{self} refused the connection ({code:?}); its log says why")
            }
            ConnectionError::Tls(cause) => format!("no TLS with {self}: {}", tls_advice(cause)),
            ConnectionError::NetworkTimeout
            | ConnectionError::FlushTimeout
            | ConnectionError::MqttState(StateError::AwaitPingResp) => {
                format!("{self} does not answer; check the broker, its port and the network")
            }
            ConnectionError::Io(cause) => {
                format!("cannot reach {self}: {cause}; check the address, and that the broker runs")
            }
            ConnectionError::MqttState(
                StateError::ConnectionAborted
                | StateError::Io(_)
                | StateError::Deserialization(mqttbytes::Error::Io(_)),
            ) => self.why_closed(attempt).await,
            _ if attempt.lasted.is_none() => {
                format!("{self} does not answer in MQTT; {}", self.port_advice())
            }
            other => format!("lost {self}: {other}"),
        }
    }

    async fn why_closed(&self, attempt: Attempt<'_>) -> String {
        let needed_bytes = attempt.unacknowledged_bytes.max(USUAL_PACKET_BYTES);
        match (self.ask_limits().await, attempt.lasted) {
            (Some(limits), _) if limits.refuses_retained => format!(
                "{self} refuses retained messages, which Plils needs; in Mosquitto, remove \
                 `retain_available false`"
            ),
            (
                Some(Limits {
                    packet_bytes: Some(most),
                    ..
                }),
                _,
            ) if most < needed_bytes => format!(
                "{self} takes no message over {most} bytes; in Mosquitto, raise `max_packet_size` \
                 to {ADVISED_PACKET_BYTES} or more"
            ),
            (_, None) => format!("{self} hangs up at the login; {}", self.port_advice()),
            (Some(_), Some(lasted)) if lasted < SETTLED => format!(
                "{self} drops the connection soon after each login, as when two clients share the \
                 client id `{}`. Give each site its own prefix at the end of the URL, and each \
                 `plils forward` its own --name",
                attempt.client_id
            ),
            (_, Some(_)) => format!("lost {self}: it closed the connection; its log says why"),
        }
    }

    fn port_advice(&self) -> &'static str {
        if self.url.tls {
            "check the port, and that the broker asks for no client certificate"
        } else {
            "check the port, and write mqtts:// if it expects TLS"
        }
    }

    /// `None` if no broker answers.
    async fn ask_limits(&self) -> Option<Limits> {
        let (id, url) = (self.client_id(&unique_role("probe")), &self.url);
        let mut options = v5::MqttOptions::new(id, url.bare_host(), url.port);
        options.set_transport(self.transport().ok()?);
        if let Some((username, password)) = url.login() {
            options.set_credentials(username, password);
        }
        match v5::EventLoop::new(options, 1).poll().await {
            Ok(v5::Event::Incoming(v5::Incoming::ConnAck(answer))) => Some(
                answer
                    .properties
                    .map_or_else(Limits::default, |told| Limits {
                        refuses_retained: told.retain_available == Some(0),
                        packet_bytes: told.max_packet_size.map(|bytes| bytes as usize),
                    }),
            ),
            Err(v5::ConnectionError::Io(_) | v5::ConnectionError::Timeout(_)) => None,
            // It is there, and speaks no MQTT 5.
            _ => Some(Limits::default()),
        }
    }
}

fn tls_advice(error: &TlsError) -> String {
    let cause = match error {
        TlsError::TLS(cause) => Some(cause),
        TlsError::Io(cause) => cause.get_ref().and_then(|cause| cause.downcast_ref()),
        _ => None,
    };
    let hung_up = |cause: &io::Error| {
        matches!(
            cause.kind(),
            ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset
        )
    };
    const NOT_TLS: &str = "this port does not seem to speak it; check the port, or write mqtt://";
    match (cause, error) {
        (Some(rustls::Error::InvalidCertificate(fault)), _) => certificate_advice(fault),
        (Some(rustls::Error::InvalidMessage(_)), _) => NOT_TLS.to_owned(),
        (None, TlsError::Io(cause)) if hung_up(cause) => NOT_TLS.to_owned(),
        _ => format!("{error}; the broker's log may say why"),
    }
}

fn certificate_advice(fault: &CertificateError) -> String {
    use CertificateError as Fault;
    let advice = match fault {
        Fault::UnknownIssuer | Fault::BadSignature => {
            "its certificate is from no CA that is trusted here; if the CA is your own, name its \
             file as `ca_file` or with --ca-file"
        }
        Fault::NotValidForName | Fault::NotValidForNameContext { .. } => {
            "its certificate does not list this host in its subjectAltName; use a name that it \
             lists, or issue it again with this one"
        }
        Fault::Expired | Fault::ExpiredContext { .. } => {
            "its certificate has expired; renew it, or set this machine's clock"
        }
        Fault::NotValidYet | Fault::NotValidYetContext { .. } => {
            "its certificate is not valid yet; set this machine's clock"
        }
        Fault::Other(other) => match other.0.downcast_ref() {
            Some(webpki::Error::UnsupportedCertVersion) => {
                "its certificate is of X.509 version 1, which cannot name a host; sign it again \
                 with a subjectAltName, through `-extfile` of `openssl x509`"
            }
            Some(webpki::Error::CaUsedAsEndEntity) => {
                "its certificate is marked as a CA's, as self-signed ones are by default; make it \
                 again with `-addext basicConstraints=CA:FALSE` and a subjectAltName"
            }
            _ => return format!("its certificate is refused ({other}); issue it again"),
        },
        other => return format!("its certificate is refused ({other}); issue it again"),
    };
    advice.to_owned()
}
