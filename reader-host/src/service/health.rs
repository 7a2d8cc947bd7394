//! How the reader and everything around it is doing.

use plils_site::units::rounded;
use plils_site::wording;
use schemars::JsonSchema;
use serde::Serialize;

use super::outputs::webhooks::WebhookHealth;
use super::problems::Part;
use super::reader::Reader;
use super::reception::ReceptionHealth;
use super::reports::TagReport;
use crate::ingest::inputs::InputState;
use crate::ingest::time::{Moment, Utc};
use crate::tracking::Presence;

/// Health in a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// There is no problem.
    Ok,
    /// Tags are located, but something needs attention.
    Degraded,
    /// No tag can be located: no input works, or there is no model.
    Blind,
}

/// Something that needs attention.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Problem {
    /// Where.
    pub part: Part,
    /// What, and what to do.
    pub message: String,
}

/// The model in use.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ModelHealth {
    /// Its method.
    pub method: &'static str,
    /// False if it was made from the anchors alone.
    pub trained: bool,
}

/// The state of history.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct HistoryHealth {
    /// Whether it is being written.
    pub working: bool,
    /// The size of what it holds.
    pub bytes: u64,
    /// Fixes and events that could not be stored.
    pub dropped: u64,
}

/// The answer of `/api/v1/health`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Health {
    /// In a word.
    pub status: Status,
    /// All that needs attention.
    pub problems: Vec<Problem>,
    /// The reader's clock.
    pub time: Utc,
    /// Time since it started.
    pub uptime_s: f64,
    /// Its release.
    pub version: &'static str,
    /// The model, if there is one.
    pub model: Option<ModelHealth>,
    /// Observations that gave a fix since it started.
    pub fixes: u64,
    /// History, if it is switched on.
    pub history: Option<HistoryHealth>,
    /// Each webhook.
    pub webhooks: Vec<WebhookHealth>,
    /// Its inputs and anchors.
    #[serde(flatten)]
    pub reception: ReceptionHealth,
    /// Each tag.
    pub tags: Vec<TagReport>,
}

impl Health {
    /// Asks each part of `reader`.
    pub fn of(reader: &Reader, now: Moment) -> Self {
        Self {
            tags: reader.tags.all(),
            ..Self::without_tags(reader, now)
        }
    }

    /// The same, for one who gets the tags elsewhere.
    pub fn without_tags(reader: &Reader, now: Moment) -> Self {
        let (deployment, archive) = (reader.deployment.get(), &reader.archive);
        let standing = reader.problems.standing();
        let (dropped, recent_drops) = reader.journal.dropped(now.uptime);
        let history = archive.is_enabled().then(|| HistoryHealth {
            working: !standing.contains_key(&Part::History) && !archive.is_hung(now.uptime),
            bytes: archive.stored_bytes(),
            dropped,
        });
        let mut problems = Vec::from_iter(standing);
        if history.is_some() {
            let troubles = archive.troubles(now.uptime).chain(recent_drops);
            problems.extend(troubles.map(|text| (Part::History, text)));
        }
        if now.utc < Utc::EARLIEST_SET {
            let advice = "the system clock is not set, so fixes and events have wrong dates; set \
                it while the reader runs, and history corrects them";
            problems.push((Part::History, advice.to_owned()));
        }
        let (reception, of_reception) = reader.reception.health(now.uptime);
        if deployment.inputs.is_empty() && reception.inputs.is_empty() {
            problems.push((Part::Input, deployment.lack_of_input().to_owned()));
        }
        if let Err(error) = &deployment.register {
            problems.push((
                Part::Site,
                format!("{error}; meanwhile no board's settings are changed"),
            ));
        }
        if reader.reception.nearby().is_some() && deployment.site.config.tags.is_empty() {
            let advice = "scanners follow only the tags that you name; pick one under Heard \
                nearby on the map, or add [[tags]] to site.toml";
            problems.push((Part::Tag, advice.to_owned()));
        }
        // A tag gets as long to be heard as one that is listed.
        let config = &deployment.site.config;
        let is_early = now.uptime.as_secs_f64() < config.presence.away_after_s;
        let idle_alerts = config.idle_alerts(|tag| is_early || reader.tags.get(tag).is_some());
        problems.extend(idle_alerts.into_iter().map(|text| (Part::Site, text)));
        let webhooks = reader.webhooks.health(now.uptime);
        problems.extend(
            webhooks
                .iter()
                .filter_map(|it| Some((Part::Webhook, it.problem.clone()?))),
        );
        problems.extend(of_reception);
        problems.extend(never_heard(reader).map(|text| (Part::Tag, text)));

        let has_input = (reception.inputs.iter()).any(|it| it.state == InputState::Working);
        Self {
            status: match (has_input && deployment.model.is_some(), problems.is_empty()) {
                (false, _) => Status::Blind,
                (true, false) => Status::Degraded,
                (true, true) => Status::Ok,
            },
            problems: (problems.into_iter())
                .map(|(part, message)| Problem { part, message })
                .collect(),
            time: now.utc,
            uptime_s: rounded(now.uptime.as_secs_f64()),
            version: env!("CARGO_PKG_VERSION"),
            model: deployment.model.as_ref().map(|model| ModelHealth {
                method: model.method().name(),
                trained: deployment.is_trained(),
            }),
            fixes: reader.tags.fix_count(),
            history,
            webhooks,
            reception,
            tags: Vec::new(),
        }
    }
}

/// Names the tags of site.toml that have had the time to be heard, and were not.
fn never_heard(reader: &Reader) -> Option<String> {
    let tags =
        (reader.tags).select(|tag| tag.last_heard.is_none() && tag.presence == Presence::Away);
    let label =
        |tag: &TagReport| format!("`{}` (id {})", tag.name.as_deref().unwrap_or(""), tag.tag);
    let missing = wording::list(tags.iter().map(label));
    (!missing.is_empty()).then(|| {
        format!(
            "nothing has ever been heard from {missing}; switch each on near a receiver, or \
             correct its id under [[tags]] in site.toml"
        )
    })
}
