//! One floor's maps in the report of `plils evaluate`: errors, subregions and each anchor's signal.

use std::cmp::Reverse;

use maud::{Markup, html};
use plils_engine::{
    Anchor, AnchorId, Bounds, FloorName, Grid, Kind, LEVELS, Method, Point, Polygon, Readings,
};

use super::Evaluation;
use crate::workflows::floor::{self, Raster};
use crate::workflows::report::chart::{self, Scale};
use crate::workflows::report::map::Map;

/// An anchor's radio map shows this much of a large floor around it.
const SURROUNDINGS_M: f64 = 12.0;
/// A report has a map for each anchor, so each is coarse. Measured cells must also hold samples.
const MODELLED_CELLS: usize = 900;
const MEASURED_CELLS: usize = 150;

const MARGINS: Scale = Scale {
    low: -6.0,
    high: 26.0,
    unit: " dB",
    gradient: colorous::VIRIDIS,
};
const STRENGTHS: Scale = Scale {
    low: -100.0,
    high: -40.0,
    unit: " dBm",
    ..MARGINS
};
/// A Wi-Fi survey hears hundreds of access points, most of them seldom.
const MOST_UNPLACED: usize = 24;

/// What all of a report's maps of one floor show.
pub struct Floor {
    pub name: FloorName,
    outline: Polygon,
    view: Bounds,
}

impl Floor {
    pub fn all_under(evaluation: &Evaluation) -> Vec<Self> {
        let floors = evaluation.model.layout().floors.iter();
        floors
            .filter_map(|floor| Self::under(evaluation, floor.name))
            .collect()
    }

    fn under(evaluation: &Evaluation, name: FloorName) -> Option<Self> {
        let outline = floor::outline(evaluation.model.layout(), name, evaluation.places(name))?;
        let anchors = evaluation.anchors(name).into_iter().map(|(_, at)| at);
        let corners = outline.corners().iter().copied();
        let view = Bounds::around(corners.chain(anchors).chain(evaluation.places(name)))?;
        Some(Self {
            name,
            outline,
            view,
        })
    }

    pub fn heading(&self, subject: &str) -> String {
        self.name.given().map_or(subject.to_owned(), |name| {
            format!("{subject}: floor {name}")
        })
    }

