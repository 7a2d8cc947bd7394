//! From a site folder to the settings of its boards.
//!
//! What the site leaves open (slots, channels, node ids) follows from its anchors, and so would
//! shift when one is added. Boards on the wall cannot follow, so the first set-up writes it down.

use std::hash::{BuildHasher, RandomState};

use anyhow::{Context, Result, bail, ensure};
use plils_engine::AnchorName;
use plils_protocol::link::Status;
use plils_protocol::radio_config::RadioConfig;
use plils_protocol::schedule::{MAX_SLOTS, Schedule};
use plils_protocol::settings::{Identity, Pace, RoleKind, Settings};
use plils_protocol::slots::assign_slots;
use plils_protocol::{ReferenceId, TagId};
use plils_site::Site;
use plils_site::anchors::{self, AnchorRow};
use plils_site::boards::{Entry, Register};
use toml_edit::DocumentMut;

/// Two references in one slot that are nearer than this, twice their range, spoil each other's counts.
const LEAST_REUSE_M: f64 = 12.0;

/// What the user asks of one board. Whatever is left out, it keeps or is given the first that is free.
#[derive(Clone, Debug, Default)]
pub struct BoardRequest {
    /// The anchor at which a reference will stand.
    pub anchor: Option<AnchorName>,
    /// The board's id.
    pub id: Option<u16>,
    /// How long a target listens for each frame.
    pub listen_ms: Option<u32>,
    /// A target reports once in this many windows.
    pub report_every: Option<u8>,
    /// Whether it may take its id over from another board.
    pub replace: bool,
}

/// A site with nothing about its network left open.
pub struct Rollout<'a> {
    site: &'a Site,
    /// The schedule that all its boards keep.
    pub schedule: Schedule,
    /// Its anchors, each with a node id and a slot.
    anchors: Vec<AnchorRow>,
    register: Register,
}

impl<'a> Rollout<'a> {
    /// Gives every anchor of `site` a node id and a slot, keeping those that it has.
    pub fn new(site: &'a Site) -> Result<Self> {
        let file = site.path(Site::ANCHORS);
        ensure!(
            !site.anchors.is_empty(),
            "{} lists no anchors, and the schedule follows from them",
            file.display()
        );
        let schedule = site.schedule()?;
        let anchors = assign(&site.anchors, schedule.plan().slots)
            .with_context(|| file.display().to_string())?;
        Ok(Self {
            site,
            schedule,
            anchors,
            register: Register::read(site)?,
        })
    }

    /// The anchor that the reference `id` serves.
    pub fn anchor(&self, id: u16) -> Option<&AnchorRow> {
        self.anchors.iter().find(|row| row.node_id == Some(id))
    }

    /// The two nearest anchors that share a slot, with their distance, if that harms their counts.
    pub fn crowding(&self) -> Option<(&str, &str, f64)> {
        nearest_sharers(&self.anchors, |_| true)
            .map(|(a, b, apart_m)| (&*a.name, &*b.name, apart_m))
    }

    /// What is wrong with a board that has these settings, as a member of this site.
    pub fn mismatch(&self, settings: &Settings) -> Option<String> {
        let Entry { role, id, serial } = Entry::of(settings);
        let misplaced = |slot| self.anchor(id).is_none_or(|row| row.slot != Some(slot));
        if self
            .register
            .holder(role, id)
            .is_some_and(|holder| holder != serial)
        {
            Some(format!("another board has been set up as {role} {id}"))
        } else if settings.plan != *self.schedule.plan() {
            Some(
                "its network, slots, channels or h0 are not the site's; set it up again".to_owned(),
            )
        } else if matches!(settings.identity, Identity::Reference { slot, .. } if misplaced(slot)) {
            Some(format!(
                "its id and slot are those of no anchor in {}; set it up again",
                Site::ANCHORS
            ))
        } else {
            None
        }
    }

