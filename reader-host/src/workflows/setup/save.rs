//! Writing a drawing to a site's files, with all that follows for its survey.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use plils_engine::{Anchor, AnchorName, Layout, Room};
use plils_site::anchors::{self, plain_name};
use plils_site::config::{Config, Zone};
use plils_site::observations::read_samples_and_anchors;
use plils_site::survey::{AnchorChanges, Store};
use plils_site::{Site, Undo};

use super::{Drawing, Surroundings, config_text, saved_rows};

/// A drawing was made from files that have changed since.
#[derive(Debug, thiserror::Error)]
#[error("the site's files were changed meanwhile")]
pub struct Outdated;

impl Drawing {
    /// Writes what differs from the site in `folder`, and keeps all that a drawing does not show.
    /// All of its files change, or none, and none does unless `accept` takes the new site.
    ///
    /// A `survey` that could not be read stops only a change to the anchors or floors. If they
    /// changed, this gives the way back.
    pub fn save(
        &self,
        folder: &Path,
        around: Surroundings,
        survey: Result<&mut Store>,
        accept: impl FnOnce(Site) -> Result<()>,
    ) -> Result<Option<Undo>> {
        let (ref site, lock) = Site::change(folder)?;
        ensure!(
            self.revision == Self::within(site, around).revision,
            Outdated
        );
        if let Some(fault) = self.faults(site, around).first() {
            bail!("{}", fault.message);
        }
        let path = site.path(Site::CONFIG);
        let lists_floors = self.lists_floors(site, around.known);
        let old_text = site.config_text()?;
        let text = config_text::edit(&old_text, &site.config, self, lists_floors)?;
        let new = Site {
            folder: site.folder.clone(),
            config: Config::parse(&path, &text)?,
            anchors: self.laid_over(site, around).anchors,
        };
        // `accept` may read the folder, and would wait for this lock for ever.
        drop(lock);
        accept(new.clone())?;
        let (now, mut change) = Site::change(folder)?;
        ensure!(now == *site && now.config_text()? == old_text, Outdated);
        if new.config != site.config {
            change.write(&path, |file| Ok(file.write_all(text.as_bytes())?))?;
        }
        let zones = survey
            .as_ref()
            .map(|it| self.zone_changes(site, it))
            .unwrap_or_default();
        if self.changes_anchors(site, around) {
            anchors::stage(&mut change, &site.path(Site::ANCHORS), &new.anchors)?;
        } else if self.floor_changes(around.known).is_empty() && zones.is_empty() {
            return change.commit().map(|()| None);
        }
        let survey =
            survey.context("the survey cannot follow the change; mend it, or move it away")?;
        let changes = self.anchor_changes(site, around, survey);
        let undo = survey.follow(change, site, around.trained, &changes, &new.layout())?;
        Ok(Some(undo))
    }

    pub(super) fn changes_anchors(&self, site: &Site, around: Surroundings) -> bool {
        !anchors::are_identical(&self.rows(site, around), &saved_rows(site, around))
    }

    pub(super) fn anchor_changes(
        &self,
        site: &Site,
        around: Surroundings,
        survey: &Store,
    ) -> AnchorChanges {
        let saved = saved_rows(site, around);
        let gone = saved.iter().map(|row| (plain_name(&row.name), None));
        let mut changes = AnchorChanges {
            renamed: gone.collect(),
            floors: self.floor_changes(around.known),
            zones: self.zone_changes(site, survey),
            ..AnchorChanges::default()
        };
        let shifts_m = self.shifts_m(site, around, survey);
        for ((anchor, origin), shift_m) in
            self.anchors.iter().zip(self.origins(&saved)).zip(shifts_m)
        {
            let name = anchor.name();
            match origin.map(|row| plain_name(&row.name)) {
                Some(old) if old == plain_name(&name) => _ = changes.renamed.remove(&old),
                Some(old) => _ = changes.renamed.insert(old, Some(name.clone())),
                None => _ = changes.added.insert(name.clone()),
            }
            match (shift_m, anchor.corrected) {
                (Some(_), true) => _ = changes.corrected.insert(name),
                (Some(_), false) => _ = changes.moved.insert(name),
                (None, _) => {}
            }
        }
        changes
    }

