//! `boards.toml`: which board was given which identity.
//!
//! Two boards with one id send at the same moments and may never be told apart on the air, so
//! the place to stop that is where ids are handed out.

use anyhow::Result;
use plils_protocol::settings::{RoleKind, Settings};
use serde::{Deserialize, Serialize};

use crate::{Site, versioned, write_atomically};

/// The file's name in a site folder.
pub const FILE: &str = "boards.toml";
const VERSION: u32 = 1;
const MAX_FILE_MB: u64 = 4;

/// One board that has been set up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    /// Its role.
    pub role: RoleKind,
    /// Its id.
    pub id: u16,
    /// Its serial number.
    pub serial: u32,
}

impl Entry {
    /// The entry of the board with these settings.
    pub fn of(settings: &Settings) -> Self {
        Self {
            role: settings.identity.role(),
            id: settings.identity.number(),
            serial: settings.serial,
        }
    }
}

/// A site's boards.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Register {
    version: u32,
    #[serde(default)]
    boards: Vec<Entry>,
}

impl Register {
    /// The site's register, which is empty until a board is set up.
    pub fn read(site: &Site) -> Result<Self> {
        let Some(path) = site.existing(FILE) else {
            return Ok(Self {
                version: VERSION,
                boards: Vec::new(),
            });
        };
        versioned::read(&path, VERSION, MAX_FILE_MB)
    }

    /// Replaces the site's register.
    pub fn write(&self, site: &Site) -> Result<()> {
        let text = toml::to_string(self)?;
        write_atomically(&site.path(FILE), |file| {
            Ok(write!(file, "# Kept by `plils node`.\n{text}")?)
        })
    }

    /// The serial number of the board that has this identity.
    pub fn holder(&self, role: RoleKind, id: u16) -> Option<u32> {
        let entry = self
            .boards
            .iter()
            .find(|entry| (entry.role, entry.id) == (role, id))?;
        Some(entry.serial)
    }

    /// Enters a board, in place of its own earlier entry and of that id's earlier holder.
    pub fn enter(&mut self, entry: Entry) {
        self.remove(entry.serial);
        self.boards
            .retain(|old| (old.role, old.id) != (entry.role, entry.id));
        self.boards.push(entry);
        self.boards.sort_by_key(|entry| (entry.role, entry.id));
    }

    /// Frees the id of the board with this serial number.
    pub fn remove(&mut self, serial: u32) {
        self.boards.retain(|entry| entry.serial != serial);
    }
}
