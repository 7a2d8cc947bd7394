//! What waits to be stored, and the events that wait to be published. It does no I/O.

use std::collections::VecDeque;
use std::time::Duration;

use tracing::warn;

use crate::tracking::history::{Delivery, Record};
use crate::tracking::{Alerts, Notice, Tags};

/// An event is stored before it is published, so that a kill loses none that anyone has seen. But
/// it waits no longer than this for the disk.
const PUBLISH_WITHIN: Duration = Duration::from_millis(500);
/// Fixes are dropped past this many records, and events past twice that.
const MOST_RECORDS: usize = 100_000;
/// A longer backlog is stored in several transactions.
const MOST_IN_A_BATCH: usize = 10_000;
/// How long health tells of a trouble that is over.
pub const TROUBLE_REMEMBERED: Duration = Duration::from_secs(10 * 60);

/// What waits to be stored, from the least pressing to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Backlog {
    Empty,
    OneBatch,
    SeveralBatches,
    /// Events that are published once they are stored.
    Events,
}

#[derive(Debug, Default)]
pub(super) struct Queue {
    records: VecDeque<Record>,
    /// Each with the uptime at which it happened.
    unpublished: VecDeque<(Duration, Notice)>,
    last_id: i64,
    is_wanted: bool,
    /// The last of a run of events that were not queued. Nothing else is until history has been
    /// told, since a fix would lengthen a visit whose end it missed.
    missed_until: Option<i64>,
    /// Whether history may differ from the live zones, even with all of `records`.
    may_differ: bool,
    /// The webhooks' latest places, for a history that has missed them.
    deliveries: Vec<Delivery>,
    /// The tags that are being erased, of which no more must be stored meanwhile.
    erasing: Vec<String>,
    /// Fixes and events that found no room.
    pub dropped: u64,
    /// That count when it was last seen to have risen, and the uptime then.
    noted_drops: Option<(u64, Duration)>,
}

impl Queue {
    /// One whose events' ids follow `last_id`.
    pub fn new(last_id: i64, is_wanted: bool) -> Self {
        Self {
            last_id,
            is_wanted,
            ..Self::default()
        }
    }

    pub fn add(&mut self, record: Record) {
        let room = match record {
            Record::Fix { .. } => MOST_RECORDS,
            _ => 2 * MOST_RECORDS,
        };
        if self.is_wanted && self.missed_until.is_none() && self.records.len() < room {
            return self.records.push_back(record);
        }
        if let Record::Notice(notice) = record {
            self.missed_until = Some(notice.id());
        }
        self.may_differ = true;
        self.dropped += u64::from(self.is_wanted);
    }

    pub fn set_deliveries(&mut self, deliveries: Vec<Delivery>) {
        self.deliveries.clone_from(&deliveries);
        self.add(Record::Deliveries(deliveries));
    }

    /// Adds the notice that takes the next id.
    pub fn announce(&mut self, with_id: impl FnOnce(i64) -> Notice, uptime: Duration) {
        self.last_id += 1;
        let notice = with_id(self.last_id);
        self.unpublished.push_back((uptime, notice.clone()));
        self.add(Record::Notice(notice));
    }

    /// Switches history on or off, and brings it level with the present if it has missed anything.
    pub fn follow(&mut self, is_wanted: bool, tags: &Tags, alerts: &Alerts) {
        self.is_wanted = is_wanted;
        if !is_wanted {
            for record in std::mem::take(&mut self.records) {
                self.add(record);
            }
        } else if self.may_differ && self.records.len() < MOST_RECORDS / 2 {
            (self.records).extend(self.missed_until.take().map(Record::Gap));
            self.records.push_back(Record::Occupants(tags.occupants()));
            self.records
                .push_back(Record::Episodes(alerts.episodes().cloned().collect()));
            self.records
                .push_back(Record::Deliveries(self.deliveries.clone()));
            self.may_differ = false;
        }
    }

    /// The file may have been changed. If it lacks the events up to `missing_until`, its visits
    /// end where its knowledge does.
    pub fn meet_file(&mut self, missing_until: Option<i64>) {
        self.may_differ = true;
        if let Some(id) = missing_until {
            self.put_back(vec![Record::Gap(id), Record::Occupants(Vec::new())]);
        }
    }

    pub fn take_batch(&mut self) -> Vec<Record> {
        let length = self.records.len().min(MOST_IN_A_BATCH);
        let mut batch: Vec<_> = self.records.drain(..length).collect();
        batch.retain_mut(|record| self.erasing.iter().all(|tag| record.outlasts(tag)));
        batch
    }

    /// Returns records that could not be stored.
    pub fn put_back(&mut self, batch: Vec<Record>) {
        for record in batch.into_iter().rev() {
            self.records.push_front(record);
        }
    }