    /// Its own anchors, and of those whose place is unknown the ones that it hears most.
    fn mapped_anchors<'a>(&self, evaluation: &'a Evaluation) -> Vec<(AnchorId, &'a Anchor)> {
        let layout = evaluation.model.layout();
        let mut heard = vec![0; layout.anchors.len()];
        for (sample, _) in evaluation.on(self.name) {
            sample
                .observation
                .readings
                .anchors_heard()
                .for_each(|it| heard[it.index()] += 1);
        }
        let is_unknown =
            |it: &Anchor| it.position.is_none() || layout.floor_index(it.floor).is_none();
        let (mut unknown, mut own): (Vec<_>, Vec<_>) =
            layout.iter().partition(|(_, it)| is_unknown(it));
        own.retain(|(_, it)| it.floor == self.name);
        unknown.sort_by_key(|(id, _)| Reverse(heard[id.index()]));
        own.extend(unknown.into_iter().take(MOST_UNPLACED));
        own.sort_by_key(|&(id, _)| id);
        own
    }

    pub fn error_map(&self, evaluation: &Evaluation, scale: Scale, side_by_side: usize) -> Markup {
        let map = Map::new(
            &self.outline,
            self.view,
            if side_by_side > 1 { 420.0 } else { 860.0 },
        );
        let grid = Grid::new(
            self.view,
            0.25,
            (evaluation.samples.len() / 15).clamp(80, 2000),
        );
        let raster = Raster::averaged(grid, evaluation.errors_m(self.name));
        let cells = map.cells(&raster, |error_m| scale.colour(error_m));
        html! { figure {
            figcaption { (evaluation.caption()) }
            (map.draw("Error map", cells, map.anchors(&evaluation.anchors(self.name))))
        } }
    }

    pub fn subregions(&self, evaluation: &Evaluation) -> Markup {
        let map = Map::new(&self.outline, self.view, 420.0);
        let cells = evaluation.model.subregions(self.name);
        let radius_m = (0.4 * (self.outline.area_m2() / cells.len() as f64).sqrt()).min(0.6);
        let dots = map.dots(
            cells
                .iter()
                .map(|&(at, region)| (at, chart::colour_of(region))),
            radius_m,
        );
        html! {
            h2 { (self.heading("Subregions")) }
            p { "The survey's cells, coloured by the subregion that the self-organising map gave them." }
            div.panels { figure {
                figcaption { (evaluation.caption()) }
                (map.draw("Subregions", dots, map.anchors(&evaluation.anchors(self.name))))
            } }
        }
    }

    pub fn radio_maps(&self, evaluations: &[Evaluation]) -> Markup {
        if let Some(mapped) = evaluations
            .iter()
            .find(|it| it.model.method() == Method::Bayes)
        {
            let label = &mapped.label;
            let (explanation, scale) = if mapped.model.accepts(Kind::Strengths) {
                (
                    format!("The signal strength that {label} expects."),
                    STRENGTHS,
                )
            } else {
                let explanation = format!(
                    "The margin that {label} expects: how much stronger the anchor's full power is than a \
                     tag needs. All four levels are heard above 18 dB, and none below 0."
                );
                (explanation, MARGINS)
            };
            return self.per_anchor(mapped, &explanation, scale, |anchor, view| {
                let margin_db = |at| {
                    mapped
                        .model
                        .expected_db(anchor, self.name, at)
                        .filter(|_| self.outline.contains(at))
                };
                Raster::sampled(Grid::new(view, 0.1, MODELLED_CELLS), margin_db)
            });
        }
        let Some(evaluation) = evaluations.first() else {
            return html! {};
        };
        let (explanation, scale) = measure(evaluation);
        let measured = measured_by_anchor(evaluation, self.name);
        self.per_anchor(evaluation, explanation, scale, |anchor, view| {
            let values = measured[anchor.index()].iter().copied();
            Raster::averaged(Grid::new(view, 0.25, MEASURED_CELLS), values)
        })
    }

    fn per_anchor(
        &self,
        evaluation: &Evaluation,
        explanation: &str,
        scale: Scale,
        raster: impl Fn(AnchorId, Bounds) -> Raster,
    ) -> Markup {
        html! {
            h2 { (self.heading("Radio map per anchor")) }
            p { (explanation) }
            (scale.key())
            div.panels.small {
                @for (id, anchor) in self.mapped_anchors(evaluation) {
                    @let view = anchor.position.map_or(self.view, |at| self.around(at));
                    @let map = Map::new(&self.outline, view, 190.0);
                    @let cells = map.cells(&raster(id, view), |value| scale.colour(value));
                    @let mark = anchor.position.map(|at| ("", at));
                    figure {
                        figcaption { (anchor.name) }
                        (map.draw("Radio map", cells, map.anchors(mark.as_slice())))
                    }
                }
            }
        }
    }

    fn around(&self, at: Point) -> Bounds {
        let (at, reach) = (
            self.view.confine(at),
            Point::new(SURROUNDINGS_M, SURROUNDINGS_M),
        );
        Bounds {
            min: self.view.confine(at - reach),
            max: self.view.confine(at + reach),
        }
    }
}

/// What [`measured_by_anchor`] gives for this file, and how to colour it.
fn measure(evaluation: &Evaluation) -> (&'static str, Scale) {
    let scale = |low, high, unit, gradient| Scale {
        low,
        high,
        unit,
        gradient,
    };
    let first = evaluation.samples.first();
    match first.map(|sample| sample.observation.readings.kind()) {
        Some(Kind::Ranges) => (
            "The true distance less the measured range, in the file. Red areas are likely out of sight.",
            scale(-1.0, 1.0, " m", colorous::SPECTRAL),
        ),
        Some(Kind::Strengths) => ("The mean signal strength, in the file.", STRENGTHS),
        Some(Kind::Counts | Kind::Mrpl) | None => (
            "How many of the four power levels were heard, in the file.",
            scale(0.0, LEVELS as f64, "", colorous::VIRIDIS),
        ),
    }
}

fn measured_by_anchor(evaluation: &Evaluation, floor: FloorName) -> Vec<Vec<(Point, f64)>> {
    let anchors = &evaluation.model.layout().anchors;
    let mut measured = vec![Vec::new(); anchors.len()];
    for (sample, _) in evaluation.on(floor) {
        let at = sample.position;
        match &sample.observation.readings {
            Readings::Ranges(ranges) => {
                for range in ranges {
                    let anchor = &anchors[range.anchor.index()];
                    let rise_m = anchor.z_m.zip(sample.z_m).map_or(0.0, |(a, b)| a - b);
                    let shortfall =
                        |from: Point| (at, from.distance_m(at).hypot(rise_m) - range.range_m);
                    measured[range.anchor.index()].extend(anchor.position.map(shortfall));
                }
            }
            Readings::Strengths(scan) => {
                for link in &scan.links {
                    measured[link.anchor.index()].push((at, link.rssi_dbm));
                }
            }
            levels @ (Readings::Counts(_) | Readings::Mrpl(_)) => {
                for link in levels.mrpls().unwrap_or_default() {
                    // Codes run from 8, for all four levels, to 14 for the strongest alone.
                    measured[link.anchor.index()].push((at, f64::from(8 - link.mrpl.code() / 2)));
                }
            }
        }
    }
    measured
}
