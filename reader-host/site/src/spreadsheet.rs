//! Keeps names as text when a CSV file is opened in a spreadsheet.

use std::borrow::Cow;

fn could_be_a_formula(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    text.starts_with(['=', '+', '-', '@', '\t', '\r'])
}

/// The cell for a name: with an apostrophe in front if it could be taken for a formula.
pub fn escape(name: &str) -> Cow<'_, str> {
    if could_be_a_formula(name) {
        format!("'{name}").into()
    } else {
        name.into()
    }
}

/// Undoes [`escape`].
pub fn unescape(cell: &str) -> &str {
    let escaped = cell.strip_prefix('\'');
    escaped
        .filter(|name| could_be_a_formula(name))
        .unwrap_or(cell)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_become_text_and_come_back() {
        assert_eq!(escape("=1+1"), "'=1+1");
        assert_eq!(escape("forklift-2"), "forklift-2");
        for name in ["=1+1", "'=x", "'t Hooft", "@home", ""] {
            assert_eq!(unescape(&escape(name)), name);
        }
    }
}
