//! Finds a kit's message inside whatever a logger has put around it.
//!
//! There is one rule. Each format has a pattern for its own extent, and the message is the last
//! stretch of the line that fits: the last, because a line that lost its end runs into the next.
//! All that lies before and after it is the logger's, and is looked at only for a time stamp.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::Line;

/// Says what a stretch that fits a pattern is. Patterns are loose, and this is strict.
type Read = fn(&str) -> Line;

/// The formats of one kit. An earlier one wins, so those of fragments follow those of whole lines.
pub(super) struct Formats {
    marked: Vec<(Regex, Read)>,
    unmarked: Option<(Regex, Read)>,
}

impl Formats {
    pub fn new(formats: &[(&str, Read)]) -> Self {
        let compiled = |&(pattern, read): &(&str, Read)| (regex(pattern), read);
        Self {
            marked: formats.iter().map(compiled).collect(),
            unmarked: None,
        }
    }

    /// Adds a last format of bare numbers, which any table could have, and so tells of no kit.
    pub fn or_unmarked(self, pattern: &str, read: Read) -> Self {
        let unmarked = Some((regex(pattern), read));
        Self { unmarked, ..self }
    }

    /// Whether `text` has anything that is particular to the kit.
    pub fn mark(&self, text: &str) -> bool {
        (self.marked.iter()).any(|(pattern, _)| pattern.is_match(text))
    }

    /// The message in `text`, and where it lies.
    pub fn find(&self, text: &str) -> (Line, Range<usize>) {
        let mut formats = self.marked.iter().chain(&self.unmarked);
        let found = formats.find_map(|(pattern, read)| {
            let message = pattern.find_iter(text).last()?;
            Some((read(message.as_str()), message.range()))
        });
        found.unwrap_or((Line::Other, 0..0))
    }
}

/// Compiles a pattern of this program's own.
pub(super) fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// Undoes what loggers do to the characters of a message: the escapes of string literals, CSV and
/// syslog, and a terminal's colours. Every quote becomes `"`, and an escaped line end a real one.
pub(super) fn unescape(text: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        regex(r#"\\+(?:[rnt]|x[[:xdigit:]]{2})|\\*["']+|#0[01]\d|\x1b\[[\d;]*[[:alpha:]]"#)
    });
    ESCAPE.replace_all(text, |escape: &Captures| {
        match escape[0].trim_start_matches('\\') {
            "r" | "n" | "#012" | "#015" => "\n",
            "t" | "#011" => "\t",
            quotes if quotes.starts_with(['"', '\'']) => "\"",
            _ => " ",
        }
    })
}
