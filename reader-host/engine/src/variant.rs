//! The `KEY=VALUE` settings that choose a method's variant.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use crate::{Method, TrainError};

/// Settings by key. A model's variant lists every setting of its method, defaults included.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Variant(pub(crate) BTreeMap<String, String>);

impl<Key: ToString, Value: ToString> FromIterator<(Key, Value)> for Variant {
    fn from_iter<I: IntoIterator<Item = (Key, Value)>>(pairs: I) -> Self {
        let as_text = |(key, value): (Key, Value)| (key.to_string(), value.to_string());
        Self(pairs.into_iter().map(as_text).collect())
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs = self.0.iter().map(|(key, value)| format!("{key}={value}"));
        f.write_str(&Vec::from_iter(pairs).join(" "))
    }
}

/// Hands a method its settings, and notes what it asked for.
pub(crate) struct Choices<'a> {
    given: &'a Variant,
    chosen: Variant,
}

impl<'a> Choices<'a> {
    pub fn new(given: &'a Variant) -> Self {
        Self {
            given,
            chosen: Variant::default(),
        }
    }

    /// The value given for `key`, or `default`. `expected` puts `valid` into words.
    pub fn choose<T: FromStr + ToString>(
        &mut self,
        key: &'static str,
        default: T,
        expected: &'static str,
        valid: impl Fn(&T) -> bool,
    ) -> Result<T, TrainError> {
        let value = match self.given.0.get(key) {
            None => default,
            Some(text) => text.parse().ok().filter(valid).ok_or_else(|| {
                let value = text.clone();
                TrainError::BadSetting {
                    key,
                    value,
                    expected,
                }
            })?,
        };
        self.chosen.0.insert(key.to_owned(), value.to_string());
        Ok(value)
    }

    /// The papers' `k`: how many neighbours or subregions there are.
    pub fn k(&mut self, default: u16) -> Result<u16, TrainError> {
        let is_valid = |k: &u16| (1..=64).contains(k);
        self.choose("k", default, "a whole number from 1 to 64", is_valid)
    }

    /// The whole variant, provided that `method` asked for every key that was given.
    pub fn finish(self, method: Method) -> Result<Variant, TrainError> {
        let mut given = self.given.0.keys();
        match given.find(|key| !self.chosen.0.contains_key(*key)) {
            None => Ok(self.chosen),
            Some(key) => Err(TrainError::UnknownSetting {
                method,
                key: key.clone(),
                known: self.chosen.0.into_keys().collect(),
            }),
        }
    }
}
