//! A scenario's storeys: what stands on each, what lies between two places, and the way upstairs.

use rand::RngExt;
use serde::Deserialize;

use super::{Area, Furniture, NamedPlace, Receiver, Scenario, Tag, Wall};
use crate::geometry::{cell_centres, crosses, touches_box};
use crate::route::anywhere;
use crate::{Point, Route, SimRng};

/// How many places a wanderer visits on one floor: about a minute's walk in a house.
const PLACES_IN_A_STAY: std::ops::RangeInclusive<usize> = 8..=14;
/// How often a wanderer changes floor before its route repeats.
const STAYS: usize = 16;

/// One `[[floors]]` table: a storey, and what stands on it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Floor {
    /// Its name in the site's files.
    pub name: String,
    /// Its anchors.
    #[serde(default)]
    pub anchors: Vec<NamedPlace>,
    /// Its receivers.
    #[serde(default)]
    pub receivers: Vec<Receiver>,
    /// Its thin obstacles.
    #[serde(default)]
    pub walls: Vec<Wall>,
    /// Its rectangular obstacles.
    #[serde(default)]
    pub furniture: Vec<Furniture>,
    /// Its named parts.
    #[serde(default)]
    pub rooms: Vec<Area>,
    /// The ways up to the next floor.
    #[serde(default)]
    pub stairs: Vec<Stairs>,
}

/// A straight flight of stairs.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stairs {
    /// Where it starts, on the lower floor.
    pub foot: Point,
    /// Where it ends, on the upper floor.
    pub head: Point,
}

/// A place on a tag's route.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(untagged, expecting = "[x, y] or [x, y, \"floor\"]")]
pub enum Waypoint {
    /// On the floor with this name, from here on.
    OnFloor(f64, f64, String),
    /// On the floor of the place before, or else on the lowest.
    Level(f64, f64),
}

impl Waypoint {
    pub(super) fn parts(&self) -> (Point, Option<&str>) {
        match *self {
            Self::OnFloor(x_m, y_m, ref floor) => (Point::new(x_m, y_m), Some(floor)),
            Self::Level(x_m, y_m) => (Point::new(x_m, y_m), None),
        }
    }
}

impl Scenario {
    /// How many floors there are, which is at least one.
    pub fn floor_count(&self) -> usize {
        self.floors.len().max(1)
    }

    /// The name of `floor`, which is empty if it is the only one.
    pub fn floor_name(&self, floor: usize) -> &str {
        match &self.floors[..] {
            [] | [_] => "",
            floors => &floors[floor].name,
        }
    }

    /// The number of the floor with this name.
    pub fn floor_named(&self, name: &str) -> Option<usize> {
        let name = name.to_lowercase();
        (self.floors.iter()).position(|floor| floor.name.to_lowercase() == name)
    }

    /// How high `floor` is above the lowest.
    pub fn elevation_m(&self, floor: usize) -> f64 {
        floor as f64 * self.storey_m
    }

    /// The place on `floor` that is straight above or below `at`.
    pub fn on_floor(&self, at: Point, floor: usize) -> Point {
        Point {
            floor,
            elevation_m: self.elevation_m(floor),
            ..at
        }
    }

    /// `places` on the lowest floor, then on each of the others.
    pub(crate) fn on_every_floor(&self, places: &[Point]) -> Vec<Point> {
        let on = |floor| places.iter().map(move |&at| self.on_floor(at, floor));
        (0..self.floor_count()).flat_map(on).collect()
    }

    /// The middles of the cells, about `spacing_m` wide, that tile each floor.
    pub(crate) fn grid(&self, spacing_m: f64) -> Vec<Point> {
        self.on_every_floor(&Vec::from_iter(cell_centres(self.size_m, spacing_m)))
    }

