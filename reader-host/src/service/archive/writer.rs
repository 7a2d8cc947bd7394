//! Stores what the journal holds, and looks after the file.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use tracing::{info, warn};

use super::Archive;
use crate::ingest::time::{ClockStep, Moment, Utc};
use crate::service::journal::Backlog;
use crate::service::problems::{Part, Problems};
use crate::tracking::Presence;
use crate::tracking::history::{
    FILE_NAME, History, HistoryError, Inspection, Limits, Opening, Record, Store,
};

/// How often the file is looked at, and a step of its upkeep is taken.
const STEP_EVERY: Duration = Duration::from_millis(50);
/// A killed reader loses the fixes of at most this long, and of the commit under way.
const COMMIT_EVERY: Duration = Duration::from_millis(600);
/// An event is committed at once, along with any that follow within this time.
const GATHER_EVENTS: Duration = Duration::from_millis(10);
/// Short beside the shortest `keep_days`, which is about 90 s.
const PRUNE_EVERY: Duration = Duration::from_secs(10);
/// An inspection reads the whole file, so it is rare.
const INSPECT_EVERY: Duration = Duration::from_secs(24 * 3600);
/// A failing disk is left alone in between, so that erasing can take the lock.
const RETRY_EVERY: Duration = Duration::from_secs(3);
const DAMAGE_ADVICE: &str =
    "put a backup in its place, or move it away and the reader starts a new one";

/// Stores the journal's records, one [`Writer::step`] at a time. Times are uptimes.
pub struct Writer {
    archive: Arc<Archive>,
    problems: Problems,
    /// The newest event id in the file as this reader left it, once it has read or written it.
    file_id: Option<i64>,
    /// No event up to this id waits to be stored.
    stored_id: i64,
    is_failing: bool,
    /// `None` just after a failure, which may itself have taken long.
    retry_at: Option<Duration>,
    commit_at: Duration,
    noted_at: Duration,
    prune_at: Duration,
    inspect_at: Duration,
    inspection: Inspection,
}

impl Writer {
    /// Goes on with a file whose newest event had `file_id` when it was opened.
    pub fn new(archive: Arc<Archive>, file_id: i64, problems: Problems) -> Self {
        Self {
            stored_id: archive.journal.notices().base_id(),
            archive,
            problems,
            file_id: (file_id > 0).then_some(file_id),
            is_failing: false,
            retry_at: Some(Duration::ZERO),
            commit_at: Duration::ZERO,
            noted_at: Duration::ZERO,
            prune_at: Duration::ZERO,
            inspect_at: Duration::ZERO,
            inspection: Inspection::default(),
        }
    }

    /// Steps in real time until the archive is closed.
    pub fn run(mut self) {
        loop {
            if self.archive.journal.wait(STEP_EVERY) == Backlog::Events {
                thread::sleep(GATHER_EVENTS);
            }
            if self.step(self.archive.clock.now()).is_break() {
                return;
            }
        }
    }

    /// Does what is due at `now`, and breaks once the archive is closed and nothing more can be done.
    pub fn step(&mut self, now: Moment) -> ControlFlow<()> {
        let archive = self.archive.clone();
        let is_last = archive.condition.lock().is_closed;
        archive.condition.lock().busy_since = Some(now.uptime);
        let is_storing = self.try_to_store(&archive, now, is_last);
        archive.condition.lock().busy_since = None;
        if !is_storing {
            archive.journal.publish(i64::MAX, now.uptime);
        }
        let is_done = || !archive.is_enabled() || archive.journal.backlog() == Backlog::Empty;
        if !is_last || !self.is_failing && !is_done() {
            return ControlFlow::Continue(());
        }
        if self.is_failing {
            warn!("history still cannot be written, so what it has missed is lost");
        }
        archive.store.iter().for_each(|store| store.lock().close());
        ControlFlow::Break(())
    }

