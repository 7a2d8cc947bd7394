//! Guesses where in its room each window of a survey by room was taken.
//!
//! The windows of one tag are a hidden Markov chain over the cells of their rooms: a map says how well
//! each cell suits a window, and a tag moves only so far from one window to the next. Training
//! alternates between these guesses and the map.

use std::collections::HashMap;

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::curves::{Curves, Shift};
use super::likelihood::Likelihood;
use super::link::{LinkReading, Scan};
use super::map::RadioMap;
use super::places::Guesses;
use super::posterior::Estimate;
use crate::{Grid, Point, Polygon, Room, Sample, TrainError, Training};

/// A room is divided into cells of this size, or into about this many if that makes them larger. A step
/// of the chain costs the square of their number.
const CELL_M: f64 = 0.4;
const MOST_CELLS: usize = 256;
/// How far a wandering tag gets along each axis in a second.
const PACE_M_PER_ROOT_S: f64 = 0.45;
/// A window's likelihood is raised to this power, since those around it repeat the map's errors.
const TEMPER: f64 = 0.35;
/// How often, and how firmly, the windows are spread more evenly over their rooms. It stays gentle, as
/// furniture keeps any walk from being even.
const EVENING_ROUNDS: usize = 2;
const EVENING: f64 = 0.3;
/// After a longer pause, a tag may be anywhere in the room.
const LONGEST_STEP_S: f64 = 20.0;
/// The chance that a tag jumps anywhere in one step, which keeps every chain possible.
const JUMP_CHANCE: f64 = 1e-4;
/// A longer chain is cut, which bounds the memory and loses next to nothing.
const LONGEST_CHAIN: usize = 500;

/// One sample by room.
struct Visit<R> {
    /// Where it stands in the survey.
    number: usize,
    /// Its place in [`Wander::rooms`].
    room: usize,
    /// The time since the tag's last, if that is short.
    step_s: Option<f64>,
    scan: Scan<R>,
}

/// A room that was surveyed as a whole.
struct Wandered<'a> {
    area: &'a Polygon,
    cells: Vec<Point>,
    cell_m: f64,
}

impl<'a> Wandered<'a> {
    fn new(room: &'a Room) -> Self {
        let grid = Grid::new(room.area.bounds(), CELL_M, MOST_CELLS);
        let mut cells = Vec::from_iter(grid.centres().filter(|&at| room.area.contains(at)));
        if cells.is_empty() {
            cells.push(room.middle());
        }
        Self {
            area: &room.area,
            cells,
            cell_m: grid.step().x_m.max(grid.step().y_m),
        }
    }

    /// The mean and the spread of some weights on its cells.
    fn estimate(&self, weights: &DVector<f64>) -> Estimate {
        let weighted = || self.cells.iter().copied().zip(weights.iter().copied());
        let mean = Point::weighted_mean(weighted()).unwrap_or(self.cells[0]);
        let squares_m2: f64 = weighted()
            .map(|(at, weight)| weight * at.distance_m(mean).powi(2))
            .sum();
        Estimate {
            position: self.area.confine(mean),
            spread_m: (squares_m2 / weights.sum()).sqrt().hypot(self.cell_m / 2.0),
        }
    }

    fn even(&self) -> DVector<f64> {
        DVector::repeat(self.cells.len(), 1.0)
    }
}

/// The part of a floor's survey that is by room.
pub struct Wander<'a, R> {
    rooms: Vec<Wandered<'a>>,
    /// Tag by tag, each in the survey's order.
    visits: Vec<Visit<R>>,
}

impl<'a, R: LinkReading> Wander<'a, R> {
    pub fn new(
        Training {
            layout,
            survey,
            rooms,
            ..
        }: Training<'a>,
    ) -> Result<Self, TrainError> {
        let mut samples: Vec<(usize, &Sample)> = survey
            .iter()
            .enumerate()
            .filter(|(_, it)| it.room.is_some())
            .collect();
        samples.sort_by_key(|(_, it)| &it.observation.tag);
        let (mut wander, mut numbers) = (
            Self {
                rooms: Vec::new(),
                visits: Vec::new(),
            },
            HashMap::new(),
        );
        let mut last: Option<&Sample> = None;
        for (number, sample) in samples {
            let observation = &sample.observation;
            let scan = R::scan(&observation.readings, |it| layout.anchors[it.index()].radio);
            let Some(scan) = scan.filter(|it| !it.heard.is_empty()) else {
                continue;
            };
            let name = sample.room.clone().unwrap_or_default();
            let room =
                Room::of(sample, rooms).ok_or_else(|| TrainError::UnknownRoom(name.to_string()))?;
            let room = *numbers.entry(name).or_insert_with(|| {
                wander.rooms.push(Wandered::new(room));
                wander.rooms.len() - 1
            });
            let before = last
                .replace(sample)
                .filter(|it| it.observation.tag == observation.tag);
            let step_s = before.and_then(|it| Some(observation.time_s? - it.observation.time_s?));
            let step_s = step_s.filter(|it| (0.0..=LONGEST_STEP_S).contains(it));
            wander.visits.push(Visit {
                number,
                room,
                step_s,
                scan,
            });
        }
        Ok(wander)
    }

    pub fn is_empty(&self) -> bool {
        self.visits.is_empty()
    }

