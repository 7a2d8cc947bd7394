//! `/metrics`: health for Prometheus. It is built afresh for each scrape, so no label outlives its tag.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use aide::axum::ApiRouter;
use aide::axum::routing::get_with;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use plils_site::config::AlertRule;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;

use super::description::{about, answers};
use super::error::ApiError;
use super::request::Shared;
use crate::ingest::inputs::{InputHealth, InputState};
use crate::service::health::Health;
use crate::service::outputs::webhooks::WebhookHealth;
use crate::service::reader::Reader;
use crate::service::reception::{AnchorHealth, AnchorState};
use crate::service::reports::TagReport;
use crate::tracking::{Alert, Presence};

const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels = Vec<(&'static str, String)>;

pub fn routes() -> ApiRouter<Arc<Reader>> {
    let scrape = get_with(scrape, |it| {
        it.with(about("scrape", "Health for Prometheus"))
            .with(answers("application/openmetrics-text"))
    });
    ApiRouter::new().api_route("/metrics", scrape)
}

async fn scrape(State(reader): Shared) -> Result<Response, ApiError> {
    let health = Health::of(&reader, reader.clock.now());
    let mut metrics = Metrics(Registry::with_prefix("plils"));
    let events = reader.journal.notices().crossings();
    metrics.counter("events", "Entries and exits", events);
    metrics.add_reader(&health);
    metrics.add_inputs(&health.reception.inputs);
    metrics.add_anchors(&health.reception.anchors);
    metrics.add_tags(&health.tags);
    metrics.add_alerts(
        &reader.deployment.get().site.config.alerts,
        &reader.tags.alerts(),
    );
    metrics.add_webhooks(&health.webhooks);
    let mut text = String::new();
    encode(&mut text, &metrics.0)
        .map_err(|error| ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    Ok(([(header::CONTENT_TYPE, CONTENT_TYPE)], text).into_response())
}

struct Metrics(Registry);

impl Metrics {
    fn add_reader(&mut self, health: &Health) {
        let (reception, uptime) = (&health.reception, ConstGauge::new(health.uptime_s));
        (self.0).register("uptime_seconds", "Time since the reader started", uptime);
        let problems = health.problems.len();
        self.gauge("problems", "Things that need attention", problems);
        let observations = reception.observations;
        self.counter("observations", "Observations decoded", observations);
        self.counter("fixes", "Observations that gave a fix", health.fixes);
        let help = "Ranges that were dropped because no kit can have measured them";
        self.counter("wild_ranges", help, reception.wild_ranges);
        let help = "Nodes that are heard and are not in the site";
        self.gauge("unknown_nodes", help, reception.unknown_nodes.len());
        if let Some(history) = &health.history {
            let help = "Whether history is being written";
            self.gauge("history_up", help, u8::from(history.working));
            let help = "The size of what history holds";
            self.gauge("history_bytes", help, history.bytes);
            let help = "Fixes and events that were not stored";
            self.counter("history_dropped", help, history.dropped);
        }
    }

    fn add_inputs(&mut self, inputs: &[InputHealth]) {
        let is_up = |input: &InputHealth| Some(f64::from(input.state == InputState::Working));
        let up = inputs.iter().map(|input| (&*input.name, is_up(input)));
        self.gauges("input_up", "Whether the input works", "input", up);
        let messages = Family::<Labels, Counter>::default();
        for input in inputs {
            let counters = input.messages;
            for (outcome, count) in [
                ("accepted", counters.accepted),
                ("damaged", counters.damaged),
                ("ignored", counters.ignored),
                ("repeated", counters.repeated),
                ("dropped", counters.dropped),
            ] {
                let labels = [("input", &*input.name), ("outcome", outcome)];
                let labels = labels.map(|(label, value)| (label, value.to_owned()));
                messages.get_or_create(&labels.into()).inc_by(count);
            }
        }
        (self.0).register("input_messages", "What the input has carried", messages);
    }

    fn add_anchors(&mut self, anchors: &[AnchorHealth]) {
        let mut add = |name, help, reading: fn(&AnchorHealth) -> Option<f64>| {
            let readings = anchors.iter().map(|it| (&*it.name, reading(it)));
            self.gauges(name, help, "anchor", readings);
        };
        add(
            "anchor_silent",
            "Whether tags that should hear the anchor do not",
            |anchor| Some((anchor.state == AnchorState::Silent).into()),
        );
        add(
            "anchor_suspect",
            "Whether the anchor seems not to stand where it is listed",
            |anchor| Some((anchor.state == AnchorState::Suspect).into()),
        );
        add(
            "anchor_last_heard_timestamp_seconds",
            "When a tag last heard the anchor",
            |anchor| Some(anchor.last_heard?.unix_s()),
        );
        let help = "The anchor's loss, as in health";
        add("anchor_loss_ratio", help, |anchor| anchor.loss);
    }

    fn add_tags(&mut self, tags: &[TagReport]) {
        let count = |presence| tags.iter().filter(|tag| tag.presence == presence).count();
        let counts = [
            ("live", Presence::Live),
            ("stale", Presence::Stale),
            ("away", Presence::Away),
            ("unknown", Presence::Unknown),
        ];
        let counts = counts.map(|(name, presence)| (name, Some(count(presence) as f64)));
        self.gauges("tags", "Tags in each state", "presence", counts);
        let is_there = |tag: &&TagReport| matches!(tag.presence, Presence::Live | Presence::Stale);
        let outside = (tags.iter().filter(is_there)).filter(|tag| tag.status == "outside");
        let help = "Live and stale tags whose last report placed them beyond the outline";
        self.gauge("tags_outside", help, outside.count());
        let batteries = tags.iter().map(|tag| (&*tag.tag, tag.battery_v));
        self.gauges("tag_battery_volts", "The tag's battery", "tag", batteries);
    }

    /// Every rule has a series, so that one can be seen to fall to zero.
    fn add_alerts(&mut self, rules: &[AlertRule], raised: &[Alert]) {
        let mut counts = BTreeMap::from_iter(rules.iter().map(|rule| (&*rule.name, 0.0)));
        for alert in raised {
            *counts.entry(&alert.episode.name).or_default() += 1.0;
        }
        let counts = counts.into_iter().map(|(name, count)| (name, Some(count)));
        self.gauges(
            "alerts",
            "Tags for which the alert is raised",
            "alert",
            counts,
        );
    }

    fn add_webhooks(&mut self, webhooks: &[WebhookHealth]) {
        let states = Vec::from_iter(
            webhooks
                .iter()
                .map(|it| (it.number.to_string(), it.working)),
        );
        let up = states
            .iter()
            .map(|(number, is_up)| (&**number, Some(f64::from(*is_up))));
        self.gauges("webhook_up", "Whether the webhook keeps up", "webhook", up);
    }

    fn counter(&mut self, name: &str, help: &str, count: u64) {
        self.0.register(name, help, ConstCounter::new(count));
    }

    fn gauge(&mut self, name: &str, help: &str, value: impl TryInto<i64>) {
        let value = value.try_into().unwrap_or(i64::MAX);
        self.0.register(name, help, ConstGauge::new(value));
    }

    /// A gauge for each value of one label that has a reading.
    fn gauges<'a>(
        &mut self,
        name: &str,
        help: &str,
        label: &'static str,
        readings: impl IntoIterator<Item = (&'a str, Option<f64>)>,
    ) {
        let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
        for (value, reading) in readings {
            if let Some(reading) = reading {
                let labels = vec![(label, value.to_owned())];
                family.get_or_create(&labels).set(reading);
            }
        }
        self.0.register(name, help, family);
    }
}
