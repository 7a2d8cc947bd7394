//! A broker's URL.

use std::fmt;
use std::str::FromStr;

use http::Uri;
use percent_encoding::percent_decode_str;
use serde::Deserialize;

use super::Secret;

/// `mqtt[s]://[USER[:PASSWORD]@]HOST[:PORT][/PREFIX]`. It displays without the login.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct BrokerUrl {
    /// Whether the scheme is `mqtts`.
    pub tls: bool,
    host: String,
    /// The broker's port.
    pub port: u16,
    /// What the site's topics start with.
    pub prefix: String,
    /// The login.
    pub username: Option<String>,
    /// Its password.
    pub password: Option<Secret>,
}

impl BrokerUrl {
    /// Whether both name one host and port.
    pub fn is_same_broker(&self, other: &Self) -> bool {
        (&self.host, self.port) == (&other.host, other.port)
    }

    /// Without the brackets of an IPv6 address.
    pub fn bare_host(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }

    /// MQTT 3.1.1 sends no password without a user name.
    pub fn login(&self) -> Option<(&str, &str)> {
        let password = self.password.as_ref().map_or("", Secret::reveal);
        Some((self.username.as_deref()?, password))
    }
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
        // Messages show the host, so it must not be a mistyped login.
        let is_host = !host.is_empty() && !host.contains([';', ',', '=', '&']);
        if !is_host || text.contains(['#', '?']) || uri.path().contains('@') {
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
            "mqtt://localhost;password=a",
        ] {
            assert_eq!(shown(bad), None, "{bad}");
        }
    }
}