    /// The settings for the board that gave `status`.
    pub fn settings(&self, status: &Status, request: &BoardRequest) -> Result<Settings> {
        let (role, old) = (status.role, status.settings.as_ref());
        ensure!(
            request.anchor.is_none() || role == RoleKind::Reference,
            "--anchor is for references, and this board is a {role}"
        );
        let paced = request.listen_ms.is_some() || request.report_every.is_some();
        ensure!(
            !paced || role == RoleKind::Target,
            "--listen-ms and --report-every are for targets, and this board is a {role}"
        );

        let id = self.choose_id(role, old, request)?;
        let holder = self.register.holder(role, id);
        let serial = old.map_or_else(|| new_serial(holder), |old| old.serial);
        ensure!(
            request.replace || holder.is_none_or(|holder| holder == serial),
            "another board has been set up as {role} {id}; if this one takes its place, add --replace"
        );
        let identity = match role {
            RoleKind::Reference => {
                let slot = self.anchor(id).and_then(|row| row.slot);
                let (id, slot) = ReferenceId::new(id)
                    .zip(slot)
                    .with_context(|| format!("no anchor has the node id {id}"))?;
                Identity::Reference { id, slot }
            }
            RoleKind::Target if id > self.schedule.uplink_slots() => {
                bail!("there can be no tag {id}: {}", self.uplink_limit())
            }
            RoleKind::Target => Identity::Target {
                id: TagId(id),
                uplink_slot: id - 1,
                pace: self.choose_pace(old, request)?,
            },
            RoleKind::Receiver => Identity::Receiver { id },
        };
        let settings = Settings {
            serial,
            identity,
            plan: self.schedule.plan().clone(),
        };
        settings.schedule()?;
        Ok(settings)
    }

    /// Writes what was left open into `anchors.csv` and `site.toml`, and says which it changed.
    pub fn pin(&self) -> Result<Vec<&'static str>> {
        let (now, mut change) = Site::change(&self.site.folder)?;
        ensure!(
            anchors::are_identical(&now.anchors, &self.site.anchors)
                && now.config.radio == self.site.config.radio,
            "the site's files were changed meanwhile; set the board up again"
        );
        let mut changed = Vec::new();
        if self.anchors != self.site.anchors {
            anchors::stage(&mut change, &self.site.path(Site::ANCHORS), &self.anchors)?;
            changed.push(Site::ANCHORS);
        }
        let (written, exact) = (
            &self.site.config.radio,
            RadioConfig::exactly(self.schedule.plan()),
        );
        if written.slots.is_none() || written.channels.is_none() || written.frame_packets.is_none()
        {
            let mut config: DocumentMut = self.site.config_text()?.parse()?;
            let radio = config.entry("radio").or_insert(toml_edit::table());
            for (key, value) in toml::to_string(&exact)?.parse::<DocumentMut>()?.iter() {
                radio[key].or_insert(value.clone());
            }
            change.write(&self.site.path(Site::CONFIG), |file| {
                Ok(write!(file, "{config}")?)
            })?;
            changed.push(Site::CONFIG);
        }
        change.commit()?;
        Ok(changed)
    }

    /// Notes that a board now has `settings`.
    pub fn enter(&mut self, settings: &Settings) -> Result<()> {
        self.register.enter(Entry::of(settings));
        self.register.write(self.site)
    }

    fn uplink_limit(&self) -> String {
        format!(
            "the uplink holds {} targets; for more, raise h0_ms or lower frame_packets under [radio], and set every board up again",
            self.schedule.uplink_slots()
        )
    }

    fn choose_id(
        &self,
        role: RoleKind,
        old: Option<&Settings>,
        request: &BoardRequest,
    ) -> Result<u16> {
        if let Some(name) = &request.anchor {
            let row = self.anchors.iter().find(|row| row.name == *name);
            return row
                .and_then(|row| row.node_id)
                .with_context(|| format!("{} has no anchor `{name}`", Site::ANCHORS));
        }
        if let Some(id) = request.id.or(old.map(|old| old.identity.number())) {
            return Ok(id);
        }
        let is_free = |&id: &u16| self.register.holder(role, id).is_none();
        match role {
            RoleKind::Reference => (self
                .anchors
                .iter()
                .filter_map(|row| row.node_id)
                .find(is_free))
            .context("every anchor has its board; to swap one, give --anchor NAME --replace"),
            RoleKind::Target => (1..=self.schedule.uplink_slots())
                .find(is_free)
                .with_context(|| format!("every tag id is taken: {}", self.uplink_limit())),
            RoleKind::Receiver => (1..=u16::MAX)
                .find(is_free)
                .context("every receiver id is taken"),
        }
    }

    fn choose_pace(&self, old: Option<&Settings>, request: &BoardRequest) -> Result<Pace> {
        let mut pace = match old.map(|old| old.identity) {
            Some(Identity::Target { pace, .. }) => pace,
            _ => Pace::FULL,
        };
        if let Some(listen_ms) = request.listen_ms {
            let sweep_ms = self.schedule.plan().sweep_ticks();
            ensure!(
                listen_ms >= sweep_ms,
                "--listen-ms is {listen_ms}, but one sweep of the four levels takes {sweep_ms} ms here"
            );
            pace.sweeps = (listen_ms / sweep_ms).try_into().unwrap_or(u8::MAX);
        }
        pace.report_every = request.report_every.unwrap_or(pace.report_every);
        Ok(pace)
    }
}

