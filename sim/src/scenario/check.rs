//! The limits on a scenario's values.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use plils_protocol::ReferenceId;

use super::{Floor, ScannerConfig, Scenario, UwbConfig, Waypoint};
use crate::Point;
use crate::channel::ChannelModel;
use crate::geometry::cell_counts;

type Limits = RangeInclusive<f64>;
/// The error is the key at fault and what is wrong with it.
type Checked<T = ()> = Result<T, (String, String)>;

const ANCHORS: Limits = 1.0..=ReferenceId::MAX as f64;
/// A site has no more floors than this, nor longer names for them.
const FLOORS: Limits = 0.0..=64.0;
const MAX_FLOOR_NAME_BYTES: usize = 60;
const STAIRS: Limits = 0.0..=100.0;
const RECEIVERS: Limits = 0.0..=1000.0;
const TAGS: Limits = 0.0..=10_000.0;
const OBSTACLES: Limits = 0.0..=10_000.0;
const WINDOWS: Limits = 0.0..=1e7;
const GAIN_DB: Limits = -60.0..=60.0;
const LOSS_DB: Limits = 0.0..=200.0;
const SIGMA_DB: Limits = 0.0..=30.0;
const SPEED_M_S: Limits = 0.0..=30.0;
const DRAIN_V_PER_H: Limits = 0.0..=100.0;
const HEIGHT_M: Limits = 0.0..=100.0;
const ERROR_M: Limits = 0.0..=100.0;
const LENGTH_M: Limits = 0.05..=1000.0;
const SHARE: Limits = 0.0..=1.0;

/// Checks fields of one table, and takes the key of each from its name.
macro_rules! check_fields {
    ($table:ident: $($field:ident in $limits:expr,)*) => {$(
        let key = concat!(stringify!($table), ".", stringify!($field));
        check_range(key, $table.$field, $limits)?;
    )*};
}

impl Scenario {
    pub(super) fn check_values(&self) -> Checked {
        for side_m in self.size_m {
            check_range("size_m", side_m, 0.5..=1000.0)?;
        }
        self.check_storeys()?;
        self.check_nodes()?;
        self.check_interior()?;
        check_channel(&self.channel)?;
        check_scanners(&self.scanners)?;
        if let Some(uwb) = &self.uwb {
            self.check_uwb(uwb)?;
        }
        self.check_data_sets()
    }

    fn check_storeys(&self) -> Checked {
        check_range("storey_m", self.storey_m, 1.0..=100.0)?;
        check_range("ceiling_db", self.ceiling_db, LOSS_DB)?;
        check_count("floors", self.floors.len() as f64, FLOORS)?;
        let names = Vec::from_iter(self.floors.iter().map(|it| it.name.to_lowercase()));
        check_names("floors", names.iter())?;
        for (number, Floor { name, stairs, .. }) in (1..).zip(&self.floors) {
            if name.len() > MAX_FLOOR_NAME_BYTES
                || name.contains(char::is_control)
                || name.trim() != name
            {
                let problem = format!(
                    "has the name {name:?}, which is not one line of at most \
                     {MAX_FLOOR_NAME_BYTES} bytes with no space at its ends"
                );
                return refuse("floors", problem);
            }
            match (number == self.floors.len(), stairs.is_empty()) {
                (true, false) => refuse(
                    "floors.stairs",
                    format!("lead up from `{name}`, which is the top floor"),
                ),
                (false, true) => refuse(
                    "floors.stairs",
                    format!("is needed on `{name}`, to reach the floor above"),
                ),
                _ => check_count("floors.stairs", stairs.len() as f64, STAIRS),
            }?;
            for flight in stairs {
                self.check_places("floors.stairs", &[flight.foot, flight.head])?;
            }
        }
        Ok(())
    }

