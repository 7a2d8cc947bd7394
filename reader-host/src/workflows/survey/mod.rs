//! The guided survey, which the page and the terminal both drive. It reads no clock.

mod guidance;
mod itinerary;
mod recording;
mod rooms;
#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use plils_engine::{FloorName, Kind, Layout, Observation, Point, Polygon, Room};
use plils_site::Site;
use plils_site::survey::{Entry, Store, floor_in};
use plils_site::wording::quoted_list;

pub use self::guidance::Guidance;
pub use self::itinerary::{Itinerary, MAX_STOPS, USUAL_SPACING_M, usual_spacing_m};
use self::recording::Recording;
pub use self::recording::{
    BadHeight, MAX_SAMPLES, Progress, SETTLING_OBSERVATIONS, Task, are_placed_alike,
};
pub use self::rooms::RoomStop;
use crate::ingest::time::Utc;
use crate::workflows::floor;

const SPACING_M: RangeInclusive<f64> = itinerary::LEAST_SPACING_M..=50.0;

/// How often a scanner reports each tag.
const SCAN_PERIOD: Duration = Duration::from_secs(5);

/// The samples that a point takes unless the user says otherwise. Ranges come ten times as fast as
/// counts, and scans 1 to 5 s apart.
pub fn usual_samples(kind: Kind) -> usize {
    match kind {
        Kind::Counts | Kind::Mrpl => 15,
        Kind::Strengths => 10,
        Kind::Ranges => 50,
    }
}

/// How often an nRF24 tag reports.
pub fn window(site: &Site) -> Duration {
    Duration::from_millis(site.config.radio.h0_ms.into())
}

/// How long it takes at most until a tag that gives readings of `kind` reports again.
pub fn period(site: &Site, kind: Kind) -> Duration {
    match kind {
        Kind::Counts | Kind::Mrpl | Kind::Ranges => window(site),
        Kind::Strengths => SCAN_PERIOD,
    }
}

/// How long a tag may be silent before the survey gives up on it.
pub fn silence_limit(site: &Site, kind: Kind) -> Duration {
    Duration::from_secs(20) + 3 * period(site, kind)
}

/// The anchors and floors of `site` as far as they are known: those of `layout`, which may be a
/// model's, and those that only its survey has `named`.
pub fn known_layout(site: &Site, layout: &Layout, named: &Layout) -> Layout {
    let mut known = layout.clone();
    known.floors.extend(named.floors.iter().cloned());
    if known.anchors.is_empty() {
        known.anchors.clone_from(&named.anchors);
    }
    site.layout_beside(&known)
}

/// Reads a distance between survey points.
pub fn parse_spacing_m(text: &str) -> Result<f64> {
    check_spacing_m(text.replace(',', ".").parse().unwrap_or(f64::NAN))
}

/// Refuses a distance between survey points that makes no sense.
pub fn check_spacing_m(spacing_m: f64) -> Result<f64> {
    let (least, most) = SPACING_M.into_inner();
    ensure!(
        SPACING_M.contains(&spacing_m),
        "the spacing must be {least} to {most} metres"
    );
    Ok(spacing_m)
}

/// The floor of `layout` that a user has `named`, who must name one if there are several.
pub fn find_floor(layout: &Layout, named: FloorName) -> Result<FloorName> {
    let listed = || quoted_list(layout.floors.iter().map(|floor| floor.name));
    match layout.floor_index(named) {
        Some(index) => Ok(layout.floors[index].name),
        None if !layout.has_floors() => bail!("there is no floor `{named}`; the site has only one"),
        None if named.is_empty() => bail!("say which floor is meant: {}", listed()),
        None => bail!("there is no floor `{named}`; the site has {}", listed()),
    }
}

