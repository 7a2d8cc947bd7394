//! Passwords and tokens, which neither print nor serialise.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// Text that stays out of logs, errors and the API.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    /// The value of an environment variable, unless it is unset or empty.
    pub fn from_env(variable: &str) -> Option<Self> {
        let value = std::env::var(variable).ok();
        value.filter(|value| !value.is_empty()).map(Self)
    }

    /// The text itself.
    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // serde's own complaint would quote the value.
        let text = String::deserialize(deserializer);
        text.map(Self)
            .map_err(|_| D::Error::custom("it must be text in quotes"))
    }
}

/// Whether `text` looks like a URL with a login, or like `USER:PASSWORD@HOST`.
pub fn holds_login(text: &str) -> bool {
    static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?s):/.*:.*@|://.*@|^[^/\\]*:[^/\\].*@").expect("it is fixed")
    });
    LOGIN.is_match(text)
}

/// One of serde's complaints without the text that it found.
pub(super) fn unquoted(complaint: &str) -> String {
    let Some((found, expected)) = complaint.rsplit_once(", expected ") else {
        return complaint.to_owned();
    };
    let what = [
        "invalid type",
        "invalid value",
        "unknown variant",
        "unknown field",
    ]
    .into_iter()
    .find(|what| found.starts_with(what));
    match what {
        Some(what) => format!("{what}, expected {expected}"),
        None => complaint.to_owned(),
    }
}
