//! The report of `plils evaluate`.

use maud::{Markup, html};
use plils_engine::{
    Accuracy, AnchorId, Bounds, Filtering, Fix, Grid, Kind, LEVELS, Method, Model, NoFix, Point,
    Polygon, Readings, Sample, quantile,
};

use super::Subject;
use super::chart::{self, Scale};
use super::map::Map;
use crate::workflows::floor::{self, Raster};

/// An anchor's radio map shows this much of a large floor around it.
const SURROUNDINGS_M: f64 = 12.0;
/// A report has a map for each anchor, so each is coarse. Measured cells must also hold samples.
const MODELLED_CELLS: usize = 900;
const MEASURED_CELLS: usize = 150;

const FIGURES: [&str; 5] = [
    "Mean error",
    "Median error",
    "90% within",
    "Truth inside radius",
    "Fixes",
];
const TERMS: [(&str, &str); 7] = [
    (
        "Fixes",
        "An observation is what was measured of a tag in one window or ranging round. A fix is the \
         position that was worked out from it. An observation with too little in it gives none.",
    ),
    (
        "Error",
        "The distance from a fix to the tag's true position. Half of the fixes are within the \
         median error.",
    ),
    ("90% within", "Nine fixes in ten have an error below this."),
    (
        "Truth inside radius",
        "Each fix comes with a radius, within which the tag should be 95% of the time. This is how \
         often it was. Much less than 95% means that the radii promise too much.",
    ),
    ("Anchor", "A fixed board, which the maps show as a diamond."),
    (
        "Margin",
        "For power levels, how many decibels (dB) stronger an anchor's signal is than the weakest \
         that a tag can hear. It falls with distance, and behind walls.",
    ),
    (
        "Method",
        "The way in which a model turns observations into fixes.",
    ),
];

/// One model's results on a file.
pub struct Evaluation {
    /// What the user called the model.
    pub label: String,
    /// The model.
    pub model: Model,
    /// The file's samples, with the model's anchor ids.
    pub samples: Vec<Sample>,
    /// One for each sample.
    pub outcomes: Vec<Result<Fix, NoFix>>,
}

impl Evaluation {
    /// The figures.
    pub fn accuracy(&self) -> Accuracy {
        Accuracy::of(self.outcomes.iter().copied().zip(self.places()))
    }

    fn places(&self) -> impl Iterator<Item = Point> {
        self.samples.iter().map(|sample| sample.position)
    }

    /// The true position and error of each fix.
    fn errors_m(&self) -> impl Iterator<Item = (Point, f64)> {
        (self.places().zip(&self.outcomes))
            .filter_map(|(truth, outcome)| Some((truth, outcome.ok()?.position.distance_m(truth))))
    }

    fn caption(&self) -> String {
        format!("{} ({})", self.label, self.model.method())
    }

    fn anchors(&self) -> Vec<(&str, Point)> {
        let anchors = self.model.layout().anchors.iter();
        anchors
            .filter_map(|anchor| Some((anchor.name.as_ref(), anchor.position?)))
            .collect()
    }
}

/// Sets the models that were measured on `file` side by side.
pub fn evaluation(
    subject: Subject,
    file: &str,
    filtering: Filtering,
    evaluations: &[Evaluation],
) -> Markup {
    let mut errors_m: Vec<Vec<f64>> = (evaluations.iter())
        .map(|evaluation| evaluation.errors_m().map(|(_, error_m)| error_m).collect())
        .collect();
    let mut worst_at = |share| {
        let quantiles = errors_m
            .iter_mut()
            .filter_map(|errors_m| quantile(errors_m, share));
        Scale::errors(quantiles.fold(0.0, f64::max))
    };
    let (scale, most_m) = (worst_at(0.9), worst_at(0.98).high);
    errors_m
        .iter_mut()
        .for_each(|errors_m| errors_m.sort_by(f64::total_cmp));

    let floor = evaluations.first().and_then(Floor::under);
    let manner = match filtering {
        Filtering::On => "Each tag is followed over time.",
        Filtering::Off => "Each observation is judged alone.",
    };
    let body = html! {
        p { "Measured on " (file) ". " (manner) " The terms are explained at the end." }
        (figures(evaluations))
        h2 { "Error distribution" }
        p { "The share of fixes that lie within each distance of the truth." }
        (chart::cumulative(&errors_m, most_m))
        @if let Some(floor) = &floor {
            h2 { "Error map" }
            p { "The mean error by true position. Blank cells have no fixes in the file." }
            (scale.key())
            div.panels[evaluations.len() > 1] { @for it in evaluations { (floor.error_map(it, scale, evaluations.len())) } }
            @for it in evaluations.iter().filter(|it| !it.model.subregions().is_empty()) { (floor.subregions(it)) }
            (floor.radio_maps(evaluations))
        }
    };
    super::document("Positioning accuracy", subject, body, &TERMS)
}

