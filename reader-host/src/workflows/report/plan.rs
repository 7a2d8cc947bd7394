//! The report of `plils plan`.

use maud::{Markup, html};
use plils_engine::Bounds;

use super::Subject;
use super::chart::Scale;
use super::map::Map;
use crate::workflows::planning::{CAVEAT, Equipment, Finding, Place, Plan, PlannedFloor};

const TERMS: [(&str, &str); 3] = [
    ("Anchor", "A fixed board, against which tags are located."),
    (
        "Error",
        "The expected distance from a tag's estimated position to its true one.",
    ),
    (
        "Worst to lose",
        "The anchor whose failure would raise the error most.",
    ),
];
const NETWORK_TERMS: [(&str, &str); 6] = [
    (
        "Beacons",
        "The packets that anchors send at four power levels. Each anchor sends in its own slot of \
         time, and anchors that are far apart can share one.",
    ),
    (
        "Air time",
        "A tag uses the air only when it sends a report, which is called a frame.",
    ),
    (
        "Window",
        "The shortest time from one of a tag's positions to the next. Its length is h0.",
    ),
    (
        "Receivers",
        "The boards that pass messages to the reader: the tags' frames, and the anchors' reports \
         of their own health.",
    ),
    (
        "Routes",
        "Anchors pass each message on to a neighbour, hop by hop, until it reaches a receiver.",
    ),
    (
        "Price",
        "From rough prices of parts, without the reader, cables, amplifiers, cases or labour.",
    ),
];
const KIT_TERMS: [(&str, &str); 2] = [
    (
        "Round",
        "One measurement of a tag's distances to the anchors, which gives one position.",
    ),
    (
        "Ports",
        "The boards that must be plugged into the reader, or into a forwarder.",
    ),
];
const SCANNER_TERMS: [(&str, &str); 2] = [
    (
        "Reports",
        "The anchors are scanners. Each publishes to the broker how strongly it hears each tag.",
    ),
    (
        "Price",
        "From rough prices of parts, without the reader, the broker, cases or labour.",
    ),
];

/// The heat maps, findings, parts and positions of a plan.
pub fn plan(subject: Subject, plan: &Plan) -> Markup {
    let errors = || plan.floors.iter().map(|floor| &floor.error);
    let errors_m = errors().flat_map(|it| it.error_m.iter().map(|(_, error_m)| error_m));
    let scale = Scale {
        low: 0.9 * errors_m.fold(f64::MAX, f64::min),
        ..Scale::errors(1.3 * errors().map(|it| it.p90_m).fold(0.0, f64::max))
    };
    let has_floors = plan.floors.len() > 1;
    let anchors = plan.anchors.iter().map(|it| (&*it.anchor, it.place));
    let boards = anchors.chain(plan.receivers().iter().map(|&place| ("Receiver", place)));
    let body = html! {
        @for finding in plan.shortfalls() {
            p.shortfall { strong { "This plan does not work as it stands. " } (finding.heading) ": " (finding.text) "." }
        }
        p { (CAVEAT) }
        (findings(&plan.findings()))
        h2 { "Predicted error" }
        p { "For one observation of a resting tag. Diamonds are anchors, and discs are receivers." }
        @for floor in &plan.floors {
            @if has_floors { h3 { (floor.name) } (findings(&plan.findings_of(floor))) }
            (heat_map(plan, floor, &scale))
            (scale.key())
        }
        h2 { "Parts" }
        table { @for (count, part) in plan.parts() { tr { td.number width="1" { (count) " ×" } td { (part) } } } }
        h2 { "Positions" }
        table {
            tr { th { "Board" } @if has_floors { th { "Floor" } } th.number { "x (m)" } th.number { "y (m)" } }
            @for (name, Place { position: at, floor }) in boards {
                tr { td { (name) } @if has_floors { td { (floor) } } td.number { (format!("{:.2}", at.x_m)) } td.number { (format!("{:.2}", at.y_m)) } }
            }
        }
    };
    let of_hardware = match plan.equipment {
        Equipment::Network(_) => &NETWORK_TERMS[..],
        Equipment::Kit(_) => &KIT_TERMS,
        Equipment::Scanners(_) => &SCANNER_TERMS,
    };
    super::document("Plan", subject, body, &[&TERMS, of_hardware].concat())
}

fn findings(findings: &[Finding]) -> Markup {
    html! { table.findings { @for finding in findings { tr { th { (finding.heading) } td { (finding.text) } } } } }
}

fn heat_map(plan: &Plan, floor: &PlannedFloor, scale: &Scale) -> Markup {
    let (anchors, receivers) = (plan.anchors_on(floor.name), plan.receivers_on(floor.name));
    let corners = floor.outline.corners().iter().copied();
    let view = Bounds::around(corners.chain(anchors.iter().map(|&(_, at)| at)));
    let map = Map::new(
        &floor.outline,
        view.unwrap_or(floor.outline.bounds()),
        860.0,
    );
    let cells = map.cells(&floor.error.error_m, |error_m| scale.colour(error_m));
    let marks = html! { (map.receivers(&receivers)) (map.anchors(&anchors)) };
    map.draw("Heat map of the predicted error", cells, marks)
}
