//! The thread that stores what is queued, and looks after the file.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use tracing::{info, warn};

use super::Queue;
use crate::daemon::{Part, Reader};
use crate::history::{
    FILE_NAME, History, HistoryError, Inspection, Limits, Opening, Record, Store,
};
use crate::time::{ClockStep, Moment, Utc};
use crate::tracking::{MAX_TAGS, Presence};

/// How often the file is looked at, and a step of its upkeep is taken.
const ROUND: Duration = Duration::from_millis(50);
/// A killed reader loses the fixes of at most this long, and of the commit under way.
const COMMIT_EVERY: Duration = Duration::from_millis(600);
/// An event is committed at once, along with any that follow within this time.
const GATHER_EVENTS: Duration = Duration::from_millis(10);
const PRUNE_EVERY: Duration = Duration::from_secs(10);
const INSPECT_EVERY: Duration = Duration::from_secs(24 * 3600);
const RETRY_EVERY: Duration = Duration::from_secs(3);
const DAMAGE_ADVICE: &str =
    "put a backup in its place, or move it away and the reader starts a new one";

/// Times are uptimes.
pub(in crate::daemon) struct Writer {
    reader: Arc<Reader>,
    /// The newest event id in the file as this reader left it, once it has read or written it.
    file_id: Option<i64>,
    /// No event up to this id waits to be stored.
    stored_id: i64,
    is_failing: bool,
    retry_at: Duration,
    commit_at: Duration,
    noted_at: Duration,
    prune_at: Duration,
    inspect_at: Duration,
    inspection: Inspection,
}

impl Writer {
    /// Opens history and takes up its tags. Only a file that must not be touched is an error.
    pub fn start(reader: Arc<Reader>) -> Result<Self, HistoryError> {
        let (now, is_wanted) = (reader.clock.now(), reader.history_path().is_some());
        let recall = |store: &mut Store| {
            let history = store.history(now.uptime)?;
            Ok((
                history.newest_event_id()?,
                history.last_known(None, MAX_TAGS)?,
            ))
        };
        let store = reader.journal.store.as_ref().filter(|_| is_wanted);
        let (stored_id, tags) = match store.map(|store| recall(&mut store.lock())) {
            Some(Err(error @ (HistoryError::Newer { .. } | HistoryError::Foreign(_)))) => {
                return Err(error);
            }
            // Any other trouble comes again in the first round, which reports it.
            recalled => recalled.and_then(Result::ok).unwrap_or_default(),
        };
        let base_id = stored_id.max(now.utc.unix_ms);
        reader.events.begin(stored_id, base_id);
        *reader.journal.queue.lock() = Queue::new(base_id, is_wanted);
        reader.journal.add(Record::SkippedIds(base_id));
        reader.change_tags(|table, changes| {
            for known in tags {
                table.resume(known, now, changes);
            }
        });
        Ok(Self {
            reader,
            file_id: (stored_id > 0).then_some(stored_id),
            stored_id: base_id,
            is_failing: false,
            retry_at: Duration::ZERO,
            commit_at: Duration::ZERO,
            noted_at: Duration::ZERO,
            prune_at: Duration::ZERO,
            inspect_at: Duration::ZERO,
            inspection: Inspection::default(),
        })
    }

    pub fn run(mut self) {
        let reader = self.reader.clone();
        let journal = &reader.journal;
        loop {
            let is_urgent = self.wait();
            let (now, is_last) = (reader.clock.now(), journal.condition.lock().is_closed);
            journal.condition.lock().busy_since = Some(now.uptime);
            let is_storing = self.round(now, is_urgent, is_last);
            journal.condition.lock().busy_since = None;
            if !is_storing {
                reader.publish_events(i64::MAX);
            }
            if is_last
                && (self.is_failing
                    || reader.history_path().is_none()
                    || journal.queue.lock().is_empty())
            {
                if self.is_failing {
                    warn!("history still cannot be written, so what it has missed is lost");
                }
                reader.publish_events(i64::MAX);
                return journal.store.iter().for_each(|store| store.lock().close());
            }
        }
    }

    /// Waits for the next round, and says whether records must be stored in it.
    fn wait(&self) -> bool {
        let journal = &self.reader.journal;
        let mut queue = journal.queue.lock();
        if !queue.has_unpublished() {
            journal.wake.wait_for(&mut queue, ROUND);
        }
        let (has_events, is_behind) = (queue.has_unpublished(), queue.is_behind());
        drop(queue);
        if has_events {
            thread::sleep(GATHER_EVENTS);
        }
        has_events || is_behind
    }

    /// Says whether history is being written.
    fn round(&mut self, now: Moment, is_urgent: bool, is_last: bool) -> bool {
        let reader = self.reader.clone();
        let Some(mut store) = reader.journal.store.as_ref().map(|store| store.lock()) else {
            return false;
        };
        if reader.history_path().is_none() {
            store.close();
            self.stop_failing();
            return false;
        }
        if now.uptime < self.retry_at && !is_last {
            return false;
        }
        let must_commit = is_urgent || is_last || self.is_failing || now.uptime >= self.commit_at;
        match self.serve(&mut store, now, must_commit) {
            Ok(()) => return true,
            Err(HistoryError::Changing) => {}
            Err(error) => self.fail(&error),
        }
        false
    }