fn figures(evaluations: &[Evaluation]) -> Markup {
    let length = |value_m: Option<f64>| value_m.map_or("–".into(), |m| format!("{m:.2} m"));
    html! {
        table.figures {
            tr { th { "Model" } th { "Method" } @for heading in FIGURES { th.number { (heading) } } }
            @for (index, evaluation) in evaluations.iter().enumerate() {
                @let accuracy = evaluation.accuracy();
                @let values = [
                    length(accuracy.mean_m),
                    length(accuracy.median_m),
                    length(accuracy.p90_m),
                    accuracy.coverage.map_or("–".into(), |share| format!("{:.1}%", 100.0 * share)),
                    format!("{} of {}", accuracy.fixes, accuracy.observations),
                ];
                tr {
                    td { span.swatch style={ "background:" (chart::colour_of(index)) } {} (evaluation.label) }
                    td data-heading="Method" { (evaluation.model.method()) " " (evaluation.model.variant()) }
                    @for (heading, value) in FIGURES.iter().zip(values) { td.number data-heading=(heading) { (value) } }
                }
            }
        }
    }
}

/// What all of a report's maps show.
struct Floor {
    outline: Polygon,
    view: Bounds,
}

impl Floor {
    fn under(evaluation: &Evaluation) -> Option<Self> {
        let outline = floor::outline(
            evaluation.model.layout(),
            Default::default(),
            evaluation.places(),
        )?;
        let anchors = evaluation.anchors().into_iter().map(|(_, at)| at);
        let corners = outline.corners().iter().copied();
        let view = Bounds::around(corners.chain(anchors).chain(evaluation.places()))?;
        Some(Self { outline, view })
    }

    fn error_map(&self, evaluation: &Evaluation, scale: Scale, side_by_side: usize) -> Markup {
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
        let raster = Raster::averaged(grid, evaluation.errors_m());
        let cells = map.cells(&raster, |error_m| scale.colour(error_m));
        html! { figure {
            figcaption { (evaluation.caption()) }
            (map.draw("Error map", cells, map.anchors(&evaluation.anchors())))
        } }
    }

    fn subregions(&self, evaluation: &Evaluation) -> Markup {
        let map = Map::new(&self.outline, self.view, 420.0);
        let cells = evaluation.model.subregions();
        let radius_m = (0.4 * (self.outline.area_m2() / cells.len() as f64).sqrt()).min(0.6);
        let dots = map.dots(
            cells
                .iter()
                .map(|&(at, region)| (at, chart::colour_of(region))),
            radius_m,
        );
        html! {
            h2 { "Subregions" }
            p { "The survey's cells, coloured by the subregion that the self-organising map gave them." }
            div.panels { figure {
                figcaption { (evaluation.caption()) }
                (map.draw("Subregions", dots, map.anchors(&evaluation.anchors())))
            } }
        }
    }

    fn radio_maps(&self, evaluations: &[Evaluation]) -> Markup {
        if let Some(mapped) = evaluations
            .iter()
            .find(|it| it.model.method() == Method::Bayes)
        {
            let explanation = format!(
                "The margin that {} expects: how much stronger the anchor's full power is than a tag \
                 needs. All four levels are heard above 18 dB, and none below 0.",
                mapped.label
            );
            let scale = Scale {
                low: -6.0,
                high: 26.0,
                unit: " dB",
                gradient: colorous::VIRIDIS,
            };
            return self.per_anchor(mapped, &explanation, scale, |anchor, view| {
                let margin_db = |at| {
                    mapped
                        .model
                        .expected_margin_db(anchor, at)
                        .filter(|_| self.outline.contains(at))
                };
                Raster::sampled(Grid::new(view, 0.1, MODELLED_CELLS), margin_db)
            });
        }
        let Some(evaluation) = evaluations.first() else {
            return html! {};
        };
        let (explanation, scale) = measure(evaluation);
        let measured = measured_by_anchor(evaluation);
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
            h2 { "Radio map per anchor" }
            p { (explanation) }
            (scale.key())
            div.panels.small {
                @for (id, anchor) in evaluation.model.layout().iter() {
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
        Some(Kind::Strengths) => (
            "The mean signal strength, in the file.",
            scale(-100.0, -40.0, " dBm", colorous::VIRIDIS),
        ),
        Some(Kind::Counts | Kind::Mrpl) | None => (
            "How many of the four power levels were heard, in the file.",
            scale(0.0, LEVELS as f64, "", colorous::VIRIDIS),
        ),
    }
}

fn measured_by_anchor(evaluation: &Evaluation) -> Vec<Vec<(Point, f64)>> {
    let anchors = &evaluation.model.layout().anchors;
    let mut measured = vec![Vec::new(); anchors.len()];
    for sample in &evaluation.samples {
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
