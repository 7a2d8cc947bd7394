//! `/metrics`: health for Prometheus. It is built afresh for each scrape, so no label outlives its tag.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;

use super::ApiError;
use crate::ingest::inputs::InputState;
use crate::service::health::Health;
use crate::service::reader::Reader;
use crate::service::reception::AnchorState;
use crate::service::reports::TagReport;
use crate::tracking::Presence;

const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels = Vec<(&'static str, String)>;

pub(super) async fn scrape(
    State(reader): State<Arc<Reader>>,
) -> Result<impl IntoResponse, ApiError> {
    let (health, mut registry) = (
        Health::of(&reader, reader.clock.now()),
        Registry::with_prefix("plils"),
    );
    registry.register(
        "events",
        "Entries and exits",
        ConstCounter::new(reader.journal.events().published()),
    );
    add_reader(&mut registry, &health);
    add_inputs(&mut registry, &health);
    add_nodes(&mut registry, &health);
    let mut text = String::new();
    encode(&mut text, &registry)
        .map_err(|error| ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    Ok(([(header::CONTENT_TYPE, CONTENT_TYPE)], text))
}

fn add_reader(registry: &mut Registry, health: &Health) {
    registry.register(
        "uptime_seconds",
        "Time since the reader started",
        ConstGauge::new(health.uptime_s),
    );
    registry.register(
        "problems",
        "Things that need attention",
        ConstGauge::new(health.problems.len() as i64),
    );
    registry.register(
        "observations",
        "Observations decoded",
        ConstCounter::new(health.reception.observations),
    );
    registry.register(
        "fixes",
        "Observations that gave a fix",
        ConstCounter::new(health.fixes),
    );
    registry.register(
        "wild_ranges",
        "Ranges that were dropped because no kit can have measured them",
        ConstCounter::new(health.reception.wild_ranges),
    );
    if let Some(history) = &health.history {
        registry.register(
            "history_up",
            "Whether history is being written",
            ConstGauge::new(i64::from(history.working)),
        );
        registry.register(
            "history_bytes",
            "The size of what history holds",
            ConstGauge::new(history.bytes as i64),
        );
        registry.register(
            "history_dropped",
            "Fixes and events that were not stored",
            ConstCounter::new(history.dropped),
        );
    }
}

fn add_inputs(registry: &mut Registry, health: &Health) {
    let up = health.reception.inputs.iter().map(|input| {
        (
            &*input.name,
            Some(f64::from(input.state == InputState::Working)),
        )
    });
    add_gauges(registry, "input_up", "Whether the input works", "input", up);
    let messages = Family::<Labels, Counter>::default();
    for input in &health.reception.inputs {
        let counters = input.messages;
        for (outcome, count) in [
            ("accepted", counters.accepted),
            ("damaged", counters.damaged),
            ("ignored", counters.ignored),
            ("repeated", counters.repeated),
            ("dropped", counters.dropped),
        ] {
            let labels = vec![
                ("input", input.name.to_string()),
                ("outcome", outcome.to_owned()),
            ];
            messages.get_or_create(&labels).inc_by(count);
        }
    }
    registry.register("input_messages", "What the input has carried", messages);
}

fn add_nodes(registry: &mut Registry, health: &Health) {
    let anchors = || health.reception.anchors.iter();
    for (state, name, help) in [
        (
            AnchorState::Silent,
            "anchor_silent",
            "Whether tags that should hear the anchor do not",
        ),
        (
            AnchorState::Suspect,
            "anchor_suspect",
            "Whether the anchor seems not to stand where it is listed",
        ),
    ] {
        let is_so = anchors().map(|anchor| (&*anchor.name, Some(f64::from(anchor.state == state))));
        add_gauges(registry, name, help, "anchor", is_so);
    }
    let heard =
        anchors().map(|anchor| (&*anchor.name, anchor.last_heard.map(|time| time.unix_s())));
    add_gauges(
        registry,
        "anchor_last_heard_timestamp_seconds",
        "When a tag last heard the anchor",
        "anchor",
        heard,
    );
    let loss = anchors().map(|anchor| (&*anchor.name, anchor.loss));
    add_gauges(
        registry,
        "anchor_loss_ratio",
        "The anchor's loss, as in health",
        "anchor",
        loss,
    );
    let unknown = ConstGauge::new(health.reception.unknown_nodes.len() as i64);
    registry.register(
        "unknown_nodes",
        "Nodes that are heard and are not in the site",
        unknown,
    );

    let count = |presence| {
        Some(
            health
                .tags
                .iter()
                .filter(|tag| tag.presence == presence)
                .count() as f64,
        )
    };
    let counts = [
        ("live", count(Presence::Live)),
        ("stale", count(Presence::Stale)),
        ("away", count(Presence::Away)),
        ("unknown", count(Presence::Unknown)),
    ];
    add_gauges(registry, "tags", "Tags in each state", "presence", counts);
    let is_there = |tag: &&TagReport| matches!(tag.presence, Presence::Live | Presence::Stale);
    let outside = (health.tags.iter().filter(is_there)).filter(|tag| tag.status == "outside");
    registry.register(
        "tags_outside",
        "Live and stale tags whose last report placed them beyond the outline",
        ConstGauge::new(outside.count() as i64),
    );
    let batteries = health.tags.iter().map(|tag| (&*tag.tag, tag.battery_v));
    add_gauges(
        registry,
        "tag_battery_volts",
        "The tag's battery",
        "tag",
        batteries,
    );
}

/// A gauge for each value of one label that has a reading.
fn add_gauges<'a>(
    registry: &mut Registry,
    name: &str,
    help: &str,
    label: &'static str,
    readings: impl IntoIterator<Item = (&'a str, Option<f64>)>,
) {
    let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
    for (value, reading) in readings {
        if let Some(reading) = reading {
            family
                .get_or_create(&vec![(label, value.to_owned())])
                .set(reading);
        }
    }
    registry.register(name, help, family);
}