    pub fn backlog(&self) -> Backlog {
        match self.records.len() {
            _ if !self.unpublished.is_empty() => Backlog::Events,
            0 => Backlog::Empty,
            1..=MOST_IN_A_BATCH => Backlog::OneBatch,
            _ => Backlog::SeveralBatches,
        }
    }

    /// Notes when records were last dropped, and logs the start of each run of drops.
    pub fn note_drops(&mut self, uptime: Duration) {
        if self.dropped > self.noted_drops.map_or(0, |(count, _)| count) {
            let is_new_run = self.recent_drops(uptime).is_none();
            self.noted_drops = Some((self.dropped, uptime));
            if let Some(problem) = self.recent_drops(uptime).filter(|_| is_new_run) {
                warn!("{problem}");
            }
        }
    }

    pub fn recent_drops(&self, uptime: Duration) -> Option<String> {
        let (count, _) = (self.noted_drops).filter(|&(_, at)| uptime < at + TROUBLE_REMEMBERED)?;
        Some(format!(
            "history has dropped {count} fixes and events that its disk could not take in time; \
             make room on that disk, use a faster one, or let tags report less often"
        ))
    }

    /// The events to publish now: those up to `stored_id`, and those that have waited too long.
    pub fn release(&mut self, stored_id: i64, uptime: Duration) -> Vec<Notice> {
        let due = self.unpublished.partition_point(|(happened, event)| {
            event.id() <= stored_id || *happened + PUBLISH_WITHIN <= uptime
        });
        (self.unpublished.drain(..due).map(|(_, event)| event)).collect()
    }

    pub fn begin_erasing(&mut self, tag: &str) {
        self.erasing.push(tag.to_owned());
    }

    /// Also for an erasure that failed.
    pub fn end_erasing(&mut self, tag: &str) {
        if let Some(index) = self.erasing.iter().position(|it| it == tag) {
            self.erasing.swap_remove(index);
        }
        self.may_differ = true;
    }

    /// Takes back all that waits of a tag.
    pub fn withdraw(&mut self, tag: &str) {
        self.records.retain_mut(|record| record.outlasts(tag));
        (self.unpublished).retain(|(_, event)| **event.tag() != *tag);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ingest::time::Moment;
    use crate::tracking::{Cause, Crossing, Direction, Event, Timeouts};

    fn cross(queue: &mut Queue, uptime_s: f64) {
        let now = Moment::at(uptime_s);
        let crossing = Crossing {
            time: now.utc,
            tag: "cart".into(),
            zone: "dock".into(),
            direction: Direction::Entry,
            cause: Cause::Moved,
        };
        queue.announce(|id| Notice::Zone(Event { id, crossing }), now.uptime);
    }

    fn no_tags() -> Tags {
        let (stale, away) = Default::default();
        Tags::new(Vec::new(), Timeouts { stale, away })
    }

    #[test]
    fn an_event_is_published_once_stored_or_else_in_half_a_second() {
        let mut queue = Queue::new(0, true);
        cross(&mut queue, 0.0);
        cross(&mut queue, 0.0);
        let mut released = |stored_id, uptime_s| {
            let events = queue.release(stored_id, Moment::at(uptime_s).uptime);
            events.iter().map(Notice::id).collect::<Vec<_>>()
        };
        assert_eq!(released(0, 0.1), [0; 0]);
        assert_eq!(released(1, 0.2), [1]);
        assert_eq!(released(1, 0.5), [2]);
    }

    #[test]
    fn a_flood_costs_no_published_event_and_history_is_told_what_it_missed() {
        let (mut queue, count) = (Queue::new(0, true), 2 * MOST_RECORDS + 5);
        (0..count).for_each(|_| cross(&mut queue, 0.0));
        assert_eq!(queue.release(0, PUBLISH_WITHIN).len(), count);
        assert_eq!(queue.dropped, 5);
        while !queue.take_batch().is_empty() {}
        queue.follow(true, &no_tags(), &Alerts::default());
        let told = queue.take_batch();
        assert!(
            matches!(told[..], [Record::Gap(id), Record::Occupants(_), Record::Episodes(_), Record::Deliveries(_)] if id == count as i64)
        );
    }

    #[test]
    fn history_that_is_switched_on_again_is_told_too() {
        let mut queue = Queue::new(0, true);
        cross(&mut queue, 0.0);
        queue.follow(false, &no_tags(), &Alerts::default());
        cross(&mut queue, 0.0);
        assert!(queue.records.is_empty() && queue.dropped == 0);
        queue.follow(true, &no_tags(), &Alerts::default());
        let told = queue.take_batch();
        assert!(matches!(
            told[..],
            [
                Record::Gap(2),
                Record::Occupants(_),
                Record::Episodes(_),
                Record::Deliveries(_)
            ]
        ));
    }
}
