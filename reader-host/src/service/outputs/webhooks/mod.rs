//! Posts events and alerts to the endpoints of `[[webhooks]]`.
//!
//! A webhook has no queue. It holds its place in the log of notices, which history keeps for it over
//! a restart, and moves on only when its endpoint has taken a message. So each gets all of them in
//! order and at least once, and one that is down holds up nothing else.

mod endpoint;
mod progress;

use std::sync::Arc;
use std::time::Duration;

use plils_site::config::Webhook;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use self::endpoint::Endpoint;
use self::progress::Ticket;
pub use self::progress::{Progress, WebhookHealth};
use crate::ingest::time::Moment;
use crate::service::reader::Reader;
use crate::tracking::history::Filter;

/// The wait after a failure, which doubles from the first of these to the second.
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// An idle sender looks this often whether it has been replaced.
const IDLE: Duration = Duration::from_secs(60);

/// Takes up the site's webhooks now, so that history has their places before any new event. Gives
/// the task that follows changes to them.
pub fn serve(reader: Arc<Reader>) -> impl Future<Output = ()> {
    let mut deployments = reader.deployment.subscribe();
    let take_up = move || {
        let webhooks = &reader.deployment.get().site.config.webhooks;
        for (ticket, webhook) in reader.webhooks.configure(webhooks) {
            tokio::spawn(send_all(reader.clone(), ticket, webhook));
        }
    };
    take_up();
    async move {
        while deployments.changed().await.is_ok() {
            take_up();
        }
    }
}

/// Returns once the site has changed or dropped this webhook.
async fn send_all(reader: Arc<Reader>, ticket: Ticket, webhook: Webhook) -> Option<()> {
    let endpoint = Arc::new(spawn_blocking(|| Endpoint::new(webhook)).await.ok()?);
    let (mut newest_id, mut pause) = (reader.journal.notices().newest(), FIRST_PAUSE);
    loop {
        let (last_id, now) = (reader.webhooks.last_id(ticket)?, reader.clock.now());
        let is_behind = *newest_id.borrow_and_update() != last_id;
        reader.webhooks.set_behind(ticket, is_behind, now.uptime);
        if !is_behind {
            _ = timeout(IDLE, newest_id.changed()).await;
            continue;
        }
        let (sender, endpoint) = (reader.clone(), endpoint.clone());
        let sent = spawn_blocking(move || send_next(&sender, ticket, &endpoint, last_id, now));
        match sent.await.ok()? {
            Ok(()) => pause = FIRST_PAUSE,
            Err(cause) => {
                reader.webhooks.fail(ticket, cause, now.uptime);
                sleep(pause).await;
                pause = (2 * pause).min(LONGEST_PAUSE);
            }
        }
    }
}

/// The notice is read anew for each try, since its tag may have been erased meanwhile.
fn send_next(
    reader: &Reader,
    ticket: Ticket,
    endpoint: &Endpoint,
    after: i64,
    now: Moment,
) -> Result<(), String> {
    let of_history = |error| format!("history cannot be read: {error}");
    // Other clients are told of a gap while history is out, and a webhook waits for it.
    if after < reader.journal.notices().complete_after() {
        reader.archive.history().transpose().map_err(of_history)?;
    }
    let page = (reader
        .archive
        .notices_after(&Filter::all_notices(), after, 1))
    .map_err(of_history)?;
    (page.notices.iter()).try_for_each(|notice| endpoint.post(notice, now.utc))?;
    let gap_at = page.gap.then_some(now.uptime);
    reader
        .webhooks
        .advance(ticket, page.last_id, page.notices.len(), gap_at);
    Ok(())
}
