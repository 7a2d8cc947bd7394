//! The settings whose loss would delete history or let strangers in.
//!
//! A site.toml that was emptied or cut short is still valid, and means the defaults. So these
//! settings change only when the file gives them another value, never because it leaves them out.
//! A note in the site folder carries them over a restart.
//!
//! Those that only store less than the defaults are held just as long as the file may be incomplete,
//! since their loss can be made good.

use std::fs;
use std::ops::ControlFlow;
use std::path::Path;

use anyhow::Result;
use plils_site::config::{self, Config};
use plils_site::{Site, write_atomically};
use serde::{Deserialize, Serialize};

use crate::ingest::time::Utc;
use crate::tracking::history::{self, Filter, History, Limits};

const NOTE: &str = ".reader.safeguards";
/// History under the default limits passes them by less than this before it is pruned.
const OVERSHOOT: f64 = 1.05;

/// Those that differ from the defaults. This is also the note's format, which holds no secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Safeguards {
    token: bool,
    history_off: bool,
    keep_days: Option<f64>,
    max_mb: Option<u32>,
}

/// A safeguard that site.toml no longer sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lost {
    Token,
    HistoryOff,
    KeepDays,
    MaxMb,
}

impl Lost {
    /// What is wrong with the file at `path`, and both ways to put it right.
    pub fn complaint(self, path: &Path) -> String {
        let usual = config::History::default();
        let (table, key, default) = match self {
            Self::Token => ("http", "token", "\"\"".to_owned()),
            Self::HistoryOff => ("history", "enabled", usual.enabled.to_string()),
            Self::KeepDays => ("history", "keep_days", usual.keep_days.to_string()),
            Self::MaxMb => ("history", "max_mb", usual.max_mb.to_string()),
        };
        format!(
            "{} has lost its `{table}.{key}`, and may have been deleted or cut short. Restore it, \
             or if you mean the default, write the line `{key} = {default}` under [{table}]",
            path.display()
        )
    }
}

impl Safeguards {
    pub fn of(config: &Config) -> Self {
        let (history, usual) = (&config.history, config::History::default());
        let token = config.http.token.as_ref();
        Self {
            token: token.is_some_and(|token| !token.reveal().is_empty()),
            history_off: !history.enabled,
            keep_days: Some(history.keep_days).filter(|&days| days != usual.keep_days),
            max_mb: Some(history.max_mb).filter(|&mb| mb != usual.max_mb),
        }
    }

    /// Those under which the site was last served.
    pub fn recall(site: &Site, now: Utc) -> Self {
        let note = fs::read_to_string(site.folder.join(NOTE)).ok();
        match note.and_then(|note| toml::from_str::<Self>(&note).ok()) {
            Some(noted) if noted.is_in_range() => noted,
            _ if site.config.is_empty() => Self::shown_by_history(site, now).unwrap_or_default(),
            _ => Self::default(),
        }
    }

    fn is_in_range(&self) -> bool {
        let is_age = |days| config::KEEP_DAYS.contains(&days);
        self.keep_days.is_none_or(is_age) && self.max_mb != Some(0)
    }

    /// History that is well past a default limit was kept under another, and nobody knows which.
    fn shown_by_history(site: &Site, now: Utc) -> Option<Self> {
        let history = History::open(&site.folder.join(history::FILE_NAME)).ok()?;
        let usual = Limits::of(&config::History::default());
        let retention = usual.retention.mul_f64(OVERSHOOT);
        let expired = Filter {
            to: Some(now.minus(retention)),
            ..Filter::default()
        };
        let too_old = history
            .fixes(&expired, 0, ControlFlow::Break)
            .ok()?
            .is_some()
            || !history.notices(&expired, 0, 1).ok()?.is_empty();
        let too_large = history.used_bytes().ok()? as f64 > usual.max_bytes as f64 * OVERSHOOT;
        Some(Self {
            keep_days: too_old.then_some(*config::KEEP_DAYS.end()),
            max_mb: too_large.then_some(config::MOST_HISTORY_MB),
            ..Self::default()
        })
    }

    /// Leaves the note for the next start.
    pub fn note(&self, folder: &Path) -> Result<()> {
        let (path, text) = (folder.join(NOTE), toml::to_string(self)?);
        if fs::read_to_string(&path).is_ok_and(|noted| noted == text) {
            return Ok(());
        }
        write_atomically(&path, |file| Ok(file.write_all(text.as_bytes())?))
    }