    fn check_nodes(&self) -> Checked {
        let anchors = self.by_floor(&self.anchors, |floor| &floor.anchors).count();
        let on_grid = self.cells("anchor_grid_m", self.anchor_grid_m)?;
        check_count("anchors", anchors as f64 + on_grid, ANCHORS)?;
        let receivers = self.by_floor(&self.receivers, |it| &it.receivers).count();
        let on_grid = self.cells("receiver_grid_m", self.receiver_grid_m)?;
        check_count("receivers", receivers as f64 + on_grid, RECEIVERS)?;
        check_count("tags", self.tags.len() as f64, TAGS)?;
        let anchors = self.all_anchors();
        check_names("anchors", anchors.iter().map(|it| &it.name))?;
        check_names("tags", self.tags.iter().map(|tag| &tag.name))?;
        for anchor in &anchors {
            self.check_places("anchors", &[anchor.at])?;
        }
        for receiver in self.all_receivers() {
            self.check_places("receivers", &[receiver.at])?;
            check_range("receivers.gain_db", receiver.gain_db, GAIN_DB)?;
        }
        for tag in &self.tags {
            for (at, floor) in tag.route.iter().map(Waypoint::parts) {
                self.check_places("tags.route", &[at])?;
                if let Some(name) = floor.filter(|name| self.floor_named(name).is_none()) {
                    return refuse(
                        "tags.route",
                        format!("has `{name}`, which is not in [[floors]]"),
                    );
                }
            }
            check_range("tags.speed_m_s", tag.speed_m_s, SPEED_M_S)?;
            check_range("tags.gain_db", tag.gain_db, GAIN_DB)?;
            check_range("tags.drain_v_per_h", tag.drain_v_per_h, DRAIN_V_PER_H)?;
        }
        Ok(())
    }

    fn check_interior(&self) -> Checked {
        let walls = || self.by_floor(&self.walls, |floor| &floor.walls);
        let furniture = || self.by_floor(&self.furniture, |floor| &floor.furniture);
        check_count("walls", walls().count() as f64, OBSTACLES)?;
        check_count("furniture", furniture().count() as f64, OBSTACLES)?;
        for (_, wall) in walls() {
            self.check_places("walls", &[wall.from, wall.to])?;
            check_range("walls.loss_db", wall.loss_db, LOSS_DB)?;
        }
        for (_, piece) in furniture() {
            self.check_rectangle("furniture", piece.min, piece.max)?;
            check_range("furniture.loss_db", piece.loss_db, LOSS_DB)?;
        }
        check_names("rooms", self.all_rooms().map(|(_, room)| &room.name))?;
        for (_, room) in self.all_rooms() {
            self.check_rectangle("rooms", room.min, room.max)?;
        }
        Ok(())
    }

    fn check_uwb(&self, uwb: &UwbConfig) -> Checked {
        for &height_m in &uwb.anchor_heights_m {
            check_range("uwb.anchor_heights_m", height_m, HEIGHT_M)?;
        }
        check_fields! { uwb:
            rate_hz in 0.01..=200.0,
            tag_height_m in HEIGHT_M,
            reach_m in LENGTH_M,
            lost_share in SHARE,
            ceiling_lost_share in SHARE,
            offset_m in -100.0..=100.0,
            anchor_offset_m in ERROR_M,
            slope in -0.5..=1.0,
            anchor_slope in 0.0..=0.3,
            far_slope in -0.5..=1.0,
            multipath_m in ERROR_M,
            multipath_length_m in LENGTH_M,
            obstructed_share in SHARE,
            obstruction_m in ERROR_M,
            obstruction_length_m in LENGTH_M,
            jitter_m in ERROR_M,
            spike_share in SHARE,
            spike_m in ERROR_M,
        }
        let rounds =
            (uwb.survey_points.len() * self.floor_count()) as f64 * self.survey.windows as f64;
        check_count("survey.windows", rounds, WINDOWS)?;
        self.check_places("uwb.survey_points", &uwb.survey_points)?;
        self.check_places("uwb.test_points", &uwb.test_points)
    }

    fn check_data_sets(&self) -> Checked {
        let (survey, test) = (&self.survey, &self.test);
        let cells = self.cells("survey.spacing_m", Some(survey.spacing_m))?;
        let (resting, walking) = (test.resting_tags as f64, test.walking_tags as f64);
        for (key, tags, windows) in [
            ("survey.windows", cells, survey.windows),
            ("test.resting_windows", resting, test.resting_windows),
            ("test.walking_windows", walking, test.walking_windows),
        ] {
            check_count(key, tags * windows.max(1) as f64, WINDOWS)?;
        }
        check_range("test.min_walking_s", test.min_walking_s, 0.0..=86_400.0)?;
        check_count(
            "test.min_walking_s",
            walking * test.min_walking_s,
            0.0..=1e6,
        )?;
        check_range("test.speed_m_s", test.speed_m_s, SPEED_M_S)
    }

