//! Wording that many messages share.

use std::fmt::Display;

/// Enough to jog the memory, on one line.
const MOST_LISTED: usize = 12;

/// The first few of `items` with commas between them, and how many more there are.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter();
    let listed = items.by_ref().take(MOST_LISTED).map(|it| it.to_string());
    let listed = Vec::from_iter(listed).join(", ");
    match items.count() {
        0 => listed,
        more => format!("{listed} and {more} more"),
    }
}

/// The same for users' names, each in backquotes and cut to a length that can be read.
pub fn quoted_list(names: impl IntoIterator<Item = impl Display>) -> String {
    list(names.into_iter().map(|name| format!("`{name:.40}`")))
}