/// A serial number whose mark on the air differs from that of the board it replaces.
fn new_serial(replaced: Option<u32>) -> u32 {
    let serial = RandomState::new().hash_one(()) as u32;
    serial ^ u32::from(replaced.is_some_and(|old| old as u8 == serial as u8))
}

fn assign(rows: &[AnchorRow], slots: u8) -> Result<Vec<AnchorRow>> {
    ensure!(
        rows.len() <= ReferenceId::MAX.into(),
        "a network has at most {} references",
        ReferenceId::MAX
    );
    if let Some((row, slot)) = rows
        .iter()
        .find_map(|row| Some((row, row.slot.filter(|&slot| slot >= slots)?)))
    {
        bail!(
            "{} has slot {slot}, but the schedule's are 0 to {}; clear that cell",
            row.name,
            slots - 1
        );
    }
    let places: Vec<_> = rows
        .iter()
        .map(|row| ([row.position.x_m, row.position.y_m], row.slot))
        .collect();
    let assigned = anchors::node_ids(rows)
        .into_iter()
        .zip(assign_slots(&places, slots));
    let complete = |(row, (id, slot)): (&AnchorRow, _)| AnchorRow {
        node_id: Some(id),
        slot: Some(slot),
        ..row.clone()
    };
    let assigned: Vec<_> = rows.iter().zip(assigned).map(complete).collect();

    let was_set_up = rows.iter().any(|row| row.slot.is_some());
    let is_new = |index: usize| was_set_up && rows[index].slot.is_none();
    if let Some((new, other, apart_m)) = nearest_sharers(&assigned, is_new) {
        bail!(
            "all {slots} slots are taken, and {} would share one with {}, {apart_m:.1} m away; raise slots under [radio] to {} and set every board up again, or write its slot in by hand",
            new.name,
            other.name,
            rows.len().min(MAX_SLOTS.into())
        );
    }
    Ok(assigned)
}

/// The nearest pair that shares a slot within [`LEAST_REUSE_M`], of which the first is `chosen`.
fn nearest_sharers(
    rows: &[AnchorRow],
    chosen: impl Fn(usize) -> bool,
) -> Option<(&AnchorRow, &AnchorRow, f64)> {
    let firsts = rows.iter().enumerate().filter(|&(index, _)| chosen(index));
    let pairs = firsts.flat_map(|(_, a)| {
        let sharers = rows
            .iter()
            .filter(move |b| b.slot == a.slot && b.name != a.name);
        sharers.map(move |b| (a, b, a.position.distance_m(b.position)))
    });
    pairs
        .filter(|pair| pair.2 < LEAST_REUSE_M)
        .min_by(|a, b| a.2.total_cmp(&b.2))
}
