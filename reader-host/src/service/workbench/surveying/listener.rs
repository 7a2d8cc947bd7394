//! Recording from the reader's own observations.
//!
//! A request may come late or twice. So it names the recording that it means, and says when its
//! button was pressed, by the reader's uptime.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::TryRecvError;

use super::status::{Ending, Outcome};
use super::{Session, Surveying, check_settled};
use crate::ingest::time::Utc;
use crate::service::feed::Observed;
use crate::workflows::survey::{Surveyor, Task};

const POLL: Duration = Duration::from_millis(20);
/// A page has given up on a request that is older than this, and its user may have walked off.
const LATEST_START_S: f64 = 3.0;

impl Surveying {
    /// Starts the recording that was asked for at `pressed_s`, and gives its number. It blocks.
    pub fn start(self: &Arc<Self>, task: Task, pressed_s: Option<f64>) -> Result<u64> {
        let observations = self.reader.feed.observations();
        let number = self.in_session(|session, deployment| {
            let layout = &deployment.layout;
            ensure!(!layout.anchors.is_empty(), "the site has no anchors yet");
            let surveyor = session.surveyor(deployment)?;
            check_settled(surveyor, deployment)?;
            let now_s = self.now_s();
            let pressed_s = pressed_s.unwrap_or(now_s);
            ensure!(
                (now_s - pressed_s).abs() <= LATEST_START_S,
                "the request reached the reader late; try again"
            );
            let kind = deployment.device.kind();
            let site = (&deployment.site, &self.layout(deployment));
            surveyor.start(task, site, kind, pressed_s.min(now_s))?;
            session.recording += 1;
            Ok(session.recording)
        })?;
        let surveying = self.clone();
        thread::spawn(move || surveying.listen(number, observations));
        Ok(number)
    }

    /// Saves the recording with this number as it was at `pressed_s`, unless it has ended. It blocks.
    pub fn finish(&self, number: u64, pressed_s: Option<f64>) {
        let end_s = pressed_s.unwrap_or(f64::INFINITY).min(self.now_s());
        self.step(number, |surveyor| surveyor.finish(end_s).map(|()| true));
    }

    /// Drops the recording with this number, unless it has ended. It blocks.
    pub fn cancel(&self, number: u64) {
        self.step(number, |surveyor| {
            surveyor.cancel();
            Ok(false)
        });
    }

    fn now_s(&self) -> f64 {
        self.reader.clock.now().uptime.as_secs_f64()
    }

    fn listen(&self, number: u64, mut observations: Receiver<Observed>) {
        let mut hear_all = |surveyor: &mut Surveyor| loop {
            match observations.try_recv() {
                Ok(it)
                    if surveyor.hear(&it.layout, &it.observation, self.now_s(), Utc::now())? =>
                {
                    return Ok(true);
                }
                Ok(_) | Err(TryRecvError::Lagged(_)) => {}
                Err(TryRecvError::Empty | TryRecvError::Closed) => {
                    return surveyor.wait(self.now_s()).map(|()| false);
                }
            }
        };
        while self.step(number, &mut hear_all) {
            thread::sleep(POLL);
        }
    }

    /// Lets `work` carry a recording on and say whether it saved it. Tells whether it still goes on.
    fn step(&self, number: u64, work: impl FnOnce(&mut Surveyor) -> Result<bool>) -> bool {
        let session: &mut Session = &mut self.session.lock();
        let underway = session.underway().filter(|it| it.number == number);
        let (Some(underway), Some(surveyor)) = (underway, &mut session.surveyor) else {
            return false;
        };
        let newest_removal = |it: &Surveyor| it.store.removals().last().map(|it| it.number);
        let before = newest_removal(surveyor);
        let ending = match work(surveyor) {
            Ok(false) if surveyor.progress().is_some() => {
                self.shown.lock().status.recording = session.underway();
                return true;
            }
            Ok(false) => Ending::Cancelled,
            Ok(true) => Ending::Saved {
                samples: surveyor.store.entries().last().map_or(0, |it| it.samples),
                replaced: newest_removal(surveyor).filter(|&it| Some(it) != before),
            },
            Err(error) => error.into(),
        };
        let task = underway.progress.task;
        session.outcome = Some(Outcome {
            number,
            task,
            ending,
        });
        self.publish(session);
        false
    }
}