/// The zone on `floor` that a user has `named`.
pub fn find_room(site: &Site, named: &str, floor: FloorName) -> Result<Room> {
    let mut rooms = site.config.rooms();
    rooms.retain(|room| room.is_on(floor));
    let here = floor
        .given()
        .map_or("the site".into(), |it| format!("floor `{it}`"));
    ensure!(
        !rooms.is_empty(),
        "{here} has no zones; draw them on the map, or list them as [[zones]] in site.toml"
    );
    let names = || quoted_list(rooms.iter().map(|room| &room.name));
    (Room::named(named, &rooms).cloned())
        .with_context(|| format!("there is no zone `{named}`; {here} has {}", names()))
}

/// Records points, lines and rooms into one survey file.
#[derive(Debug)]
pub struct Surveyor {
    /// The survey.
    pub store: Store,
    recording: Option<Recording>,
    /// Where the person was last known to be.
    last_place: Option<(Point, FloorName)>,
}

impl Surveyor {
    /// Starts or resumes the survey at `path`.
    pub fn open(path: &Path) -> Result<Self> {
        let store = Store::open(path)?;
        let last_entry = store.entries().last();
        Ok(Self {
            last_place: last_entry.map(|entry| {
                (
                    entry.places.last().copied().unwrap_or_default(),
                    entry.floor,
                )
            }),
            store,
            recording: None,
        })
    }

    /// The recording under way.
    pub fn progress(&self) -> Option<&Progress> {
        Some(&self.recording.as_ref()?.progress)
    }

    /// The spacing that the user last chose for this survey.
    pub fn spacing_m(&self) -> Option<f64> {
        (self.store.notes().spacing_m).filter(|spacing_m| SPACING_M.contains(spacing_m))
    }

    /// The floor of `layout` on which the person was last, or else the lowest.
    pub fn last_floor(&self, layout: &Layout) -> FloorName {
        let last = self.last_place.map(|(_, floor)| floor_in(layout, floor));
        let known = last.filter(|&floor| layout.floor_index(floor).is_some());
        known.unwrap_or(layout.floors[0].name)
    }

    /// What is left to do on each floor of `layout`, whose model has the layout `trained`. Stops are
    /// `spacing_m` apart, or as suits `kind`. A floor with no outline or placed anchor has none.
    pub fn guidance(
        &self,
        (site, layout): (&Site, &Layout),
        trained: Option<&Layout>,
        kind: Kind,
        spacing_m: Option<f64>,
    ) -> Vec<(FloorName, Guidance)> {
        let placements = self.store.placements(layout, trained);
        let by_points = |floor: FloorName, entries: &[&Entry], outline: Option<Polygon>| {
            let Some(outline) = outline else {
                return Guidance {
                    recordings: entries.len(),
                    ..Guidance::default()
                };
            };
            let is_here = |named| floor_in(layout, named) == floor;
            let anchors = layout.anchors.iter().filter(|it| is_here(it.floor)).count();
            let mut placements = placements.clone();
            placements.retain(|_, it| is_here(it.floor));
            let place_here = |&(at, named): &(Point, FloorName)| is_here(named).then_some(at);
            Guidance::new(
                &Itinerary::suiting(&outline, spacing_m, kind, anchors),
                entries,
                &placements,
                &Vec::from_iter(self.store.notes().skipped.iter().filter_map(place_here)),
                // Who has changed floor has come by stairs that could be anywhere.
                self.last_place.as_ref().and_then(place_here),
            )
        };
        let all_rooms = site.config.rooms();
        let of_floor = |floor: FloorName| {
            let entries: Vec<_> = self.store.entries_on(layout, floor).collect();
            let outline = floor::outline(layout, floor, []);
            let own = all_rooms.iter().filter(|room| room.is_on(floor));
            let rooms =
                Vec::from_iter(own.filter_map(|room| RoomStop::new(room, &entries, site, kind)));
            let open = rooms.iter().filter(|it| it.is_open());
            let away_m = |room: &RoomStop| {
                self.last_place
                    .map_or(0.0, |(at, _)| at.distance_m(room.middle))
            };
            Guidance {
                is_by_room: match entries.last() {
                    Some(last) => last.zone.is_some(),
                    // Who has chosen a spacing wants points.
                    None => spacing_m.is_none() && rooms::cover(&rooms, outline.as_ref()),
                },
                next_room: open
                    .min_by(|a, b| away_m(a).total_cmp(&away_m(b)))
                    .map(|it| it.name.clone()),
                rooms,
                ..by_points(floor, &entries, outline)
            }
        };
        layout
            .floors
            .iter()
            .map(|it| (it.name, of_floor(it.name)))
            .collect()
    }

