//! Makes a site of an ESPresense Companion's `config.yaml`: its floors, rooms, nodes, broker and
//! devices. What cannot be carried over is left out with a note, and never guessed.

mod config;
mod settings;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use plils_engine::{FloorName, Point, Polygon};
use plils_site::anchors::AnchorRow;
use plils_site::config::{FloorConfig, Zone, without_identity_keys};
use plils_site::{HIGHEST_M, read_text};
use serde_saphyr::Spanned;

use self::config::{Config, Node, given, id_of};

const MAX_FILE_MB: u64 = 4;
/// A floor's bounds often start at the height of a table, so a node may be this far below them.
const BELOW_BOUNDS_M: f64 = 1.0;
/// No room of a home is taller.
const TALLEST_STOREY_M: f64 = 4.0;

/// The files of a site, not yet written.
pub struct Import {
    /// The text of `site.toml`.
    pub settings: String,
    /// Whether that holds the broker's password.
    pub has_password: bool,
    /// The rows of `anchors.csv`.
    pub anchors: Vec<AnchorRow>,
    /// What was left out or changed.
    pub notes: Vec<String>,
}

impl Import {
    /// Reads the file at `path`, for a site called `name`.
    pub fn read(path: &Path, name: &str) -> Result<Self> {
        Self::parse(path, &read_text(path, MAX_FILE_MB)?, name)
    }

    fn parse(path: &Path, text: &str, name: &str) -> Result<Self> {
        let config = Config::parse(path, text)?;
        let mut importer = Importer {
            path,
            notes: Vec::new(),
        };
        let storeys = importer.storeys(&config)?;
        let zones = importer.zones(&storeys);
        let anchors = importer.anchors(&config, &storeys)?;
        ensure!(
            !anchors.is_empty(),
            "{} has no enabled `nodes` with a `point`; is it an ESPresense Companion's config.yaml?",
            path.display()
        );
        let mut notes = importer.notes;
        let is_bare = |it: &&Storey| !anchors.iter().any(|row| row.floor == it.floor.name);
        notes.extend(storeys.iter().filter(is_bare).map(|it| {
            format!(
                "no node stands on the floor `{}`, so no tag is placed there until you survey it",
                it.floor.name
            )
        }));
        if text.lines().any(|line| line.contains(": !secret ")) {
            notes.push(
                "`!secret` is not looked up; write the real values under [mqtt] in site.toml"
                    .to_owned(),
            );
        }
        let floors = Vec::from_iter(storeys.into_iter().map(|storey| storey.floor));
        let settings = settings::write(name, &config, &floors, &zones, &mut notes);
        let written = plils_site::config::Config::parse("site.toml".as_ref(), &settings)
            .with_context(|| format!("{} does not make a valid site", path.display()))?;
        Ok(Self {
            has_password: written.mqtt.is_some_and(|mqtt| mqtt.password.is_some()),
            notes: (notes.iter().map(|it| without_identity_keys(it).into())).collect(),
            settings,
            anchors,
        })
    }
}

/// A floor as both programs know it.
struct Storey<'a> {
    id: String,
    floor: FloorConfig,
    rooms: &'a [Spanned<config::Room>],
}

struct Importer<'a> {
    path: &'a Path,
    notes: Vec<String>,
}

