//! From a site's folder to the content of a model file.

use anyhow::{Context, Result, ensure};
use plils_engine::{
    Confusion, Kind, Layout, Method, RoomAccuracy, Sample, Trained, Training, Variant, WeakArea,
    Weakness,
};
use plils_site::model::ModelFile;
use plils_site::survey::extent;
use plils_site::trainings::{self, Expectation};
use plils_site::{Device, Site, observations};

use crate::ingest::time::Utc;

/// How many weak areas are named.
pub const WEAK_AREAS: usize = 5;

/// A weak area of a forecast, and what would help it.
pub fn describe(area: &WeakArea) -> String {
    let cause = match area.weakness {
        Weakness::Thin { gap_m } => {
            format!("the survey is thin, with the next place {gap_m:.1} m away")
        }
        Weakness::LooksLike(other) => {
            format!("it looks like {other}, and an anchor nearby would help")
        }
    };
    let floor = area
        .floor
        .given()
        .map(|floor| format!(" on floor {floor}"))
        .unwrap_or_default();
    format!(
        "Near {}{floor}: {:.2} m; {cause}",
        area.position, area.mean_m
    )
}

/// How often the room is right, and which rooms get confused, in a sentence or two.
pub fn describe_rooms(
    RoomAccuracy {
        right_room,
        confusions,
    }: &RoomAccuracy,
) -> String {
    let describe = |Confusion {
                        room,
                        taken_for,
                        share,
                    }: &Confusion| {
        let other = taken_for
            .as_ref()
            .map_or("no room".into(), |it| format!("`{it}`"));
        format!("`{room}` for {other} ({:.0}%)", 100.0 * share)
    };
    let right = format!("The room is right for {:.1}% of fixes.", 100.0 * right_room);
    match Vec::from_iter(confusions.iter().map(describe)).join(", ") {
        confused if confused.is_empty() => right,
        confused => format!("{right} They mistake {confused}."),
    }
}

/// A site's survey, ready to be trained on.
pub struct Survey<'a> {
    site: &'a Site,
    /// The anchors that the samples refer to.
    pub layout: Layout,
    /// Empty if the site has not been surveyed.
    pub samples: Vec<Sample>,
}

impl<'a> Survey<'a> {
    /// Reads the survey of a site that has anchors, a survey or both.
    pub fn read(site: &'a Site) -> Result<Self> {
        let (layout, samples) = site.survey()?;
        ensure!(
            !layout.anchors.is_empty(),
            "{} has no anchors in {} and no readings in {}",
            site.folder.display(),
            Site::ANCHORS,
            Site::SURVEY
        );
        Ok(Self {
            site,
            layout,
            samples,
        })
    }

    /// What the survey holds, if anything.
    pub fn kind(&self) -> Option<Kind> {
        Some(self.samples.first()?.observation.readings.kind())
    }

    /// The best method that this survey can serve.
    pub fn default_method(&self) -> Method {
        match self.kind().unwrap_or_else(|| self.intended_kind()) {
            Kind::Counts | Kind::Strengths => Method::Bayes,
            Kind::Mrpl => Method::SomSvmBp,
            Kind::Ranges => Method::Robust,
        }
    }

    /// What an empty survey would hold, by the site's device or else by the file's header.
    fn intended_kind(&self) -> Kind {
        let of_header = || observations::kind_of_header(&self.site.existing(Site::SURVEY)?);
        let of_device = self.site.config.main_device().map(Device::kind);
        (of_device.or_else(of_header)).unwrap_or(Device::default().kind())
    }

    /// Fits `method`, telling `progress` the share of the work that is done.
    pub fn train(
        &self,
        method: Method,
        variant: &Variant,
        seed: u64,
        progress: &(dyn Fn(f64) + Sync),
    ) -> Result<Trained<ModelFile>> {
        let intended = Some(self.intended_kind()).filter(|&kind| method.accepts(kind));
        let kind = (self.kind().or(intended)).unwrap_or(if method.accepts(Kind::Counts) {
            Kind::Counts
        } else {
            Kind::Ranges
        });
        let uses_nrf24 = !self.site.anchors.is_empty()
            && match kind {
                Kind::Counts | Kind::Mrpl => true,
                Kind::Strengths | Kind::Ranges => false,
            };
        let schedule = uses_nrf24.then(|| self.site.schedule()).transpose()?;
        let radio = schedule.map(|schedule| schedule.plan().clone());
        let training = Training {
            layout: &self.layout,
            rooms: &self.site.config.rooms(),
            survey: &self.samples,
            seed,
            progress,
        };
        let mut trained = plils_engine::train(method, variant, training).with_context(|| {
            format!("cannot train on {}", self.site.path(Site::SURVEY).display())
        })?;
        let warnings = trained
            .suspicions
            .iter()
            .map(|it| format!("Warning: {}", it.describe(&self.layout)));
        trained
            .notes
            .splice(..0, trained.rooms.as_ref().map(describe_rooms));
        trained.notes.extend(warnings);
        let training = Some(self.record(&trained));
        Ok(trained.map(|model| ModelFile {
            model: model.for_kind(kind),
            radio,
            training,
        }))
    }

    fn record<M>(&self, trained: &Trained<M>) -> trainings::Training {
        let weak_areas = (trained.forecast.iter()).flat_map(|it| it.weak_areas(WEAK_AREAS));
        let weak_areas: Vec<_> = weak_areas.collect();
        let place = |area: &WeakArea| [area.position.x_m, area.position.y_m];
        trainings::Training {
            unix_s: Utc::now().unix_ms / 1000,
            survey: Some(extent(&self.samples)),
            forecast: trained.forecast.as_ref().map(|forecast| Expectation {
                mean_m: forecast.mean_m,
                p90_m: forecast.p90_m,
                weak_places: weak_areas.iter().map(place).collect(),
                weak_floors: weak_areas
                    .iter()
                    .filter_map(|it| Some(it.floor.given()?.to_string()))
                    .collect(),
            }),
            notes: (weak_areas.iter().map(describe))
                .chain(trained.notes.iter().cloned())
                .collect(),
        }
    }
}