    /// Stops proposing a place that cannot be reached.
    pub fn skip(&mut self, at: Point, floor: FloorName) -> Result<()> {
        self.store.note(|notes| {
            if !notes.skipped.contains(&(at, floor)) && notes.skipped.len() < MAX_STOPS {
                notes.skipped.push((at, floor));
            }
        })
    }

    /// Proposes the skipped places on one floor of `layout` again.
    pub fn unskip(&mut self, layout: &Layout, floor: FloorName) -> Result<()> {
        let is_elsewhere = |&(_, named): &(Point, FloorName)| floor_in(layout, named) != floor;
        self.store.note(|notes| notes.skipped.retain(is_elsewhere))
    }

    /// Starts recording from hardware that gives readings of `kind`, at a site with `layout`.
    pub fn start(
        &mut self,
        mut task: Task,
        (site, layout): (&Site, &Layout),
        kind: Kind,
        now_s: f64,
    ) -> Result<()> {
        ensure!(self.recording.is_none(), "a recording is already under way");
        task.floor = find_floor(layout, task.floor)?;
        if let Some(name) = &task.zone {
            ensure!(
                kind != Kind::Ranges,
                "ranges need a measured point, since a room's name tells nothing of their errors"
            );
            let room = find_room(site, name, task.floor)?;
            (task.at, task.zone) = (room.middle(), Some(room.name));
        }
        task.check(site)?;
        self.store.refresh()?;
        self.store.check_kind(kind)?;
        self.recording = Some(Recording::start(task, (site, layout), kind, now_s));
        Ok(())
    }

    /// Lets time pass. If the tag has been silent for too long, that is an error and ends the
    /// recording.
    pub fn wait(&mut self, now_s: f64) -> Result<()> {
        (self.recording.iter())
            .try_for_each(|recording| recording.check_patience(now_s))
            .inspect_err(|_| self.cancel())
    }

    /// Takes any tag's observation, and tells whether that completed and saved a point. An error
    /// ends the recording. `now` is the present on the clock of the observation's own time.
    pub fn hear(
        &mut self,
        layout: &Arc<Layout>,
        observation: &Observation,
        now_s: f64,
        now: Utc,
    ) -> Result<bool> {
        let Some(mut recording) = self.recording.take() else {
            return Ok(false);
        };
        let age_s = (observation.time_s).map_or(0.0, |time_s| now.unix_s() - time_s);
        recording.hear(layout, observation, now_s, now_s - age_s.max(0.0))?;
        let complete = recording.is_complete();
        self.recording = Some(recording);
        if complete {
            self.finish(now_s)?;
        }
        Ok(complete)
    }

    /// Saves what has been recorded: a line's walk ended at `end_s`, or a point or room has enough.
    pub fn finish(&mut self, end_s: f64) -> Result<()> {
        let recording = self.recording.take().context("nothing is being recorded")?;
        let task = recording.progress.task.clone();
        self.last_place = Some((task.to.unwrap_or(task.at), task.floor));
        let (layout, samples) = recording.finish(end_s)?;
        match task.to {
            Some(to) => self
                .store
                .add_line(&layout, [task.at, to], samples, task.replaces),
            None => self.store.add_place(&layout, samples),
        }
    }

    /// Drops the recording under way.
    pub fn cancel(&mut self) {
        self.recording = None;
    }
}
