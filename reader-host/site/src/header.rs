//! The names of a table's columns, and the ways in which people spell them.

use std::sync::OnceLock;

use regex::Regex;

use crate::units::{Unit, Units};
use crate::wording::quoted_list;

/// A column's place in the header, and the unit of its numbers if its name gives one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Column {
    pub index: usize,
    pub unit: Option<Unit>,
}

/// Something that a column may hold.
pub struct Field {
    /// The name that Plils writes.
    pub name: &'static str,
    /// A pattern for its other names, as [`letters`] gives them, without any unit.
    synonyms: &'static str,
    units: Units,
    pattern: OnceLock<Regex>,
}

impl Field {
    /// A field with one name.
    pub const fn plain(name: &'static str) -> Self {
        Self::new(name, "", &[])
    }

    pub const fn new(name: &'static str, synonyms: &'static str, units: Units) -> Self {
        Self {
            name,
            synonyms,
            units,
            pattern: OnceLock::new(),
        }
    }

    /// Whether its numbers have a unit.
    pub fn is_measured(&self) -> bool {
        !self.units.is_empty()
    }

    /// The column at `index`, if `written` is one of the field's other names.
    fn synonym(&self, index: usize, written: &str) -> Option<Column> {
        if self.synonyms.is_empty() {
            return None;
        }
        let pattern = self.pattern.get_or_init(|| {
            let units = self.units.iter().flat_map(|(names, _)| names.split(' '));
            let units: String = units.map(|name| format!("|(?:in)?{name}")).collect();
            let pattern = format!("(?x)^(?:{})({units})$", self.synonyms);
            Regex::new(&pattern).expect("the pattern is valid")
        });
        let letters = letters(written);
        let unit = unit_named(&pattern.captures(&letters)?[1], self.units);
        Some(Column { index, unit })
    }
}

/// The unit of `mm` or `inmm`, as [`letters`] gives the end of a name.
pub fn unit_named(letters: &str, units: Units) -> Option<Unit> {
    Unit::named(letters, units).or_else(|| Unit::named(letters.strip_prefix("in")?, units))
}

/// A name without its letter case and punctuation: `X (m)` and `x_m` are both `xm`.
pub fn letters(name: &str) -> String {
    let letters = name.chars().filter(|letter| letter.is_alphanumeric());
    letters.flat_map(char::to_lowercase).collect()
}

/// The names of a table's columns, and which of them are read.
pub struct Header {
    names: Vec<String>,
    is_taken: Vec<bool>,
}

impl Header {
    pub fn new(names: Vec<String>) -> Self {
        let is_taken = vec![false; names.len()];
        Self { names, is_taken }
    }

    pub fn width(&self) -> usize {
        self.names.len()
    }

    /// The column's name as written.
    pub fn name(&self, column: Column) -> &str {
        &self.names[column.index]
    }

    /// Every column that has a name and has not been taken, with the name as written.
    pub fn free(&self) -> impl Iterator<Item = (Column, &str)> {
        let names = self.names.iter().enumerate();
        let free = names.filter(|&(index, name)| !name.is_empty() && !self.is_taken[index]);
        free.map(|(index, name)| (Column { index, unit: None }, name.as_str()))
    }

    /// Notes that the column is read.
    pub fn take(&mut self, column: Column) {
        self.is_taken[column.index] = true;
    }

    /// The free columns that have the field's own name, or else one of its others. So a column
    /// `height` is the user's own in a file that has `z_m`.
    pub fn find(&self, field: &Field) -> Vec<Column> {
        let (own_name, unit) = (letters(field.name), Some(Unit::BASE));
        let named = self.free().filter(|(_, name)| letters(name) == own_name);
        let mut found: Vec<_> = named.map(|(it, _)| Column { unit, ..it }).collect();
        if found.is_empty() {
            found.extend((self.free()).filter_map(|(it, name)| field.synonym(it.index, name)));
        }
        found
    }

    /// Whether a free column holds `field`.
    pub fn has(&self, field: &Field) -> bool {
        !self.find(field).is_empty()
    }

    /// The names of `columns`, for a message.
    pub fn list(&self, columns: impl IntoIterator<Item = Column>) -> String {
        quoted_list(columns.into_iter().map(|column| self.name(column)))
    }

    /// All of its names, for a message.
    pub fn list_all(&self) -> String {
        quoted_list(self.names.iter().filter(|name| !name.is_empty()))
    }
}
