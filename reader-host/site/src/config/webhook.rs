//! `[[webhooks]]`: where events and alerts are posted.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use http::Uri;
use serde::Deserialize;

use super::Secret;

/// One `[[webhooks]]` table.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[serde(expecting = "a table: the line [[webhooks]], with keys such as `url` below it")]
pub struct Webhook {
    /// Its endpoint.
    pub url: WebhookUrl,
    /// What its messages are signed with.
    pub secret: Option<SigningKey>,
}

/// An HTTP or HTTPS URL. It displays without its login, path and query, which may be secrets.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, derive_more::Display)]
#[serde(try_from = "Secret")]
#[display("{origin}")]
pub struct WebhookUrl {
    whole: Secret,
    origin: String,
}

impl WebhookUrl {
    /// All of it.
    pub fn reveal(&self) -> &str {
        self.whole.reveal()
    }
}

impl TryFrom<Secret> for WebhookUrl {
    type Error = &'static str;

    fn try_from(whole: Secret) -> Result<Self, Self::Error> {
        const FORM: &str = "write it as https://HOST[:PORT][/PATH], or with http://, and \
            percent-encode any space, any later `@`, and any USER:PASSWORD before the host's `@`";
        let uri: Uri = whole.reveal().parse().or(Err(FORM))?;
        let (Some(scheme @ ("http" | "https")), Some(authority)) =
            (uri.scheme_str(), uri.authority())
        else {
            return Err(FORM);
        };
        let (login, address) =
            (authority.as_str().rsplit_once('@')).unwrap_or(("", authority.as_str()));
        // A password with a slash in it would pass for a host and a port, and be shown as those.
        let may_be_login =
            login.is_empty() && address.contains(':') && whole.reveal().contains('@');
        let has_bad_port = address != authority.host() && authority.port_u16().is_none();
        if authority.host().is_empty() || has_bad_port || may_be_login {
            return Err(FORM);
        }
        let origin = format!("{scheme}://{address}");
        Ok(Self { whole, origin })
    }
}

/// A secret as Standard Webhooks writes it: its bytes in base64, usually after `whsec_`.
#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Secret")]
pub struct SigningKey(Vec<u8>);

impl SigningKey {
    /// Its bytes.
    pub fn reveal(&self) -> &[u8] {
        &self.0
    }
}

impl TryFrom<Secret> for SigningKey {
    type Error = &'static str;

    fn try_from(secret: Secret) -> Result<Self, Self::Error> {
        let text = secret.reveal();
        let digits = text
            .strip_prefix("whsec_")
            .unwrap_or(text)
            .trim_end_matches('=');
        let bytes = STANDARD_NO_PAD
            .decode(digits)
            .ok()
            .filter(|it| !it.is_empty());
        bytes.map(Self).ok_or(
            "it must be `whsec_` followed by base64, such as the output of `openssl rand -base64 32`",
        )
    }
}

impl fmt::Debug for SigningKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SigningKey(..)")
    }
}
