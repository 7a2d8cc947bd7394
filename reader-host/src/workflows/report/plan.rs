//! The report of `plils plan`.

use maud::{Markup, html};
use plils_engine::Bounds;

use super::Subject;
use super::chart::Scale;
use super::map::Map;
use crate::workflows::planning::{CAVEAT, Plan};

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

/// The heat map, findings, parts and positions of a plan.
pub fn plan(subject: Subject, plan: &Plan) -> Markup {
    let anchors: Vec<_> = (plan.anchors.iter())
        .map(|anchor| (anchor.anchor.as_str(), anchor.position))
        .collect();
    let receivers = (plan.network.as_ref()).map_or(&[][..], |network| &network.uplink.receivers);
    let corners = plan.outline.corners().iter().copied();
    let view = Bounds::around(corners.chain(anchors.iter().map(|&(_, at)| at)));
    let map = Map::new(&plan.outline, view.unwrap_or(plan.outline.bounds()), 860.0);
    let least_m = plan
        .error
        .error_m
        .iter()
        .map(|(_, error_m)| error_m)
        .fold(f64::MAX, f64::min);
    let scale = Scale {
        low: 0.9 * least_m,
        ..Scale::errors(1.3 * plan.error.p90_m)
    };
    let cells = map.cells(&plan.error.error_m, |error_m| scale.colour(error_m));
    let marks = html! { (map.receivers(receivers)) (map.anchors(&anchors)) };
    let findings = plan.findings();
    let body = html! {
        @for finding in findings.iter().filter(|finding| finding.is_shortfall) {
            p.shortfall { strong { "This plan does not work as it stands. " } (finding.heading) ": " (finding.text) "." }
        }
        p { (CAVEAT) }
        table.findings { @for finding in &findings { tr { th { (finding.heading) } td { (finding.text) } } } }
        h2 { "Predicted error" }
        p { "For one observation of a resting tag. Diamonds are anchors, and discs are receivers." }
        (map.draw("Heat map of the predicted error", cells, marks))
        (scale.key())
        h2 { "Parts" }
        table { @for (count, part) in plan.parts() { tr { td.number width="1" { (count) " ×" } td { (part) } } } }
        h2 { "Positions" }
        table {
            tr { th { "Board" } th.number { "x (m)" } th.number { "y (m)" } }
            @for (name, at) in anchors.iter().copied().chain(receivers.iter().map(|&at| ("Receiver", at))) {
                tr { td { (name) } td.number { (format!("{:.2}", at.x_m)) } td.number { (format!("{:.2}", at.y_m)) } }
            }
        }
    };
    let of_hardware = plan
        .network
        .as_ref()
        .map_or(&KIT_TERMS[..], |_| &NETWORK_TERMS);
    super::document("Plan", subject, body, &[&TERMS, of_hardware].concat())
}
