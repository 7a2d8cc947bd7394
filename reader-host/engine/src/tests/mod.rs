//! Tests that span methods, and the made-up site that they and the methods' own tests share.

mod change_of_model;
mod floors;
mod stored;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub use crate::ranging::tests::gaussian;
use crate::ranging::tests::{Site, round};
use crate::{
    AnchorId, Kind, Layout, LinkCounts, LinkStrength, Method, Model, Observation, Point, Readings,
    Room, Sample, Strengths, Training, Variant, Window,
};

/// Six anchors around a room of 8 × 6 m.
pub const ROOM: [[f64; 2]; 6] = [[0., 0.], [8., 0.], [8., 6.], [0., 6.], [4., 0.], [4., 6.]];

pub fn room(name: &str, [left, bottom]: [f64; 2], [right, top]: [f64; 2]) -> Room {
    let corners = vec![[left, bottom], [right, bottom], [right, top], [left, top]];
    Room {
        name: name.into(),
        area: corners.try_into().unwrap(),
        floor: Default::default(),
    }
}

/// A site whose anchors stand where they are listed, and a tag that measures them.
pub struct World {
    pub layout: Layout,
    pub rng: ChaCha8Rng,
}

impl World {
    pub fn new(anchors: &[[f64; 2]], seed: u64) -> Self {
        Self {
            layout: Site::flat(anchors).layout,
            rng: ChaCha8Rng::seed_from_u64(seed),
        }
    }

    fn distances_m(&self, at: Point) -> Vec<f64> {
        let anchors = self.layout.positions().unwrap();
        anchors.iter().map(|it| it.distance_m(at)).collect()
    }

    /// Each anchor's margin in one window: path loss, and 2 dB of noise.
    pub fn margins_db(&mut self, at: Point) -> Vec<f64> {
        let distances_m = self.distances_m(at).into_iter();
        let margin_db = |distance_m: f64| {
            -25.0 * (distance_m.hypot(0.3) / 6.0).log10() + 2.0 * gaussian(&mut self.rng)
        };
        distances_m.map(margin_db).collect()
    }

    pub fn window(&mut self, at: Point, gain_db: f64) -> Window {
        let margins_db = self.margins_db(at);
        let link = |(anchor, margin_db): (u16, f64)| {
            let sweeps_db = [(); 24].map(|()| margin_db + gain_db + 4.0 * gaussian(&mut self.rng));
            let heard =
                |level_db: f64| sweeps_db.iter().filter(|&&it| it > level_db).count() as u16;
            LinkCounts {
                anchor: AnchorId(anchor),
                sent: 24,
                heard: [18.0, 12.0, 6.0, 0.0].map(heard),
            }
        };
        Window {
            links: (0..).zip(margins_db).map(link).collect(),
            cut: false,
        }
    }

    /// A scan by receivers that hear down to −90 dBm, where a margin of 0 is −80 dBm.
    pub fn strengths(&mut self, at: Point, gain_db: f64) -> Readings {
        let link = |(anchor, margin_db): (_, f64)| LinkStrength {
            anchor,
            rssi_dbm: margin_db + gain_db - 80.0,
        };
        let links = AnchorId::all().zip(self.margins_db(at)).map(link);
        Readings::Strengths(Strengths {
            links: links.filter(|it| it.rssi_dbm > -90.0).collect(),
            cut: false,
        })
    }

    /// An observation of the kind that `method` takes.
    pub fn observe(&mut self, method: Method, time_s: f64, at: Point) -> Observation {
        let distances_m = self.distances_m(at).into_iter();
        let mut observation = round(
            time_s,
            distances_m.map(|it| it + 0.08 * gaussian(&mut self.rng)),
        );
        if method == Method::Wknn {
            observation.readings = self.strengths(at, 0.0);
        } else if !method.accepts(Kind::Ranges) {
            observation.readings = Readings::Counts(self.window(at, 0.0));
        }
        observation
    }

    /// Five observations at each of `places` random places of the room.
    pub fn survey(&mut self, method: Method, places: usize) -> Vec<Sample> {
        let mut survey = Vec::new();
        for _ in 0..places {
            let position = Point::new(
                self.rng.random_range(0.0..8.0),
                self.rng.random_range(0.0..6.0),
            );
            survey.extend(
                [(); 5].map(|()| Sample::new(self.observe(method, 0.0, position), position)),
            );
        }
        survey
    }

    pub fn model(&mut self, method: Method, places: usize) -> Model {
        let survey = self.survey(method, places);
        let training = Training::new(&self.layout, &survey);
        crate::train(method, &Variant::default(), training)
            .unwrap()
            .model
    }
}
