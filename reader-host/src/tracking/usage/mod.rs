//! How the floor was used in some period, worked out from history in one pass.

mod figures;
mod follower;
mod leg;
mod odometer;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use plils_engine::{Bounds, FloorName, Layout, Point, Tag};
use plils_site::config::Config;
use schemars::JsonSchema;
use serde::Serialize;

pub use self::figures::{Figures, Travel, Visit};
use self::follower::{Follower, Heat, Storey, Tally};
pub use self::leg::Stretch;
pub use self::odometer::{Odometer, Sighting};
use super::Timeouts;
use super::history::{Filter, Floors, History, HistoryError, NumberedFix};
use crate::ingest::time::Utc;

/// The sides that a square of the heat map can have, and the most squares along a site.
const CELLS_M: [f64; 7] = [0.25, 0.5, 1.0, 2.0, 5.0, 10.0, 50.0];
const MOST_CELLS_ACROSS: f64 = 100.0;
/// The paths of all tags have about this many lines at most, which is more than anybody can read.
const MOST_LINES: usize = 20_000;

/// What is asked.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    /// The site's settings.
    pub config: &'a Config,
    /// Its anchors and outlines.
    pub layout: &'a Layout,
    /// Its floors, past and present.
    pub floors: &'a Floors,
    /// The tags and the period.
    pub filter: &'a Filter,
    /// The only floor to look at.
    pub floor: Option<FloorName>,
    /// The present, at which a period ends at the latest.
    pub now: Utc,
}

/// One unbroken way of a tag.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Path {
    /// The tag's id.
    #[schemars(with = "String")]
    pub tag: Tag,
    /// Its corners, as x and y in metres.
    pub corners: Vec<[f64; 2]>,
}

/// What is drawn on one floor.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct FloorUsage {
    /// The floor, on a site that has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub floor: Option<FloorName>,
    /// The squares in which tags were: the x and y of the lower left corner, and the seconds of all tags.
    pub heat: Vec<[f64; 3]>,
    /// The ways that they went.
    pub paths: Vec<Path>,
}

/// How the floor was used.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Usage {
    /// The start of the period, or else the first fix.
    pub from: Utc,
    /// Its end, or the present if that is earlier, or else the last fix.
    pub to: Utc,
    /// Each tag that had a fix, in order of id.
    pub tags: Vec<Figures>,
    /// Each zone, in order of name.
    pub zones: Vec<Figures>,
    /// Each tag in each zone that it visited.
    pub stays: Vec<Figures>,
    /// The side of a square of the heat map.
    pub cell_m: f64,
    /// Whether some tag went so far that only its latest paths are given.
    pub paths_cut: bool,
    /// The floors on which tags were.
    pub floors: Vec<FloorUsage>,
}

impl Usage {
    /// Reads each fix of the period once. Its memory grows with the tags and visits alone.
    pub fn measure(history: &History, question: Question) -> Result<Self, HistoryError> {
        let Question {
            config,
            filter,
            floors,
            ..
        } = question;
        let zones = question.floor.map(|floor| floors.zones_on(floor));
        let is_shown = |zone: &Arc<str>| zones.as_ref().is_none_or(|it| it.contains(zone));
        let mut visits = HashMap::<Tag, Vec<Visit>>::new();
        for visit in history
            .visits(filter)?
            .into_iter()
            .filter(|it| is_shown(&it.zone))
        {
            visits.entry(visit.tag.clone()).or_default().push(visit);
        }
        let (tags, timeouts) = (history.tags(filter)?, Timeouts::of(&config.presence));
        let most_lines = (MOST_LINES / tags.len().max(1)).max(20);
        let mut followers = Vec::from_iter(tags.iter().map(|it| {
            Follower::new(
                timeouts,
                it.period,
                visits.remove(&it.tag).unwrap_or_default(),
                most_lines,
            )
        }));
        let storeys = Storeys::of(history, question)?;
        let mut heat = Heat {
            cell_m: cell_m(question.layout),
            times_ms: vec![HashMap::new(); storeys.names.len()],
        };
        let mut span_ms = None;
        history.scan(
            filter,
            |NumberedFix {
                 tag,
                 floor,
                 sighting: fix,
             }| {
                // A tag that is not found has come since the list was made.
                let Ok(index) = tags.binary_search_by_key(&tag, |it| it.number) else {
                    return;
                };
                let Some(storey) = storeys.of_number(floor) else {
                    return followers[index].finish(&mut heat);
                };
                followers[index].add(storey, fix, &mut heat);
                span_ms.get_or_insert([fix.time_ms; 2])[1] = fix.time_ms;
            },
        )?;

        let [first, last] =
            span_ms.map_or([question.now; 2], |it| it.map(|unix_ms| Utc { unix_ms }));
        let to = filter.to.map_or(last, |to| to.min(question.now));
        let from = filter.from.unwrap_or(first.min(to));
        let mut tallies = BTreeMap::new();
        for (stored, mut follower) in tags.into_iter().zip(followers) {
            follower.finish(&mut heat);
            // A zone may reach through all floors, so a visit alone does not put a tag on this one.
            let has_visited = question.floor.is_none() && !follower.tally.visits.is_empty();
            if follower.tally.has_fixes || has_visited {
                tallies.insert(stored.tag, follower.tally);
            }
        }
        let zones = config.zones.iter().map(|zone| &zone.name);
        let mut usage = Self {
            from,
            to: to.max(from),
            tags: tallies
                .iter()
                .map(|(tag, tally)| of_tag(tag, tally))
                .collect(),
            zones: of_zones(&tallies, zones.filter(|it| is_shown(it))),
            stays: tallies
                .iter()
                .flat_map(|(tag, tally)| stays(tag, tally))
                .collect(),
            cell_m: heat.cell_m,
            paths_cut: tallies.values().any(|it| it.has_dropped_lines),
            floors: drawings(heat, &storeys.names, &tallies),
        };
        usage.label(question);
        Ok(usage)
    }