    /// Those that hold even against a file that is whole.
    pub fn against_whole_file(self) -> Self {
        let usual = config::History::default();
        Self {
            token: self.token,
            history_off: false,
            keep_days: self.keep_days.filter(|&days| days > usual.keep_days),
            max_mb: self.max_mb.filter(|&mb| mb > usual.max_mb),
        }
    }

    /// Puts back into `config`, which was read from `text`, the limits on history that it has lost.
    /// Gives the gravest loss. A token cannot be put back.
    pub fn restore(&self, config: &mut Config, text: &str) -> Option<Lost> {
        // `keep_days = 365` is still a setting when the file ends after its first digit.
        let last_line = text.rsplit(['\n', '\r']).next().unwrap_or_default();
        let is_cut = |key: &str, was: String| {
            last_line.split_once('=').is_some_and(|(written, digits)| {
                let digits = digits.trim_start().replace('_', "");
                written.trim_end().ends_with(key) && was != digits && was.starts_with(&digits)
            })
        };
        let mut lost = None;
        if self.history_off && !config.sets("history.enabled") {
            (config.history.enabled, lost) = (false, Some(Lost::HistoryOff));
        }
        if let Some(mb) = self.max_mb
            && (!config.sets("history.max_mb") || is_cut("max_mb", mb.to_string()))
        {
            (config.history.max_mb, lost) = (mb, Some(Lost::MaxMb));
        }
        if let Some(days) = self.keep_days
            && (!config.sets("history.keep_days") || is_cut("keep_days", days.to_string()))
        {
            (config.history.keep_days, lost) = (days, Some(Lost::KeepDays));
        }
        if self.token && !config.sets("http.token") && config.http.required_token().is_none() {
            lost = Some(Lost::Token);
        }
        lost
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GUARDED: &str = "name = 'Hall'\n[history]\nmax_mb = 10_000\nkeep_days = 365\n";

    fn parse(text: &str) -> Option<Config> {
        Config::parse(Path::new("site.toml"), text).ok()
    }

    #[test]
    fn no_beginning_of_a_file_shortens_history() {
        let whole = parse(GUARDED).unwrap();
        for end in 0..GUARDED.trim_end().len() {
            let text = &GUARDED[..end];
            if let Some(mut config) = parse(text) {
                let lost = Safeguards::of(&whole).restore(&mut config, text);
                assert_eq!(lost, Some(Lost::KeepDays), "{text}");
                assert_eq!(config.history, whole.history, "{text}");
            }
        }
    }

    #[test]
    fn the_note_keeps_its_format_and_a_damaged_one_is_passed_over() {
        let folder = tempfile::tempdir().unwrap();
        let (site, path) = (Site::open(folder.path()).unwrap(), folder.path().join(NOTE));
        let config = format!("http.token = 'a-long-token'\n{GUARDED}enabled = false");
        let safeguards = Safeguards::of(&parse(&config).unwrap());
        safeguards.note(folder.path()).unwrap();
        let recall = || Safeguards::recall(&site, Utc { unix_ms: 0 });
        assert_eq!(
            fs::read_to_string(&path).unwrap(),
            "token = true\nhistory_off = true\nkeep_days = 365.0\nmax_mb = 10000\n"
        );
        assert_eq!(recall(), safeguards);
        for damaged in ["keep_days = nan", "max_mb = 0", "tok"] {
            fs::write(&path, damaged).unwrap();
            assert_eq!(recall(), Safeguards::default());
        }
    }

    #[test]
    fn a_whole_file_may_store_more_by_leaving_keys_out() {
        let sparing = parse("[history]\nenabled = false\nkeep_days = 1\nmax_mb = 5").unwrap();
        let held = |config| Safeguards::of(config).against_whole_file();
        assert_eq!(held(&sparing), Safeguards::default());
        let generous = parse(GUARDED).unwrap();
        assert_eq!(held(&generous), Safeguards::of(&generous));
    }

    #[test]
    fn a_value_that_is_written_out_is_taken() {
        let before = format!("http.token = 'a-long-token'\n{GUARDED}enabled = false");
        let safeguards = Safeguards::of(&parse(&before).unwrap());
        let history = "[history]\nenabled = true\nmax_mb = 10\nkeep_days";
        for (text, expected) in [
            (format!("http.token = ''\n{history} = 36\n"), None),
            (format!("http.token = ''\n{history} = 30"), None),
            (format!("{history} = 30"), Some(Lost::Token)),
            (
                format!("http.token = ''\n{GUARDED}"),
                Some(Lost::HistoryOff),
            ),
        ] {
            let mut config = parse(&text).unwrap();
            assert_eq!(safeguards.restore(&mut config, &text), expected, "{text}");
        }
    }
}
