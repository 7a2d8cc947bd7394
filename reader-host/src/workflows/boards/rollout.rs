//! From a site folder to the settings of its boards.
//!
//! What the site leaves open (slots, channels, node ids) follows from its anchors, and so would
//! shift when one is added. Boards on the wall cannot follow, so the first set-up writes it down.

use std::hash::{BuildHasher, RandomState};
use std::ops::RangeInclusive;
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use plils_engine::AnchorName;

use plils_protocol::radio_config::RadioConfig;
use plils_protocol::schedule::{Plan, Schedule};
use plils_protocol::settings::{Identity, Pace, RoleKind, Settings, SettingsError};
use plils_protocol::{Key, RadioKind, ReferenceId, TagId};
use plils_site::anchors::{self, AnchorRow};
use plils_site::boards::{Entry, FILE, Register};
use plils_site::{Change, Site, key};
use toml_edit::DocumentMut;

use super::slots::{self, Sharers};

/// What the user asks of one board. Whatever is left out, it keeps or is given the first that is free.
#[derive(Clone, Debug, Default)]
pub struct BoardRequest {
    /// The anchor at which a reference will stand.
    pub anchor: Option<AnchorName>,
    /// The board's id.
    pub id: Option<u16>,
    /// What is to change about a target's pace.
    pub pace: PaceRequest,
    /// Whether it may take its id over from another board.
    pub replace: bool,
}

/// A change to a target's pace. What is left out stays.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PaceRequest {
    /// How long it listens for each frame.
    pub listen_ms: Option<u32>,
    /// It reports once in this many windows.
    pub report_every: Option<u8>,
}

impl PaceRequest {
    /// `pace` with this change, if a target can keep that under `plan`.
    pub fn applied_to(self, mut pace: Pace, plan: &Plan) -> Result<Pace> {
        if let Some(listen_ms) = self.listen_ms {
            let sweep_ms = plan.sweep_ticks();
            ensure!(
                listen_ms >= sweep_ms,
                "--listen-ms is {listen_ms}, but one sweep of the four levels takes {sweep_ms} ms here"
            );
            pace.sweeps = (listen_ms / sweep_ms).try_into().unwrap_or(u8::MAX);
        }
        pace.report_every = self.report_every.unwrap_or(pace.report_every);
        ensure!(pace.suits(plan), SettingsError::Pace);
        Ok(pace)
    }
}

/// How the site's plan compares with the one that its boards were last given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PlanChange {
    /// They have been given none.
    First,
    /// It is the same.
    None,
    /// It differs in what can change over the air.
    OverTheAir,
    /// Its network number or uplink channels differ.
    ByCable,
}

