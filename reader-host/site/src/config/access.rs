//! Who may reach the page and the API.

use std::net::SocketAddr;

use anyhow::{Result, bail};

use super::{Http, Secret};

/// The environment variable that holds the token, where site.toml does not.
pub const TOKEN_VARIABLE: &str = "PLILS_TOKEN";
/// Too many to guess by trying, and few enough to type on a phone.
const SHORTEST_TOKEN: usize = 12;

impl Http {
    /// The token that requests must carry, if any.
    pub fn required_token(&self) -> Option<Secret> {
        let written = self.token.clone().filter(|it| !it.reveal().is_empty());
        written.or_else(|| Secret::from_env(TOKEN_VARIABLE))
    }

    /// Refuses to let other machines in at `address` without a token that is hard to guess.
    pub fn check_access(&self, address: Option<SocketAddr>) -> Result<()> {
        let exposed = address.filter(|address| !address.ip().is_loopback());
        match (self.required_token(), exposed) {
            (None, Some(address)) => bail!(
                "other machines can reach {address}, so it needs a token: set `token` under [http] \
                 in site.toml, or {TOKEN_VARIABLE} in the environment"
            ),
            (Some(token), _) if !token.reveal().bytes().all(|byte| byte.is_ascii_graphic()) => {
                bail!("the HTTP token may hold only ASCII letters, digits and punctuation")
            }
            (Some(token), Some(_)) if token.reveal().len() < SHORTEST_TOKEN => {
                bail!("the HTTP token must have at least {SHORTEST_TOKEN} characters")
            }
            _ => Ok(()),
        }
    }
}