impl Importer<'_> {
    fn about<T>(&self, item: &Spanned<T>, remark: impl Display) -> String {
        let (path, line) = (self.path.display(), item.referenced.line());
        without_identity_keys(&format!("{path}, line {line}: {remark}")).into_owned()
    }

    fn note<T>(&mut self, item: &Spanned<T>, remark: impl Display) {
        self.notes.push(self.about(item, remark));
    }

    /// Lowest first.
    fn storeys<'a>(&mut self, config: &'a Config) -> Result<Vec<Storey<'a>>> {
        let mut storeys = Vec::<Storey>::new();
        for item in &config.floors {
            let (floor, complain) = (&item.value, |cause: &dyn Display| {
                anyhow!(self.about(item, cause))
            });
            let id = id_of(&floor.id, &floor.name);
            let id = id.ok_or_else(|| complain(&"a floor needs an `id` or a `name`"))?;
            let name = given(&floor.name).unwrap_or(&id).parse();
            let name: FloorName = name.map_err(|error| complain(&error))?;
            if (storeys.iter()).any(|it| it.id == id || it.floor.name == name) {
                return Err(complain(&format!("the floor `{name}` is given twice")));
            }
            let outline = floor.bounds.map(|[[x0, y0, _], [x1, y1, _]]| {
                Polygon::try_from(vec![[x0, y0], [x1, y0], [x1, y1], [x0, y1]])
            });
            let floor = FloorConfig {
                name,
                outline: (outline.transpose())
                    .map_err(|it| complain(&format!("`bounds`: {it}")))?,
                plan: None,
                elevation_m: floor.bounds.map(|[a, b]| a[2].min(b[2])),
            };
            let rooms = &item.value.rooms;
            storeys.push(Storey { id, floor, rooms });
        }
        if storeys.iter().all(|it| it.floor.elevation_m.is_some()) {
            storeys.sort_by(|a, b| a.elevation_m().total_cmp(&b.elevation_m()));
        }
        if let [only] = &mut storeys[..] {
            only.floor.name = FloorName::default();
        }
        Ok(storeys)
    }

    fn zones(&mut self, storeys: &[Storey]) -> Vec<Zone> {
        let rooms =
            || (storeys.iter()).flat_map(|it| it.rooms.iter().map(|room| (it.floor.name, room)));
        let name_of = |room: &config::Room| {
            given(&room.name)
                .or(given(&room.id))
                .unwrap_or("Room")
                .to_owned()
        };
        let mut floors_by_name = HashMap::<_, HashSet<_>>::new();
        for (floor, room) in rooms() {
            floors_by_name
                .entry(name_of(&room.value))
                .or_default()
                .insert(floor);
        }
        let (mut zones, mut taken) = (Vec::new(), HashSet::new());
        for (floor, room) in rooms() {
            let own = name_of(&room.value);
            let coordinate = |point: &[f64], axis| point.get(axis).copied().unwrap_or(f64::NAN);
            let corners = (room.value.points.iter())
                .map(|it| Point::new(coordinate(it, 0), coordinate(it, 1)));
            let area = match Polygon::new(corners.collect()) {
                Ok(area) => area,
                Err(error) => {
                    self.note(room, format!("the room `{own}` is left out: {error}"));
                    continue;
                }
            };
            let stem = match floors_by_name[&own].len() {
                1 => own.clone(),
                _ => format!("{own} ({floor})"),
            };
            let (mut name, mut numbers) = (stem.clone(), 2..);
            while !taken.insert(name.clone()) {
                name = format!("{stem} {}", numbers.next().unwrap_or_default());
            }
            if name != own {
                self.note(
                    room,
                    format!("several rooms are called `{own}`, so this is `{name}`"),
                );
            }
            let name = name.into();
            zones.push(Zone { name, area, floor });
        }
        zones
    }

    fn anchors(&mut self, config: &Config, storeys: &[Storey]) -> Result<Vec<AnchorRow>> {
        let mut rows = Vec::<AnchorRow>::new();
        for item in &config.nodes {
            let node = &item.value;
            let Some(id) = id_of(&node.id, &node.name) else {
                bail!(self.about(item, "a node needs an `id` or a `name`"));
            };
            let reasons = [
                (node.enabled == Some(false), "it is not enabled"),
                (node.stationary == Some(false), "it is not stationary"),
                (node.point.len() < 2, "it has no `point`"),
            ];
            if let Some((_, reason)) = reasons.iter().find(|it| it.0) {
                self.note(item, format!("the node `{id}` is left out: {reason}"));
                continue;
            }
            let row = self.anchor(item, &id, storeys)?;
            if rows.iter().any(|it| it.name == row.name) {
                bail!(self.about(item, format!("the node `{id}` is given twice")));
            }
            rows.push(row);
        }
        Ok(rows)
    }

    fn anchor(&mut self, item: &Spanned<Node>, id: &str, storeys: &[Storey]) -> Result<AnchorRow> {
        let Node { point, floors, .. } = &item.value;
        if !point.iter().all(|it| it.abs() <= Polygon::MAX_COORDINATE_M) {
            bail!(self.about(item, "its `point` must be numbers of metres"));
        }
        let is_listed = |it: &&Storey| floors.iter().any(|id| id.eq_ignore_ascii_case(&it.id));
        let mut candidates = Vec::from_iter(storeys.iter().filter(is_listed));
        let is_unknown = |id: &&String| !storeys.iter().any(|it| id.eq_ignore_ascii_case(&it.id));
        for unknown in floors.iter().filter(is_unknown) {
            self.note(
                item,
                format!(
                    "the node `{id}` names a floor `{unknown}`, which is not among the `floors`"
                ),
            );
        }
        if candidates.is_empty() {
            candidates.extend(storeys);
        }
        // It stands on the highest of them that it is not below, and of level ones on the one that it
        // names first. Where that would leave it hanging in the air, it is just below the next.
        candidates.sort_by_key(|it| floors.iter().position(|id| id.eq_ignore_ascii_case(&it.id)));
        let height_m = point.get(2).copied();
        let highest_below = |slack_m: f64| {
            let below =
                (candidates.iter().rev()).filter(|it| Some(it.elevation_m() - slack_m) <= height_m);
            below.max_by(|a, b| a.elevation_m().total_cmp(&b.elevation_m()))
        };
        let is_within_storey = |it: &&&Storey| height_m < Some(it.elevation_m() + TALLEST_STOREY_M);
        let storey = highest_below(0.0)
            .filter(is_within_storey)
            .or_else(|| highest_below(BELOW_BOUNDS_M))
            .or(candidates.first());
        let above_m = height_m.map(|it| it - storey.map_or(0.0, |it| it.elevation_m()));
        let z_m = above_m.filter(|it| (-BELOW_BOUNDS_M..=HIGHEST_M).contains(it));
        if z_m != above_m {
            let remark = format!(
                "the height of node `{id}` is left out: it is far from its floor's `bounds`"
            );
            self.note(item, remark);
        }
        Ok(AnchorRow {
            name: id.into(),
            position: Some(Point::new(point[0], point[1])),
            z_m: z_m.map(|z_m| (1000.0 * z_m).round() / 1000.0),
            floor: storey.map(|it| it.floor.name).unwrap_or_default(),
            ..AnchorRow::default()
        })
    }
}

impl Storey<'_> {
    fn elevation_m(&self) -> f64 {
        self.floor.elevation_m.unwrap_or(0.0)
    }
}
