//! The report of `plils plan`.

use maud::{Markup, html};
use plils_engine::Bounds;

use super::chart::Scale;
use super::map::Map;
use crate::workflows::planning::{CAVEAT, Plan};

/// The heat map, findings, parts and positions of a plan.
pub fn plan(site_name: Option<&str>, plan: &Plan) -> Markup {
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
    let body = html! {
        table { @for (heading, finding) in plan.findings() { tr { th { (heading) } td { (finding) } } } }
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
    super::document(
        &format!("Plan for {}", site_name.unwrap_or("a site")),
        CAVEAT,
        body,
    )
}
