//! The report of `plils evaluate`.

mod maps;

use maud::{Markup, html};
use plils_engine::{
    Accuracy, Filtering, Fix, FloorName, Model, NoFix, Point, Room, RoomAccuracy, Sample, quantile,
};

use self::maps::Floor;
use super::Subject;
use super::chart::{self, Scale};
use crate::workflows::training::describe_rooms;

const FIGURES: [&str; 6] = [
    "Mean error",
    "Median error",
    "90% within",
    "Truth inside radius",
    "Fixes",
    "Right floor",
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
    /// The rooms that it is judged by.
    pub rooms: Vec<Room>,
    /// The file's samples, with the model's anchor ids.
    pub samples: Vec<Sample>,
    /// One for each sample.
    pub outcomes: Vec<Result<Fix, NoFix>>,
}

impl Evaluation {
    /// The figures.
    pub fn accuracy(&self) -> Accuracy {
        Accuracy::of(self.outcomes.iter().copied().zip(&self.samples))
    }

    /// How often the room is right, if any sample is in one.
    pub fn room_accuracy(&self) -> Option<RoomAccuracy> {
        let fixes = (self.samples.iter().zip(&self.outcomes))
            .filter_map(|(sample, outcome)| Some((sample, outcome.ok()?)));
        RoomAccuracy::of(
            &self.rooms,
            fixes.map(|(sample, fix)| (sample, fix.position, fix.floor)),
        )
    }

    /// The samples that were taken at known positions on `floor`, with what came of them.
    fn on(&self, floor: FloorName) -> impl Iterator<Item = (&Sample, &Result<Fix, NoFix>)> {
        // Models that are set side by side need not all tell floors apart.
        let all = (self.samples.iter().zip(&self.outcomes)).filter(|(it, _)| it.room.is_none());
        all.filter(move |(it, _)| it.floor.meets(floor))
    }

    fn places(&self, floor: FloorName) -> impl Iterator<Item = Point> {
        self.on(floor).map(|(sample, _)| sample.position)
    }

    /// The true position and error of each fix.
    fn errors_m(&self, floor: FloorName) -> impl Iterator<Item = (Point, f64)> {
        let truths = self
            .on(floor)
            .map(|(sample, outcome)| (sample.position, outcome));
        truths
            .filter_map(|(truth, outcome)| Some((truth, outcome.ok()?.position.distance_m(truth))))
    }

    fn caption(&self) -> String {
        format!("{} ({})", self.label, self.model.method())
    }

    fn anchors(&self, floor: FloorName) -> Vec<(&str, Point)> {
        let anchors = self.model.layout().anchors_on(floor);
        anchors
            .filter_map(|(_, anchor)| Some((anchor.name.as_ref(), anchor.position?)))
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
        .map(|evaluation| {
            evaluation
                .errors_m(FloorName::default())
                .map(|(_, error_m)| error_m)
                .collect()
        })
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

    let floors = evaluations
        .first()
        .map(Floor::all_under)
        .unwrap_or_default();
    let manner = match filtering {
        Filtering::On => "Each tag is followed over time.",
        Filtering::Off => "Each observation is judged alone.",
    };
    let body = html! {
        p { "Measured on " (file) ". " (manner) " The terms are explained at the end." }
        (figures(evaluations))
        @for it in evaluations {
            @if let Some(rooms) = it.room_accuracy() {
                p { (it.label) ": " (describe_rooms(&rooms)) }
            }
        }
        h2 { "Error distribution" }
        p { "The share of fixes that lie within each distance of the truth." }
        (chart::cumulative(&errors_m, most_m))
        @for floor in &floors {
            h2 { (floor.heading("Error map")) }
            p { "The mean error by true position. Blank cells have no fixes in the file." }
            (scale.key())
            div.panels[evaluations.len() > 1] { @for it in evaluations { (floor.error_map(it, scale, evaluations.len())) } }
            @for it in evaluations.iter().filter(|it| !it.model.subregions(floor.name).is_empty()) { (floor.subregions(it)) }
            (floor.radio_maps(evaluations))
        }
    };
    super::document("Positioning accuracy", subject, body, &TERMS)
}

fn figures(evaluations: &[Evaluation]) -> Markup {
    let length = |value_m: Option<f64>| value_m.map_or("–".into(), |m| format!("{m:.2} m"));
    let percent =
        |share: Option<f64>| share.map_or("–".into(), |it| format!("{:.1}%", 100.0 * it));
    let has_floors = evaluations.iter().any(|it| it.model.layout().has_floors());
    let headings = &FIGURES[..FIGURES.len() - usize::from(!has_floors)];
    html! {
        table.figures {
            tr { th { "Model" } th { "Method" } @for heading in headings { th.number { (heading) } } }
            @for (index, evaluation) in evaluations.iter().enumerate() {
                @let accuracy = evaluation.accuracy();
                @let values = [
                    length(accuracy.mean_m),
                    length(accuracy.median_m),
                    length(accuracy.p90_m),
                    percent(accuracy.coverage),
                    format!("{} of {}", accuracy.fixes, accuracy.observations),
                    percent(accuracy.right_floor),
                ];
                tr {
                    td { span.swatch style={ "background:" (chart::colour_of(index)) } {} (evaluation.label) }
                    td data-heading="Method" { (evaluation.model.method()) " " (evaluation.model.variant()) }
                    @for (heading, value) in headings.iter().zip(values) { td.number data-heading=(heading) { (value) } }
                }
            }
        }
    }
}
