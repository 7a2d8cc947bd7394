//! The room of `plils demo`.

use std::path::Path;

use anyhow::Result;
use plils_engine::Variant;
use plils_sim::scenario::Area;
use plils_sim::{Room, Scenario};
use plils_site::Site;

use super::bench::Bench;
use super::nrf24::Nrf24Bench;
use super::site_folder::SiteFolder;
use crate::workflows::training::Survey;

const SCENARIO: &str = "paper-room";
const SEED: u64 = 0;
/// Windows in each cell. A third of the paper's survey is as good here, and starts sooner.
const SURVEY_WINDOWS: usize = 20;
/// The boards have been on for this long when the reader starts, so that fixes come at once.
const HEAD_START_S: f64 = 4.9;

/// So that the map has events to show.
const ZONES: [(&str, [f64; 2], [f64; 2]); 2] = [
    ("Workbench", [0.2, 2.0], [2.4, 3.8]),
    ("Loading bay", [3.6, 0.2], [5.8, 2.0]),
];

/// A small simulated room with tags and zones.
pub struct Demo(Room);

impl Demo {
    /// It is the same each time.
    pub fn new() -> Result<Self> {
        let mut scenario = Scenario::built_in(SCENARIO)?;
        scenario.survey.windows = SURVEY_WINDOWS;
        scenario.rooms = Vec::from(ZONES.map(|(name, min, max)| Area {
            name: name.to_owned(),
            min: min.into(),
            max: max.into(),
        }));
        Ok(Self(Room::new(&scenario, SEED)?))
    }

    /// Does what a user would with `plils sim --out` and `plils train`.
    pub fn survey_and_train(&self, folder: &Path, progress: &(dyn Fn(f64) + Sync)) -> Result<()> {
        let mut files = SiteFolder::of_room(&self.0)?;
        files.test = Box::new(std::iter::empty());
        files.write(folder, || ())?;
        let site = Site::open(folder)?;
        let survey = Survey::read(&site)?;
        let trained = survey.train(survey.default_method(), &Variant::default(), SEED, progress)?;
        trained.model.replace(&site.path(Site::MODEL))
    }

    /// Its boards, which are already in step.
    pub fn bench(&self) -> Result<Nrf24Bench> {
        let mut bench = Nrf24Bench::new(&self.0)?;
        bench.advance(HEAD_START_S);
        Ok(bench)
    }
}