    /// Its figures: those of tags, of zones, and of each tag in each zone.
    pub fn rows(&self) -> impl Iterator<Item = &Figures> {
        self.tags.iter().chain(&self.zones).chain(&self.stays)
    }

    fn label(&mut self, Question { config, floors, .. }: Question) {
        let listed: HashMap<_, _> = config.tags.iter().map(|it| (&it.id, it)).collect();
        let period_s = self.to.unix_s() - self.from.unix_s();
        for row in (self.tags.iter_mut().chain(&mut self.zones)).chain(&mut self.stays) {
            if let Some(tag) = row.tag.as_ref().and_then(|tag| listed.get(tag)) {
                (row.name, row.group) = (Some(tag.name.clone()), tag.group.clone());
            }
            row.floor = row.zone.as_ref().and_then(|zone| floors.of_zone(zone));
            row.complete(period_s);
        }
    }
}

/// The floors that are asked for. History may have several numbers for one.
struct Storeys {
    names: Vec<FloorName>,
    by_number: Vec<(i64, Storey)>,
}

impl Storeys {
    fn of(history: &History, question: Question) -> Result<Self, HistoryError> {
        let (mut names, mut by_number) = (Vec::new(), Vec::new());
        for (number, name) in history.numbered_floors()? {
            let name = name.given().or(question.floors.first()).unwrap_or_default();
            if question.floor.is_none_or(|only| only == name) {
                let known = names.iter().position(|it| *it == name);
                by_number.push((number, known.unwrap_or(names.len())));
                names.extend(known.is_none().then_some(name));
            }
        }
        Ok(Self { names, by_number })
    }

    fn of_number(&self, number: i64) -> Option<Storey> {
        let (_, storey) = self.by_number.iter().find(|it| it.0 == number)?;
        Some(*storey)
    }
}

fn cell_m(layout: &Layout) -> f64 {
    let anchors = layout.anchors.iter().filter_map(|it| it.position);
    let outlines = layout.floors.iter().filter_map(|it| it.outline.as_ref());
    let corners = outlines.flat_map(|it| it.corners()).copied();
    let size = Bounds::around(anchors.chain(corners)).map(Bounds::size);
    let across_m = size.map_or(MOST_CELLS_ACROSS, |it| it.x_m.max(it.y_m));
    let fits = |cell_m: &f64| cell_m * MOST_CELLS_ACROSS >= across_m;
    CELLS_M
        .into_iter()
        .find(fits)
        .unwrap_or(across_m / MOST_CELLS_ACROSS)
}

fn of_tag(tag: &Tag, tally: &Tally) -> Figures {
    Figures {
        tag: Some(tag.clone()),
        travel: tally.total,
        visits: tally.visits.len(),
        occupied_s: tally.total.moving_s + tally.total.idle_s,
        most_tags: 1,
        ..Figures::default()
    }
}

/// A zone of the site has its row even if nobody came, and so has a removed one that was visited.
fn of_zones<'a>(
    tallies: &'a BTreeMap<Tag, Tally>,
    present: impl Iterator<Item = &'a Arc<str>>,
) -> Vec<Figures> {
    by_zone(tallies.values().flat_map(|it| &it.visits), present).collect()
}

fn stays(tag: &Tag, tally: &Tally) -> impl Iterator<Item = Figures> {
    by_zone(tally.visits.iter(), [].into_iter()).map(|figures| Figures {
        tag: Some(tag.clone()),
        ..figures
    })
}

fn by_zone<'a>(
    visits: impl Iterator<Item = &'a (Visit, Travel)>,
    zones: impl Iterator<Item = &'a Arc<str>>,
) -> impl Iterator<Item = Figures> {
    let mut zones: BTreeMap<_, _> = zones.map(|zone| (zone, Vec::new())).collect();
    visits.for_each(|visit| zones.entry(&visit.0.zone).or_default().push(visit));
    zones.into_iter().map(|(zone, visits)| Figures {
        zone: Some(zone.clone()),
        ..Figures::of_visits(&visits)
    })
}

fn drawings(
    Heat { cell_m, times_ms }: Heat,
    names: &[FloorName],
    tallies: &BTreeMap<Tag, Tally>,
) -> Vec<FloorUsage> {
    let corner = |at: Point| [at.x_m, at.y_m].map(|metres| (100.0 * metres).round() / 100.0);
    let drawing = |(floor, squares): (Storey, HashMap<[i32; 2], i64>)| {
        let heat = BTreeMap::from_iter(squares)
            .into_iter()
            .map(|([column, row], time_ms)| {
                [
                    f64::from(column) * cell_m,
                    f64::from(row) * cell_m,
                    time_ms as f64 / 1000.0,
                ]
            });
        let mut paths = Vec::<Path>::new();
        for (tag, tally) in tallies {
            for (_, line) in tally.lines.iter().filter(|(on, _)| *on == floor) {
                let [from, to] = line.map(corner);
                match paths.last_mut() {
                    Some(path) if path.tag == *tag && path.corners.last() == Some(&from) => {
                        path.corners.push(to)
                    }
                    _ => paths.push(Path {
                        tag: tag.clone(),
                        corners: vec![from, to],
                    }),
                }
            }
        }
        FloorUsage {
            floor: names[floor].given(),
            heat: heat.collect(),
            paths,
        }
    };
    let visited = times_ms
        .into_iter()
        .enumerate()
        .filter(|(_, it)| !it.is_empty());
    visited.map(drawing).collect()
}
