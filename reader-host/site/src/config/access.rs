//! Who may reach the page and the API.

use std::net::SocketAddr;

use anyhow::{Result, bail, ensure};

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

    /// The token that only reads, if any.
    pub fn viewers_token(&self) -> Option<Secret> {
        self.view_token.clone().filter(|it| !it.reveal().is_empty())
    }

    /// Refuses to let other machines in at `address` without a token that is hard to guess.
    pub fn check_access(&self, address: Option<SocketAddr>) -> Result<()> {
        const ADVICE: &str = "set `token` under [http] in site.toml";
        let exposed = address.filter(|address| !address.ip().is_loopback());
        let (token, view_token) = (self.required_token(), self.viewers_token());
        match (&token, &view_token, exposed) {
            (None, _, Some(address)) => bail!(
                "other machines can reach {address}, so it needs a token: {ADVICE}, or \
                 {TOKEN_VARIABLE} in the environment"
            ),
            (None, Some(_), None) => bail!(
                "`view_token` restricts nobody while the site has no other token: {ADVICE}, or \
                 {TOKEN_VARIABLE} in the environment"
            ),
            (Some(token), Some(view_token), _) if token == view_token => {
                bail!("`view_token` must differ from the HTTP token")
            }
            _ => {}
        }
        for (name, token) in [("the HTTP token", token), ("`view_token`", view_token)] {
            let Some(token) = token else { continue };
            ensure!(
                token.reveal().bytes().all(|byte| byte.is_ascii_graphic()),
                "{name} may hold only ASCII letters, digits and punctuation"
            );
            ensure!(
                exposed.is_none() || token.reveal().len() >= SHORTEST_TOKEN,
                "{name} must have at least {SHORTEST_TOKEN} characters"
            );
        }
        Ok(())
    }
}