    pub fn areas(&self) -> Vec<&'a Polygon> {
        self.rooms.iter().map(|room| room.area).collect()
    }

    /// The guesses before there is any map: anywhere in the room.
    pub fn first_guesses(&self) -> Guesses {
        let of_rooms = Vec::from_iter(self.rooms.iter().map(|it| it.estimate(&it.even())));
        self.visits
            .iter()
            .map(|it| (it.number, of_rooms[it.room]))
            .collect()
    }

    /// The guesses that `map` gives.
    pub fn guesses(&self, map: &RadioMap, likelihood: &Likelihood<R>) -> Guesses {
        let chains = self.visits.chunk_by(|_, next| next.step_s.is_some());
        let chains = Vec::from_iter(chains.flat_map(|chain| chain.chunks(LONGEST_CHAIN)));
        let fits: Vec<Vec<_>> = chains
            .par_iter()
            .map(|chain| {
                let mut curves = Curves::new(map.anchors());
                chain
                    .iter()
                    .map(|it| self.fit(it, map, likelihood, &mut curves))
                    .collect()
            })
            .collect();
        let visits = || chains.iter().copied().flatten();
        let smoothed = |bias: &[DVector<f64>]| -> Vec<_> {
            let of_chain = |(chain, fits): (&&[Visit<R>], &Vec<DVector<f64>>)| {
                let biased = chain
                    .iter()
                    .zip(fits)
                    .map(|(it, fit)| fit.component_mul(&bias[it.room]));
                self.smooth(chain, &Vec::from_iter(biased))
            };
            chains
                .par_iter()
                .zip(&fits)
                .flat_map_iter(of_chain)
                .collect()
        };
        // Who wanders about in a room covers it, so cells that draw too many windows are made to draw
        // fewer. Otherwise a wrong map gathers the windows where it happens to fit them.
        let mut bias = Vec::from_iter(self.rooms.iter().map(Wandered::even));
        for _ in 0..EVENING_ROUNDS {
            let mut occupancy = Vec::from_iter(self.rooms.iter().map(|it| it.even() * 0.0));
            for (visit, weights) in visits().zip(smoothed(&bias)) {
                occupancy[visit.room] += &weights / weights.sum();
            }
            for (bias, occupancy) in bias.iter_mut().zip(occupancy) {
                let mean = occupancy.mean();
                bias.component_mul_assign(
                    &occupancy.map(|it| (it / mean + EVENING).powf(-EVENING)),
                );
            }
        }
        let guess = |(visit, weights): (&Visit<R>, _)| {
            (visit.number, self.rooms[visit.room].estimate(&weights))
        };
        visits().zip(smoothed(&bias)).map(guess).collect()
    }

    /// How well each cell of its room suits a window.
    fn fit(
        &self,
        visit: &Visit<R>,
        map: &RadioMap,
        likelihood: &Likelihood<R>,
        curves: &mut Curves,
    ) -> DVector<f64> {
        curves.load(&visit.scan, likelihood);
        let shift = Shift::nearest(0.0);
        let log = |&cell: &Point| {
            let of_link = |(anchor, step)| {
                let link = curves.of(anchor)?;
                let inaudible = if link.heard {
                    link.curve.at(map.inaudible_step, shift)
                } else {
                    0.0
                };
                Some(f64::from(link.curve.at(step, shift) - inaudible))
            };
            map.steps_at(cell).filter_map(of_link).sum::<f64>()
        };
        let cells = &self.rooms[visit.room].cells;
        let logs = DVector::from_iterator(cells.len(), cells.iter().map(log));
        let most = logs.max();
        logs.map(|log| (TEMPER * (log - most)).max(-100.0).exp())
    }

    /// The weights on each window's cells, given all the windows of its chain.
    fn smooth(&self, chain: &[Visit<R>], fits: &[DVector<f64>]) -> Vec<DVector<f64>> {
        let mut steps = HashMap::new();
        // Times are rounded to powers of two, so that few matrices serve.
        let key = |index: usize| {
            let octave = chain[index]
                .step_s
                .unwrap_or(LONGEST_STEP_S)
                .max(0.25)
                .log2()
                .round();
            (chain[index - 1].room, chain[index].room, octave as i32)
        };
        let mut forward = vec![fits[0].normalize()];

        for (index, fit) in fits.iter().enumerate().skip(1) {
            let step = steps
                .entry(key(index))
                .or_insert_with_key(|&it| self.step(it));
            let next = (&*step * &forward[index - 1]).component_mul(fit);

            forward.push(&next / next.sum());
        }
        let mut backward = self.rooms[chain[chain.len() - 1].room].even();
        for index in (1..chain.len()).rev() {
            backward = steps[&key(index)]
                .tr_mul(&backward.component_mul(&fits[index]))
                .normalize();
            forward[index - 1].component_mul_assign(&backward);
        }
        forward
    }

    /// The chance of going from each cell of one room, by column, to each of another in 2^`octave` s.
    fn step(&self, (from, to, octave): (usize, usize, i32)) -> DMatrix<f64> {
        let (from, to) = (&self.rooms[from], &self.rooms[to]);
        let variance_m2 = PACE_M_PER_ROOT_S.powi(2) * 2_f64.powi(octave);
        let mut step = DMatrix::from_fn(to.cells.len(), from.cells.len(), |row, column| {
            let near =
                (-0.5 * to.cells[row].distance_m(from.cells[column]).powi(2) / variance_m2).exp();
            near + JUMP_CHANCE / to.cells.len() as f64
        });
        if std::ptr::eq(from, to) {
            // A tag that stays in a room turns back at its walls.
            step.column_iter_mut()
                .for_each(|mut column| column /= column.sum());
        }
        step
    }
}
