//! How far each webhook has got, and what holds it up. It does no I/O and reads no clock.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use plils_site::config::Webhook;
use ring::digest::{SHA256, digest};
use schemars::JsonSchema;
use serde::Serialize;
use tracing::{info, warn};

use crate::service::journal::{Journal, TROUBLE_REMEMBERED};
use crate::tracking::history::Delivery;

/// An endpoint for which something has been waiting for this long is slow.
const SLOW_AFTER: Duration = Duration::from_secs(5);

/// The state of one webhook.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct WebhookHealth {
    /// Its place in site.toml, from 1.
    pub number: usize,
    /// Its URL's scheme, host and port.
    pub origin: String,
    /// Whether it keeps up.
    pub working: bool,
    /// The messages that it has taken since the reader started.
    pub delivered: u64,
    /// What is wrong.
    #[serde(skip)]
    pub problem: Option<String>,
}

/// Tells a sender from the one that it replaced, which may still be waiting for an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Ticket(u64);

/// Times are uptimes.
struct Sending {
    ticket: Ticket,
    webhook: Webhook,
    delivery: Delivery,
    delivered: u64,
    behind_since: Option<Duration>,
    failure: Option<String>,
    missed_at: Option<Duration>,
}

impl Sending {
    fn trouble(&self, uptime: Duration) -> Option<String> {
        const WAITING: &str = "its events and alerts wait, and are sent when it can take them";
        match (&self.failure, self.behind_since) {
            (Some(cause), _) => Some(format!("fails ({cause}); {WAITING}")),
            (None, Some(since)) if uptime >= since + SLOW_AFTER => {
                Some(format!("is slow; {WAITING}"))
            }
            _ => None,
        }
    }

    fn loss(&self, uptime: Duration) -> Option<String> {
        let is_recent = self
            .missed_at
            .is_some_and(|at| uptime < at + TROUBLE_REMEMBERED);
        is_recent.then(|| {
            "may have missed events that history no longer has, or never stored".to_owned()
        })
    }

    fn label(&self, index: usize) -> String {
        format!("webhook {} ({})", index + 1, self.webhook.url)
    }
}

#[derive(Default)]
struct State {
    /// What history had at the start, until the site's webhooks are first taken up.
    stored: Option<Vec<Delivery>>,
    sendings: Vec<Sending>,
    tickets: u64,
}

/// The progress of a site's webhooks, which it passes on to history.
pub struct Progress {
    state: Mutex<State>,
    journal: Arc<Journal>,
}

impl Progress {
    /// Goes on from what history has `stored`.
    pub fn new(stored: Vec<Delivery>, journal: Arc<Journal>) -> Self {
        let state = Mutex::new(State {
            stored: Some(stored),
            ..State::default()
        });
        Self { state, journal }
    }

    /// Takes up a site's webhooks, and gives those that need a new sender.
    ///
    /// A new URL in the place of one that is gone is taken for its correction, and gets what was
    /// waiting. Any other starts with the next event.
    pub(super) fn configure(&self, webhooks: &[Webhook]) -> Vec<(Ticket, Webhook)> {
        let state = &mut *self.state.lock();
        let notices = self.journal.notices();
        let (known, newest_id) = match state.stored.take() {
            Some(stored) => (stored, notices.base_id()),
            None => (state.deliveries(), *notices.newest().borrow()),
        };
        let hash = |it: &Webhook| {
            digest(&SHA256, it.url.reveal().as_bytes())
                .as_ref()
                .to_vec()
        };
        let hashes = Vec::from_iter(webhooks.iter().map(hash));
        let mut gone = known.iter().filter(|it| !hashes.contains(&it.url_hash));
        let (mut old, mut unserved) = (std::mem::take(&mut state.sendings), Vec::new());
        for (webhook, url_hash) in webhooks.iter().zip(&hashes) {
            let kept = old.extract_if(.., |it| it.webhook == *webhook).next();
            state.sendings.push(kept.unwrap_or_else(|| {
                let before = known
                    .iter()
                    .find(|it| it.url_hash == *url_hash)
                    .or_else(|| gone.next());
                state.tickets += 1;
                unserved.push((Ticket(state.tickets), webhook.clone()));
                Sending {
                    ticket: Ticket(state.tickets),
                    webhook: webhook.clone(),
                    delivery: Delivery {
                        url_hash: url_hash.clone(),
                        last_id: before.map_or(newest_id, |it| it.last_id),
                    },
                    delivered: 0,
                    behind_since: None,
                    failure: None,
                    missed_at: None,
                }
            }));
        }
        self.journal.set_deliveries(state.deliveries());
        unserved
    }

    /// The id that a sender is to go on after, unless it has been replaced.
    pub(super) fn last_id(&self, ticket: Ticket) -> Option<i64> {
        self.update(ticket, |it, _| it.delivery.last_id)
    }

    /// Notes whether a sender has anything to send.
    pub(super) fn set_behind(&self, ticket: Ticket, is_behind: bool, uptime: Duration) {
        self.update(ticket, |it, _| {
            it.behind_since = is_behind.then(|| it.behind_since.unwrap_or(uptime));
        });
    }

    /// Notes that nothing up to `last_id` is left to send. `gap_at` is when it was found that some
    /// of that may be lost.
    pub(super) fn advance(
        &self,
        ticket: Ticket,
        last_id: i64,
        delivered: usize,
        gap_at: Option<Duration>,
    ) {
        self.update(ticket, |it, index| {
            if it.failure.take().is_some() && delivered > 0 {
                info!("{} works again", it.label(index));
            }
            it.missed_at = gap_at.or(it.missed_at);
            if let Some(loss) = gap_at.and_then(|uptime| it.loss(uptime)) {
                warn!("{} {loss}", it.label(index));
            }
            it.delivery.last_id = last_id;
            it.delivered += delivered as u64;
        });
        let state = self.state.lock();
        self.journal.set_deliveries(state.deliveries());
    }

    /// Notes why a try has failed, and logs the first of each run of failures.
    pub(super) fn fail(&self, ticket: Ticket, cause: String, uptime: Duration) {
        self.update(ticket, |it, index| {
            let is_first = it.failure.replace(cause).is_none();
            if let Some(trouble) = it.trouble(uptime).filter(|_| is_first) {
                warn!("{} {trouble}", it.label(index));
            }
        });
    }

    /// How each is doing.
    pub fn health(&self, uptime: Duration) -> Vec<WebhookHealth> {
        let health = |(index, it): (usize, &Sending)| {
            let trouble = it.trouble(uptime);
            WebhookHealth {
                number: index + 1,
                origin: it.webhook.url.to_string(),
                working: trouble.is_none(),
                delivered: it.delivered,
                problem: (trouble.or_else(|| it.loss(uptime)))
                    .map(|text| format!("{} {text}", it.label(index))),
            }
        };
        self.state
            .lock()
            .sendings
            .iter()
            .enumerate()
            .map(health)
            .collect()
    }

    fn update<T>(
        &self,
        ticket: Ticket,
        change: impl FnOnce(&mut Sending, usize) -> T,
    ) -> Option<T> {
        let sendings = &mut self.state.lock().sendings;
        let (index, sending) = sendings
            .iter_mut()
            .enumerate()
            .find(|(_, it)| it.ticket == ticket)?;
        Some(change(sending, index))
    }
}

impl State {
    fn deliveries(&self) -> Vec<Delivery> {
        self.sendings.iter().map(|it| it.delivery.clone()).collect()
    }
}