/// A site with nothing about its network left open.
pub struct Rollout<'a> {
    site: &'a Site,
    /// The schedule that all its boards keep.
    pub schedule: Schedule,
    /// Its anchors, each with a node id and a slot.
    anchors: Vec<AnchorRow>,
    register: Register,
    /// That of the schedule's plan.
    revision: u32,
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
        let anchors = slots::assign(&site.anchors, &site.layout(), schedule.plan().slots)
            .with_context(|| file.display().to_string())?;
        let register = Register::read(site)?;
        let revision = match register.plan() {
            None => 0,
            Some((revision, plan)) if plan == *schedule.plan() => revision,
            Some((revision, _)) => next_revision(revision),
        };
        Ok(Self {
            site,
            schedule,
            anchors,
            register,
            revision,
        })
    }

    /// How the site's plan compares with the one that its boards were last given.
    pub fn plan_change(&self) -> PlanChange {
        let plan = self.schedule.plan();
        match self.register.plan() {
            None => PlanChange::First,
            Some((_, old)) if old == *plan => PlanChange::None,
            Some((_, old)) if old.can_change_to(plan) => PlanChange::OverTheAir,
            Some(_) => PlanChange::ByCable,
        }
    }

    /// The anchor that the reference `id` serves.
    pub fn anchor(&self, id: u16) -> Option<&AnchorRow> {
        self.anchors.iter().find(|row| row.node_id == Some(id))
    }

    /// The two nearest anchors that share a slot, if that may harm their counts.
    pub fn crowding(&self) -> Option<Sharers<'_>> {
        slots::nearest_sharers(&self.anchors, &self.site.layout(), |_| true)
    }

    /// What is wrong with a board that has `settings` and a key with `key_check`, as a member of this
    /// site, which has `key`.
    pub fn mismatch(
        &self,
        settings: &Settings,
        key_check: Option<u32>,
        key: Option<Key>,
    ) -> Option<String> {
        let Entry {
            role, id, serial, ..
        } = Entry::of(settings);
        let misplaced = |slot| self.anchor(id).is_none_or(|row| row.slot != Some(slot));
        if self
            .register
            .holder(role, id)
            .is_some_and(|holder| holder != serial)
        {
            Some(format!("another board has been set up as {role} {id}"))
        } else if key_check != Some(key.unwrap_or(Key::SIMULATED).check()) {
            Some("it lacks the site's key; set it up again".to_owned())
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

    /// The settings for a board that is to have `role`, and has had the `old` ones.
    pub fn settings(
        &self,
        role: RoleKind,
        old: Option<&Settings>,
        request: &BoardRequest,
    ) -> Result<Settings> {
        ensure!(
            request.anchor.is_none() || role == RoleKind::Reference,
            "--anchor is for references, and this board is a {role}"
        );
        ensure!(
            request.pace == PaceRequest::default() || role == RoleKind::Target,
            "--listen-ms and --report-every are for targets, and this board is a {role}"
        );

        let id = self.choose_id(role, old.filter(|it| it.identity.role() == role), request)?;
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
            RoleKind::Target => {
                let own = old.and_then(|old| match old.identity {
                    Identity::Target { pace, .. } => Some(pace),
                    _ => None,
                });
                let pace = self.register.pace(id).or(own).unwrap_or(Pace::FULL);
                Identity::Target {
                    id: TagId(id),
                    pace: request.pace.applied_to(pace, self.schedule.plan())?,
                }
            }
            RoleKind::Receiver => Identity::Receiver { id },
        };
        let settings = Settings {
            serial,
            identity,
            plan: self.schedule.plan().clone(),
            revision: self.revision,
        };
        settings.schedule()?;
        Ok(settings)
    }

    /// Makes the site's plan and slots those that its boards are to have, which a reader then sees to.
    /// It says which of `anchors.csv` and `site.toml` it had to complete. If `boards_differ`, some are
    /// known to have another plan, even though the register may say otherwise.
    pub fn apply(&mut self, boards_differ: bool) -> Result<Vec<&'static str>> {
        // Boards that no register lists, such as simulated ones, may have any plan.
        if boards_differ || self.plan_change() == PlanChange::First {
            self.revision = next_revision(self.revision);
        }
        let (changed, mut change) = self.pin()?;
        change.commit().map(|()| changed)
    }

    /// Does the same before a board is set up, and also gives the site's key, which it may have to draw.
    pub fn prepare(&mut self) -> Result<(Vec<&'static str>, Key)> {
        let (changed, mut change) = self.pin()?;
        let key = key::read_or_draw(self.site)?;
        change.commit().map(|()| (changed, key))
    }

    fn pin(&mut self) -> Result<(Vec<&'static str>, Change)> {
        let (now, mut change) = Site::change(&self.site.folder)?;
        ensure!(
            anchors::are_identical(&now.anchors, &self.site.anchors)
                && now.config.radio == self.site.config.radio
                && Register::read(&now)? == self.register,
            "the site's files were changed meanwhile; try again"
        );
        let mut changed = Vec::new();
        if self.anchors != self.site.anchors {
            anchors::stage(&mut change, &self.site.path(Site::ANCHORS), &self.anchors)?;
            changed.push(Site::ANCHORS);
        }
        let text = self.site.config_text()?;
        let mut config: DocumentMut = text.parse()?;
        let radio = config.entry("radio").or_insert(toml_edit::table());
        // A count of channels becomes a list too, since another release may spread it differently.
        let is_listed = radio.get("channels").is_some_and(|it| it.is_array());
        let written = &self.site.config.radio;
        if !is_listed || written.slots.is_none() || written.frame_packets.is_none() {
            let exact = toml::to_string(&RadioConfig::exactly(self.schedule.plan()))?;
            for (key, value) in exact.parse::<DocumentMut>()?.iter() {
                if key == "channels" && !is_listed {
                    radio[key] = value.clone();
                }
                radio[key].or_insert(value.clone());
            }
            change.write(&self.site.path(Site::CONFIG), |file| {
                Ok(write!(file, "{config}")?)
            })?;
            changed.push(Site::CONFIG);
        }
        self.register.set_plan(self.revision, self.schedule.plan());
        let slots = self
            .anchors
            .iter()
            .filter_map(|row| row.node_id.zip(row.slot));
        self.register.slots = slots.collect();
        self.register.stage(self.site, &mut change)?;
        Ok((changed, change))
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
            RoleKind::Target | RoleKind::Receiver => (1..=u16::MAX)
                .find(is_free)
                .with_context(|| format!("every {role} id is taken")),
        }
    }
}

/// Enters a board that has been given `settings` into the site's files. A model needs to know a
/// reference's `radio`, for its levels.
pub fn enter(folder: &Path, settings: &Settings, radio: RadioKind) -> Result<()> {
    let (mut site, mut change) = Site::change(folder)?;
    let mut register = Register::read(&site)?;
    register.enter(settings);
    register.stage(&site, &mut change)?;
    if let Identity::Reference { id, .. } = settings.identity
        && let Some(row) = site
            .anchors
            .iter_mut()
            .find(|row| row.node_id == Some(id.get()))
        && row.node_radio != radio
    {
        row.node_radio = radio;
        anchors::stage(&mut change, &site.path(Site::ANCHORS), &site.anchors)?;
    }
    change.commit()
}

/// Gives the tags with these `ids` another pace, which a reader then sees to.
pub fn set_paces(site: &Site, ids: &[RangeInclusive<u16>], request: PaceRequest) -> Result<()> {
    // Any pace can stand in for an unknown one, if the request leaves nothing of it.
    let stand_in =
        (request.listen_ms.is_some() && request.report_every.is_some()).then_some(Pace::FULL);
    Register::update(site, |register| {
        let plan = match register.plan() {
            Some((_, plan)) => plan,
            None => site.schedule()?.plan().clone(),
        };
        for id in ids.iter().cloned().flatten() {
            let pace = register.pace(id).or(stand_in).with_context(|| {
                format!(
                    "{FILE} has no pace for tag {id}, so give both --report-every and --listen-ms"
                )
            })?;
            register.set_pace(id, request.applied_to(pace, &plan)?);
        }
        Ok(())
    })
}

/// It follows the calendar, so that it is also later than any that a lost register had.
fn next_revision(revision: u32) -> u32 {
    let now_s = SystemTime::UNIX_EPOCH
        .elapsed()
        .map_or(0, |it| it.as_secs());
    revision.saturating_add(1).max(now_s as u32)
}

/// A serial number whose mark on the air differs from that of the board it replaces.
fn new_serial(replaced: Option<u32>) -> u32 {
    let serial = RandomState::new().hash_one(()) as u32;
    serial ^ u32::from(replaced.is_some_and(|old| old as u8 == serial as u8))
}