    /// The things of one kind, each with its floor. Those outside `[[floors]]` are on the lowest.
    pub(super) fn by_floor<'a, T>(
        &'a self,
        lowest: &'a [T],
        of_floor: fn(&Floor) -> &[T],
    ) -> impl Iterator<Item = (usize, &'a T)> {
        let listed = (self.floors.iter().map(of_floor).enumerate())
            .flat_map(|(floor, things)| things.iter().map(move |thing| (floor, thing)));
        lowest.iter().map(|thing| (0, thing)).chain(listed)
    }

    /// What the ceilings, walls and furniture between two places take from a signal.
    pub fn obstacle_loss_db(&self, from: Point, to: Point) -> f64 {
        let floors = from.floor.min(to.floor)..=from.floor.max(to.floor);
        let within = |floor| self.loss_within_db(floor, self.part_within(floor, from, to));
        self.ceiling_db * from.ceilings_to(to) as f64 + floors.map(within).sum::<f64>()
    }

    /// The part of a straight path that lies in one storey. Radios are half way up theirs.
    fn part_within(&self, floor: usize, from: Point, to: Point) -> [Point; 2] {
        if from.floor == to.floor {
            return [from, to];
        }
        [-0.5, 0.5].map(|half| {
            let slab_m = self.elevation_m(floor) + half * self.storey_m;
            let share = (slab_m - from.elevation_m) / (to.elevation_m - from.elevation_m);
            from.towards(to, share.clamp(0.0, 1.0))
        })
    }

    fn loss_within_db(&self, floor: usize, path: [Point; 2]) -> f64 {
        let lowest = (floor == 0).then_some((&self.walls, &self.furniture));
        let listed = self.floors.get(floor).map(|it| (&it.walls, &it.furniture));
        let loss_db = |(walls, pieces): (&Vec<Wall>, &Vec<Furniture>)| -> f64 {
            let walls = (walls.iter()).filter(|wall| crosses(path, [wall.from, wall.to]));
            let pieces = (pieces.iter()).filter(|piece| touches_box(path, piece.min, piece.max));
            let losses_db = walls.map(|wall| wall.loss_db);
            losses_db.chain(pieces.map(|piece| piece.loss_db)).sum()
        };
        lowest.into_iter().chain(listed).map(loss_db).sum()
    }

    /// Where the test set's tag number `index` rests. The floors take turns.
    pub(crate) fn resting_place(&self, index: usize, rng: &mut SimRng) -> Point {
        self.on_floor(anywhere(self.size_m, rng), index % self.floor_count())
    }

    /// A walk between random places, which stays on a floor for a while and then takes the stairs.
    pub fn wander(&self, speed_m_s: f64, rng: &mut SimRng) -> Route {
        let top = self.floor_count() - 1;
        if top == 0 {
            return Route::wander(self.size_m, speed_m_s, rng);
        }
        let (mut floor, mut places) = (rng.random_range(0..=top), Vec::new());
        for _ in 0..STAYS {
            for _ in 0..rng.random_range(PLACES_IN_A_STAY) {
                places.push(self.on_floor(anywhere(self.size_m, rng), floor));
            }
            let goes_up = floor == 0 || (floor < top && rng.random());
            floor = if goes_up { floor + 1 } else { floor - 1 };
        }
        self.round_trip(&places, speed_m_s)
    }

    /// Where a live tag goes.
    pub(crate) fn route_of(&self, tag: &Tag, rng: &mut SimRng) -> Route {
        if tag.route.is_empty() {
            return self.wander(tag.speed_m_s, rng);
        }
        let mut floor = 0;
        let place = |waypoint: &Waypoint| {
            let (at, name) = waypoint.parts();
            floor = name.and_then(|it| self.floor_named(it)).unwrap_or(floor);
            self.on_floor(at, floor)
        };
        self.round_trip(&Vec::from_iter(tag.route.iter().map(place)), tag.speed_m_s)
    }

    /// Through `places`, of which there is at least one, and back to the first, by the stairs.
    fn round_trip(&self, places: &[Point], speed_m_s: f64) -> Route {
        let (mut from, mut corners) = (places[0], Vec::new());
        for &to in places[1..].iter().chain([&places[0]]) {
            while let Some([enter, leave]) = self.next_flight(from, to) {
                corners.extend([enter, leave]);
                from = leave;
            }
            corners.push(to);
            from = to;
        }
        corners.pop();
        Route::through(places[0], corners, speed_m_s)
    }

    /// The ends of the flight that is least out of the way, if `to` is on another floor.
    fn next_flight(&self, from: Point, to: Point) -> Option<[Point; 2]> {
        let lower = match to.floor.cmp(&from.floor) {
            std::cmp::Ordering::Less => from.floor - 1,
            std::cmp::Ordering::Equal => return None,
            std::cmp::Ordering::Greater => from.floor,
        };
        let ends = |stairs: &Stairs| {
            let foot = self.on_floor(stairs.foot, lower);
            let head = self.on_floor(stairs.head, lower + 1);
            if lower == from.floor {
                [foot, head]
            } else {
                [head, foot]
            }
        };
        let detour_m = |[enter, leave]: &[Point; 2]| from.distance_m(*enter) + leave.distance_m(to);
        (self.floors.get(lower)?.stairs.iter().map(ends))
            .min_by(|a, b| detour_m(a).total_cmp(&detour_m(b)))
    }
}
