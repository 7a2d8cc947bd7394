//! The walk from which the page finds a floor's UWB anchors. It is held in memory alone.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use plils_engine::{Kind, Layout, Tag};
use serde::Serialize;
use tokio::sync::broadcast::Receiver;

use crate::service::feed::Observed;
use crate::service::reader::Reader;
use crate::workflows::placing::{self, Choices, Outcome};

const POLL: Duration = Duration::from_millis(50);
/// A walk that nobody ends takes no more after this long, or beyond this many observations.
const LONGEST: Duration = Duration::from_secs(1800);
const MOST_OBSERVATIONS: usize = 100_000;

/// How far a walk has come.
#[derive(Clone, Debug, Serialize)]
pub struct WalkStatus {
    tag: Tag,
    /// Whether it still takes ranges.
    is_open: bool,
    elapsed_s: u64,
    rounds: usize,
    /// The anchors that have answered.
    anchors: BTreeSet<String>,
}

struct Walk {
    status: WalkStatus,
    observed: Vec<Observed>,
}

impl Walk {
    fn hear(&mut self, observed: Observed) {
        let Observed {
            layout,
            observation,
        } = &observed;
        if observation.tag == self.status.tag {
            self.status.rounds += 1;
            (self.status.anchors).extend(
                observation
                    .readings
                    .anchors_heard()
                    .map(|it| layout.name(it).to_string()),
            );
        } else if !observation.is_of_links() {
            return;
        }
        self.observed.push(observed);
    }
}

/// Holds one walk at a time.
pub struct Walker {
    reader: Arc<Reader>,
    walk: Mutex<Option<Arc<Mutex<Walk>>>>,
    /// Held while anchors are sought, which takes every core.
    placing: Mutex<()>,
}

impl Walker {
    /// Starts nothing.
    pub fn new(reader: Arc<Reader>) -> Self {
        Self {
            reader,
            walk: Mutex::default(),
            placing: Mutex::default(),
        }
    }

    /// The walk, if there is one.
    pub fn status(&self) -> Option<WalkStatus> {
        Some(self.walk.lock().as_ref()?.lock().status.clone())
    }

    /// Starts to gather the ranges of `tag`. A request that comes twice changes nothing.
    pub fn start(&self, tag: Tag) -> Result<()> {
        ensure!(
            self.reader.deployment.get().device.kind() == Kind::Ranges,
            "only UWB anchors can be found by a walk"
        );
        let mut present = self.walk.lock();
        if let Some(walk) = &*present {
            ensure!(
                walk.lock().status.tag == tag,
                "a walk with another tag is under way"
            );
            return Ok(());
        }
        let status = WalkStatus {
            tag,
            is_open: true,
            elapsed_s: 0,
            rounds: 0,
            anchors: BTreeSet::new(),
        };
        let walk = Arc::downgrade(present.insert(Arc::new(Mutex::new(Walk {
            status,
            observed: Vec::new(),
        }))));
        let (reader, observations) = (self.reader.clone(), self.reader.feed.observations());
        thread::spawn(move || listen(&walk, observations, &reader));
        Ok(())
    }

    /// Drops the walk.
    pub fn discard(&self) {
        *self.walk.lock() = None;
    }

    /// Finds the anchors of `floor` from the walk so far, which goes on. It blocks.
    pub fn place(&self, floor: &Layout, choices: &Choices) -> Result<Outcome> {
        let _one_at_a_time = self
            .placing
            .try_lock()
            .context("the anchors are being sought already")?;
        let walk = self.walk.lock().clone().context("no walk is under way")?;
        let observed = walk.lock().observed.clone();
        placing::place(
            floor,
            observed.iter().map(|it| (&*it.layout, &it.observation)),
            choices,
        )
    }
}

fn listen(walk: &Weak<Mutex<Walk>>, mut observations: Receiver<Observed>, reader: &Reader) {
    let began = reader.clock.now().uptime;
    while let Some(walk) = walk.upgrade() {
        let (mut walk, elapsed) = (walk.lock(), reader.clock.now().uptime - began);
        for _ in 0..observations.len() {
            if let Ok(observed) = observations.try_recv() {
                walk.hear(observed);
            }
        }
        walk.status.elapsed_s = elapsed.as_secs();
        walk.status.is_open = elapsed < LONGEST && walk.observed.len() < MOST_OBSERVATIONS;
        if !walk.status.is_open {
            return;
        }
        drop(walk);
        thread::sleep(POLL);
    }
}