    /// By the key of its old name, what becomes of each zone that is renamed or removed, if the
    /// survey or the test file names any.
    pub(super) fn zone_changes(
        &self,
        site: &Site,
        survey: &Store,
    ) -> HashMap<String, Option<Arc<str>>> {
        let change = |old: &Zone| {
            let saved = self
                .zones
                .iter()
                .find(|it| it.saved_as.as_deref() == Some(&old.name));
            let drawn_again =
                || (self.zones.iter()).find(|it| it.saved_as.is_none() && it.name == *old.name);
            let new = saved.or_else(drawn_again).map(|it| Arc::from(&*it.name));
            (new.as_ref() != Some(&old.name)).then(|| (Room::key(&old.name), new))
        };
        let changes: HashMap<_, _> = site.config.zones.iter().filter_map(change).collect();
        // Not through a store, which would wait for the lock that a save holds.
        let test = || read_samples_and_anchors(&site.existing(Site::TEST)?).ok();
        let is_tested_by_room =
            || test().is_some_and(|(_, it)| it.samples.iter().any(|it| it.room.is_some()));
        let are_named = !changes.is_empty() && (survey.names_zones() || is_tested_by_room());
        if are_named { changes } else { HashMap::new() }
    }

    /// For each anchor that this drawing puts elsewhere, how far that is from where it was surveyed.
    pub(super) fn shifts_m(
        &self,
        site: &Site,
        around: Surroundings,
        survey: &Store,
    ) -> Vec<Option<f64>> {
        let placements = survey.placements(&site.layout(), around.trained);
        let floors = self.floor_changes(around.known);
        let follow = |floor| floors.follow(floor).unwrap_or(floor);
        let rows = self.rows(site, around).into_iter();
        let shifts_m = rows.zip(self.origins(&site.anchors)).map(|(row, origin)| {
            let now = (row.position, row.z_m, row.floor);
            let origin = origin.filter(|it| (it.position, it.z_m, follow(it.floor)) != now)?;
            let mut then = *placements.get(&origin.name)?;
            then.floor = follow(then.floor);
            let now = Anchor {
                z_m: row.z_m,
                floor: row.floor,
                ..Anchor::new(row.name, row.position)
            };
            then.shift_m(&now, around.device.kind())
        });
        shifts_m.collect()
    }
}

/// Settles why anchors are listed elsewhere than when they were surveyed: their boards have `moved`,
/// or their positions were `corrected`. `trained` is the layout of the site's model.
pub fn settle(
    folder: &Path,
    survey: &mut Store,
    trained: Option<&Layout>,
    moved: &[String],
    corrected: &[String],
) -> Result<Undo> {
    let (site, change) = Site::change(folder)?;
    let named = |given: &String| {
        let name = AnchorName::from(&**given);
        let row = site.anchors.iter().find(|row| row.name == name);
        (row.map(|row| row.name.clone())).with_context(|| format!("there is no anchor `{given}`"))
    };
    let all_named = |given: &[String]| given.iter().map(named).collect::<Result<HashSet<_>>>();
    let changes = AnchorChanges {
        moved: all_named(moved)?,
        corrected: all_named(corrected)?,
        ..AnchorChanges::default()
    };
    ensure!(
        changes.moved.is_disjoint(&changes.corrected),
        "an anchor has either moved or been corrected"
    );
    ensure!(
        moved.is_empty() || survey.is_editable(),
        "{} has a column for each anchor, which Plils does not edit. Measure that anchor's column \
         again or empty it, and then say that its position was corrected",
        survey.path().display()
    );
    survey.follow(change, &site, trained, &changes, &site.layout())
}