    /// How many cells a grid has on all floors, worked out without building it.
    fn cells(&self, key: &str, spacing_m: Option<f64>) -> Checked<f64> {
        let Some(spacing_m) = spacing_m else {
            return Ok(0.0);
        };
        check_range(key, spacing_m, 0.01..=1000.0)?;
        let [columns, rows] = cell_counts(self.size_m, spacing_m);
        Ok(columns * rows * self.floor_count() as f64)
    }

    fn check_places(&self, key: &str, places: &[Point]) -> Checked {
        let is_off = |at: &&Point| !at.is_within(Point::default(), self.size_m.into());
        let Some(Point { x_m, y_m, .. }) = places.iter().find(is_off) else {
            return Ok(());
        };
        refuse(key, format!("has [{x_m}, {y_m}], which is off the floor"))
    }

    fn check_rectangle(&self, key: &str, min: Point, max: Point) -> Checked {
        self.check_places(key, &[min, max])?;
        let Point { x_m, y_m, .. } = min;
        if x_m < max.x_m && y_m < max.y_m {
            return Ok(());
        }
        let problem = format!("has `min` [{x_m}, {y_m}], which is not below and left of `max`");
        refuse(key, problem)
    }
}

fn check_channel(channel: &ChannelModel) -> Checked {
    check_fields! { channel:
        range_m in 0.1..=1000.0,
        loss_per_decade_db in 1.0..=200.0,
        range_spread_m in 0.0..=channel.range_m - 0.1,
        loss_spread_db in 0.0..=channel.loss_per_decade_db - 1.0,
        module_gain_db in SIGMA_DB,
        body_loss_db in 0.0..=60.0,
        gain_db in GAIN_DB,
        shadowing_db in SIGMA_DB,
        shadowing_length_m in LENGTH_M,
        rician_k in 0.0..=1e6,
        mean_delay_ns in 0.0..=1000.0,
        drift_db in SIGMA_DB,
        edge_db in 0.1..=30.0,
    }
    let mut least_dbm = -60.0;
    for level_dbm in channel.levels_dbm {
        check_range("channel.levels_dbm", level_dbm, least_dbm..=30.0)?;
        least_dbm = level_dbm;
    }
    Ok(())
}

fn check_scanners(scanners: &ScannerConfig) -> Checked {
    check_fields! { scanners:
        rssi_1m_dbm in -100.0..=-10.0,
        sensitivity_dbm in -120.0..=-30.0,
        lost_share in SHARE,
        noise_db in SIGMA_DB,
        tag_gain_db in SIGMA_DB,
        advert_s in 0.02..=60.0,
        max_distance_m in 0.0..=1000.0,
        scan_s in 0.1..=600.0,
        pause_s in 0.0..=600.0,
    }
    check_range("scanners.espresense", scanners.espresense.into(), 3.0..=4.0)?;
    check_range("scanners.passers_by", scanners.passers_by as f64, TAGS)
}

fn check_range(key: &str, value: f64, limits: Limits) -> Checked {
    if limits.contains(&value) {
        return Ok(());
    }
    let (low, high) = limits.into_inner();
    refuse(key, format!("is {value}, not {low} to {high}"))
}

fn check_count(key: &str, count: f64, limits: Limits) -> Checked {
    if limits.contains(&count) {
        return Ok(());
    }
    let (low, high) = limits.into_inner();
    let problem = format!("comes to {count} in all, and {low} to {high} are allowed");
    refuse(key, problem)
}

fn check_names<'a>(key: &str, names: impl Iterator<Item = &'a String>) -> Checked {
    let mut seen = HashSet::new();
    for name in names {
        if name.trim().is_empty() {
            return refuse(key, "has an empty name".to_owned());
        }
        if !seen.insert(name) {
            return refuse(key, format!("has the name `{name}` twice"));
        }
    }
    Ok(())
}

fn refuse(key: &str, problem: String) -> Checked {
    Err((key.to_owned(), problem))
}
