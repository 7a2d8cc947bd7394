//! `boards.toml`: which board was given which identity and settings.
//!
//! Two boards with one id send at the same moments and may never be told apart on the air, so
//! the place to stop that is where ids are handed out.
//!
//! It also says what the boards are to have. A reader brings them to that over the air, and an edit
//! of site.toml or anchors.csv moves no board until it has been entered here.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use plils_protocol::schedule::Plan;
use plils_protocol::settings::{Identity, Pace, RoleKind, Settings};
use serde::{Deserialize, Serialize};

use crate::{Change, Site, versioned};

/// The file's name in a site folder.
pub const FILE: &str = "boards.toml";
const VERSION: u32 = 2;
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
    /// Whether it still has the firmware from before sites had keys, and so cannot be heard.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_old_firmware: bool,
}

impl Entry {
    /// The entry of the board with these settings.
    pub fn of(settings: &Settings) -> Self {
        Self {
            role: settings.identity.role(),
            id: settings.identity.number(),
            serial: settings.serial,
            has_old_firmware: false,
        }
    }
}

/// The plan that the boards are to have.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredPlan {
    revision: u32,
    network: u16,
    h0_ms: u16,
    slots: u8,
    channels: Vec<u8>,
    uplink_channels: [u8; 4],
    frame_packets: u8,
}

impl StoredPlan {
    fn load(&self) -> Result<Plan> {
        let channels = self.channels.as_slice().try_into().ok();
        let plan = Plan {
            network: self.network,
            slots: self.slots,
            channels: channels.context("it has too many channels")?,
            uplink_channels: self.uplink_channels,
            window_ms: self.h0_ms,
            frame_parts: self.frame_packets,
        };
        plan.check()?;
        Ok(plan)
    }
}

/// A site's boards.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Register {
    version: u32,
    /// Whether boards were set up when a count of channels meant others than it does now, and the
    /// site has yet to list its channels.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) has_first_channels: bool,
    plan: Option<StoredPlan>,
    /// Each reference's slot, by its id.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub slots: BTreeMap<u16, u8>,
    /// Each target's sweeps and windows between frames, by its id.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    paces: BTreeMap<u16, [u8; 2]>,
    #[serde(default)]
    boards: Vec<Entry>,
}

impl Register {
    /// The site's register, which is empty until a board is set up.
    pub fn read(site: &Site) -> Result<Self> {
        let Some(path) = site.existing(FILE) else {
            return Ok(Self::default());
        };
        let mut register: Self = versioned::read(&path, VERSION, MAX_FILE_MB)?;
        if register.version < 2 {
            register.has_first_channels = true;
            (register.boards.iter_mut()).for_each(|entry| entry.has_old_firmware = true);
        }
        let plan = register.plan.as_ref().map(StoredPlan::load).transpose();
        plan.with_context(|| format!("{}, [plan]", path.display()))?;
        Ok(register)
    }

    /// Makes it the site's register, as part of `change`.
    pub fn stage(&self, site: &Site, change: &mut Change) -> Result<()> {
        let version = VERSION;
        let text = toml::to_string(&Self {
            version,
            ..self.clone()
        })?;
        change.write(&site.path(FILE), |file| {
            Ok(write!(file, "# Kept by `plils node`.\n{text}")?)
        })
    }

    /// Changes the site's register as it is now, with nobody else changing it meanwhile.
    pub fn update(site: &Site, edit: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let mut change = Change::begin(&site.folder)?;
        let mut register = Self::read(site)?;
        edit(&mut register)?;
        register.stage(site, &mut change)?;
        change.commit()
    }

    /// All boards, by role and id.
    pub fn boards(&self) -> &[Entry] {
        &self.boards
    }

    /// Whether any board has been given the site's key.
    pub(crate) fn has_keyed_boards(&self) -> bool {
        self.boards.iter().any(|entry| !entry.has_old_firmware)
    }

    /// The plan that the boards are to have, with its revision.
    pub fn plan(&self) -> Option<(u32, Plan)> {
        let stored = self.plan.as_ref()?;
        Some((stored.revision, stored.load().ok()?))
    }

    /// Makes `plan` the one that the boards are to have.
    pub fn set_plan(&mut self, revision: u32, plan: &Plan) {
        self.has_first_channels = false;
        self.plan = Some(StoredPlan {
            revision,
            network: plan.network,
            h0_ms: plan.window_ms,
            slots: plan.slots,
            channels: plan.channels.to_vec(),
            uplink_channels: plan.uplink_channels,
            frame_packets: plan.frame_parts,
        });
    }

    /// The pace that the target `id` is to have. It gives way, as it does on a board, for as long as
    /// the window is too long for it.
    pub fn pace(&self, id: u16) -> Option<Pace> {
        let &[sweeps, report_every] = self.paces.get(&id)?;
        let most = (self.plan.as_ref()).map_or(u8::MAX, |it| Pace::most_windows(it.h0_ms));
        Some(Pace {
            sweeps,
            report_every: report_every.min(most),
        })
    }

    /// Makes `pace` the one that the target `id` is to have.
    pub fn set_pace(&mut self, id: u16, pace: Pace) {
        self.paces.insert(id, [pace.sweeps, pace.report_every]);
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
    pub fn enter(&mut self, settings: &Settings) {
        let entry = Entry::of(settings);
        self.remove(entry.serial);
        match settings.identity {
            Identity::Reference { id, slot } => _ = self.slots.insert(id.get(), slot),
            Identity::Target { id, pace } => self.set_pace(id.0, pace),
            Identity::Receiver { .. } => {}
        }
        self.boards
            .retain(|old| (old.role, old.id) != (entry.role, entry.id));
        self.boards.push(entry);
        self.boards.sort_by_key(|entry| (entry.role, entry.id));
    }

    /// Frees the id of the board with this serial number.
    pub fn remove(&mut self, serial: u32) {
        for entry in self.boards.extract_if(.., |entry| entry.serial == serial) {
            if entry.role == RoleKind::Target {
                self.paces.remove(&entry.id);
            }
        }
    }
}