    /// Says whether history is being written.
    fn try_to_store(&mut self, archive: &Archive, now: Moment, is_last: bool) -> bool {
        let Some(mut store) = archive.store.as_ref().map(|store| store.lock()) else {
            return false;
        };
        if !archive.is_enabled() {
            store.close();
            self.stop_failing();
            return false;
        }
        if now.uptime < *self.retry_at.get_or_insert(now.uptime + RETRY_EVERY) && !is_last {
            return false;
        }
        let is_urgent = archive.journal.backlog() > Backlog::OneBatch;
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
            self.meet_file(store.history(now.uptime)?, file_id, opening, now)?;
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
        now: Moment,
    ) -> Result<(), HistoryError> {
        let archive = &self.archive;
        let has_all_events = self.file_id.replace(file_id) == Some(file_id);
        let missing_until = (!has_all_events).then_some(self.stored_id);
        archive.journal.meet_file(missing_until);
        archive.condition.lock().damage = None;
        (self.inspection, self.inspect_at, self.prune_at) = Default::default();
        if has_all_events && opening == Opening::Changed {
            // Another program may have erased a tag, which must then leave memory too.
            archive.journal.notices().forget_all();
            for tag in archive.tags.all() {
                if tag.time.is_some()
                    && tag.presence != Presence::Live
                    && !history.knows(&tag.tag)?
                {
                    archive.tags.withdraw(&tag.tag, now);
                }
            }
        }
        Ok(())
    }

    /// Stores a batch, and says whether there was one.
    fn commit(&mut self, history: &mut History, now: Moment) -> Result<bool, HistoryError> {
        self.commit_at = now.uptime + COMMIT_EVERY;
        let id = |record: &Record| match record {
            Record::Notice(notice) => Some(notice.id()),
            Record::Gap(id) | Record::SkippedIds(id) => Some(*id),
            Record::Fix { .. }
            | Record::LeftUnseen(..)
            | Record::Occupants(_)
            | Record::EpisodeBegan(_)
            | Record::EpisodeLapsed(_)
            | Record::Episodes(_)
            | Record::Deliveries(_)
            | Record::FloorsRenamed(_)
            | Record::ClockStep(_) => None,
        };
        self.archive.journal.store_batch(|batch| {
            if batch.is_empty() && !self.is_failing {
                return Ok(false);
            }
            history.append(batch)?;
            let newest_id = batch.iter().filter_map(id).max();
            self.file_id = self.file_id.max(newest_id);
            self.stored_id = self.stored_id.max(newest_id.unwrap_or(0));
            self.archive.journal.publish(self.stored_id, now.uptime);
            Ok(true)
        })
    }

    /// Takes a step of expiry or of the inspection, if one is due.
    fn keep_up(&mut self, history: &mut History, now: Moment) -> Result<(), HistoryError> {
        let stored_bytes = history.used_bytes()?;
        self.archive.condition.lock().stored_bytes = stored_bytes;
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
        Limits::of(&self.archive.deployment.get().site.config.history)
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
        self.archive.condition.lock().clock = is_alarming.then_some((text, now.uptime));
        Ok(())
    }

    /// New records can still be added to such a file.
    fn note_damage(&mut self, error: &HistoryError, now: Moment) {
        (self.prune_at, self.inspect_at) = (now.uptime + PRUNE_EVERY, Duration::MAX);
        let text = format!("{FILE_NAME} is damaged ({error}); {DAMAGE_ADVICE}");
        let condition = &self.archive.condition;
        if condition.lock().damage.is_none() {
            warn!("{text}");
            condition.lock().damage = Some(text);
        }
    }

    /// Whether it was.
    fn stop_failing(&mut self) -> bool {
        if self.is_failing {
            self.problems.set(Part::History, None);
        }
        std::mem::take(&mut self.is_failing)
    }

    fn fail(&mut self, error: &HistoryError) {
        (self.is_failing, self.retry_at) = (true, None);
        if error.is_damage() {
            self.archive.condition.lock().damage = None;
        }
        let advice = match error {
            HistoryError::Newer { .. } | HistoryError::Foreign(_) => "it is left as it is",
            _ if error.is_damage() => DAMAGE_ADVICE,
            _ => {
                "check that its disk has room and can be written, and that no other program writes it"
            }
        };
        let problem = format!("history has stopped ({error}); {advice}. Positioning goes on");
        self.problems.set(Part::History, Some(problem));
    }
}