    fn serve(
        &mut self,
        store: &mut Store,
        now: Moment,
        must_commit: bool,
    ) -> Result<(), HistoryError> {
        let file_id = store.history(now.uptime)?.newest_event_id()?;
        if let Some(opening) = store.take_opening() {
            self.meet_file(store.history(now.uptime)?, file_id, opening)?;
        }
        // Before the commit, or a file with no span would take this clock's word for its own.
        if now.uptime >= self.prune_at {
            self.note_time(store.history(now.uptime)?, now)?;
        }
        let has_committed = must_commit && self.commit(store.history(now.uptime)?, now)?;
        store.flush_unless_copied(now.uptime)?;
        match self.keep_up(store.history(now.uptime)?, now) {
            Err(error) if error.is_damage() => self.note_damage(&error, now),
            outcome => outcome?,
        }
        store.flush_unless_copied(now.uptime)?;
        if has_committed && self.stop_failing() {
            info!("history works again");
        }
        Ok(())
    }

    /// Takes up a file that may not be as this reader left it.
    fn meet_file(
        &mut self,
        history: &History,
        file_id: i64,
        opening: Opening,
    ) -> Result<(), HistoryError> {
        let reader = &self.reader;
        let has_all_events = self.file_id.replace(file_id) == Some(file_id);
        let missing_until = (!has_all_events).then_some(self.stored_id);
        reader.journal.queue.lock().meet_file(missing_until);
        reader.journal.condition.lock().damage = None;
        (self.inspection, self.inspect_at, self.prune_at) = Default::default();
        if has_all_events && opening == Opening::Changed {
            // Another program may have erased a tag, which must then leave memory too.
            reader.events.forget_all();
            for tag in reader.tags() {
                if tag.time.is_some()
                    && tag.presence != Presence::Live
                    && !history.knows(&tag.tag)?
                {
                    reader.withdraw(&tag.tag);
                }
            }
        }
        Ok(())
    }

    /// Stores a batch, and says whether there was one.
    fn commit(&mut self, history: &mut History, now: Moment) -> Result<bool, HistoryError> {
        let queue = &self.reader.journal.queue;
        let batch = queue.lock().take_batch();
        self.commit_at = now.uptime + COMMIT_EVERY;
        if batch.is_empty() && !self.is_failing {
            return Ok(false);
        }
        if let Err(error) = history.append(&batch) {
            queue.lock().put_back(batch);
            return Err(error);
        }
        let id = |record: &Record| match record {
            Record::Event(event) => Some(event.id),
            Record::Gap(id) | Record::SkippedIds(id) => Some(*id),
            Record::Fix { .. }
            | Record::LeftUnseen(..)
            | Record::Occupants(_)
            | Record::ClockStep(_) => None,
        };
        let newest_id = batch.iter().filter_map(id).max();
        self.file_id = self.file_id.max(newest_id);
        self.stored_id = self.stored_id.max(newest_id.unwrap_or(0));
        self.reader.publish_events(self.stored_id);
        Ok(true)
    }

    /// Takes a step of expiry or of the inspection, if one is due.
    fn keep_up(&mut self, history: &mut History, now: Moment) -> Result<(), HistoryError> {
        let stored_bytes = history.used_bytes()?;
        self.reader.journal.condition.lock().stored_bytes = stored_bytes;
        if now.uptime >= self.prune_at {
            if !history.prune(self.limits(), now.utc)? {
                self.prune_at = now.uptime + PRUNE_EVERY;
            }
        } else if now.uptime >= self.inspect_at && !self.inspection.advance(history)? {
            (self.inspection, self.inspect_at) =
                (Inspection::default(), now.uptime + INSPECT_EVERY);
        }
        Ok(())
    }

    fn limits(&self) -> Limits {
        self.reader.deployment().site.config.history.limits()
    }

    fn note_time(&mut self, history: &mut History, now: Moment) -> Result<(), HistoryError> {
        let leap = history.note_time(self.limits(), now.utc, now.uptime - self.noted_at)?;
        self.noted_at = now.uptime;
        let Some(ClockStep { from, to }) = leap else {
            return Ok(());
        };
        let text = format!(
            "the system clock shows {to}, and history last saw {from}; nothing is deleted on \
             account of that leap. If the clock is wrong, set it"
        );
        warn!("{text}");
        // A shorter one is most likely a holiday, or the correction of a clock.
        let is_alarming = from >= Utc::EARLIEST_SET && to.minus(self.limits().retention) > from;
        self.reader.journal.condition.lock().clock = is_alarming.then_some((text, now.uptime));
        Ok(())
    }

    /// New records can still be added to such a file.
    fn note_damage(&mut self, error: &HistoryError, now: Moment) {
        (self.prune_at, self.inspect_at) = (now.uptime + PRUNE_EVERY, Duration::MAX);
        let text = format!("{FILE_NAME} is damaged ({error}); {DAMAGE_ADVICE}");
        let condition = &self.reader.journal.condition;
        if condition.lock().damage.is_none() {
            warn!("{text}");
            condition.lock().damage = Some(text);
        }
    }

    /// Whether it was.
    fn stop_failing(&mut self) -> bool {
        if self.is_failing {
            self.reader.set_problem(Part::History, None);
        }
        std::mem::take(&mut self.is_failing)
    }

    fn fail(&mut self, error: &HistoryError) {
        (self.is_failing, self.retry_at) = (true, self.reader.clock.now().uptime + RETRY_EVERY);
        if error.is_damage() {
            self.reader.journal.condition.lock().damage = None;
        }
        let advice = match error {
            HistoryError::Newer { .. } | HistoryError::Foreign(_) => "it is left as it is",
            _ if error.is_damage() => DAMAGE_ADVICE,
            _ => {
                "check that its disk has room and can be written, and that no other program writes it"
            }
        };
        let problem = format!("history has stopped ({error}); {advice}. Positioning goes on");
        self.reader.set_problem(Part::History, Some(problem));
    }
}
