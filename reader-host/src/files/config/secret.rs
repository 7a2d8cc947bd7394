//! Passwords and tokens, which neither print nor serialise.

use std::fmt;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// Text that stays out of logs, errors and the API.
#[derive(Clone, PartialEq, Eq)]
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
