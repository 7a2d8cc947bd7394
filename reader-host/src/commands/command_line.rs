//! Reads the command line without ever repeating a password or token that was mistyped on it.

use std::borrow::Cow;
use std::ffi::OsString;
use std::path::Path;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{CommandFactory, Parser};
use plils_site::config::{TOKEN_VARIABLE, holds_login, without_identity_keys};

use super::Cli;
use crate::ingest::broker::PASSWORD_VARIABLE;

/// The one option whose value may hold a login. It is never shown.
const BROKER_OPTION: &str = "--mqtt";

impl Cli {
    /// As [`Parser::try_parse_from`]. Paths, ports and names are shown in errors, logs and health,
    /// so a secret is refused in their place.
    pub fn read(arguments: impl IntoIterator<Item = OsString>) -> Result<Self, clap::Error> {
        let arguments = Vec::from_iter(arguments.into_iter().map(keyless));
        let words = Vec::from_iter(arguments.iter().map(|word| word.to_string_lossy()));
        for (number, pair) in (1..).zip(words.windows(2)) {
            let is_broker = pair[0] == BROKER_OPTION
                || pair[1]
                    .split_once('=')
                    .is_some_and(|(option, _)| option == BROKER_OPTION);
            if !is_broker && holds_secret(&pair[1]) {
                let complaint = format!(
                    "argument {number} seems to hold a password or token. A broker's URL goes \
                     after {BROKER_OPTION} of `plils forward`, or into site.toml; {TOKEN_VARIABLE} \
                     and {PASSWORD_VARIABLE} go before the command"
                );
                return Err(Self::command().error(ErrorKind::InvalidValue, complaint));
            }
        }
        Self::try_parse_from(&arguments).map_err(|mut error| {
            // A stray word may be a password, or what follows a space in one.
            if error.kind() == ErrorKind::UnknownArgument
                && let Some(ContextValue::String(stray)) = error.get(ContextKind::InvalidArg)
                && !stray.starts_with('-')
                && let Some(number) = words.iter().rposition(|word| word == stray)
            {
                let place = ContextValue::String(format!("number {number}"));
                error.insert(ContextKind::InvalidArg, place);
            }
            error
        })
    }
}

/// A phone may be named by its identity key, and is known by that key's hash.
fn keyless(argument: OsString) -> OsString {
    match argument.to_str().map(without_identity_keys) {
        Some(Cow::Owned(hashed)) if !Path::new(&argument).exists() => hashed.into(),
        _ => argument,
    }
}

fn holds_secret(word: &str) -> bool {
    let assigns = |variable| word.contains(&format!("{variable}="));
    holds_login(word) || assigns(TOKEN_VARIABLE) || assigns(PASSWORD_VARIABLE)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn complaint(line: &str) -> Option<String> {
        let line = format!("plils {}", line.replace("URL", "mqtt://me:31415926@host"));
        let parsed = Cli::read(line.split(' ').map(OsString::from));
        parsed.err().map(|error| error.to_string())
    }

    #[test]
    fn a_misplaced_secret_is_refused_and_not_repeated() {
        for line in [
            "URL",
            "run URL",
            "run site --port URL",
            "run site --listen=URL",
            "run site --mqtt URL",
            "run site --mqtt=URL",
            "run site --token 31415926",
            "run site 31415926",
            "run PLILS_TOKEN=31415926",
            "forward --port a URL",
            "forward --port a --mqtt mqtt://host --name me:31415926@host",
            "forward --port a --mqtt mqtt://me:a 31415926@host",
            "forward --port a --mqtt URL --mqtt URL",
        ] {
            let complaint = complaint(line).expect(line);
            assert!(!complaint.contains("31415926"), "{complaint}");
        }
        for line in ["forward --port a --mqtt URL", "forward --port a --mqtt=URL"] {
            assert_eq!(complaint(line), None);
        }
    }
}
