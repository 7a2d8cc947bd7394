//! The thread that feeds the pipeline from the open inputs, in real time.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::Pipeline;
use crate::ingest::devices::Instruction;
use crate::ingest::inputs::{Batch, Intake, Line, Post, Posted};
use crate::ingest::time::Clock;
use crate::service::deployment::Deployment;
use crate::service::reader::Reader;

/// Half of the shortest timeout that a site can set.
const REVIEW_EVERY: Duration = Duration::from_millis(250);

/// Owns the open inputs.
pub struct Driver {
    pipeline: Pipeline,
    intake: Intake,
    posted: Posted,
    clock: Clock,
}

impl Driver {
    /// Opens the inputs.
    pub fn open(pipeline: Pipeline, clock: Clock) -> Result<Self> {
        let intake = open_inputs(&pipeline.deployment, clock)?;
        let mut posted = Posted::default();
        posted.rearrange(&pipeline.deployment.layout);
        Ok(Self {
            posted,
            pipeline,
            intake,
            clock,
        })
    }

    /// The other ends of the inputs that are in memory.
    pub fn take_lines(&mut self) -> Vec<Line> {
        self.intake.take_lines()
    }

    /// Runs until the reader is asked to end. A deployment has shown that its decoders can be made,
    /// so a failure is a fault of this program.
    pub fn run(mut self, reader: &Reader) -> Result<()> {
        let mut next_review = Duration::ZERO;
        while !reader.shutdown.is_requested() {
            // First, since a request may have had the site taken up anew for its kind of readings.
            let posts = reader.inbox.take();
            let deployment = reader.deployment.get();
            if !Arc::ptr_eq(&deployment, &self.pipeline.deployment) {
                self = self.deploy(deployment)?;
            }
            for instruction in reader.network.take_instructions() {
                self.intake.instruct(&instruction);
            }
            self.take_posts(posts);
            let (batch, now) = (self.intake.poll(), self.intake.now());
            self.pipeline.take(batch, now);
            if now.uptime >= next_review {
                next_review = now.uptime + REVIEW_EVERY;
                let (mut inputs, troubles) =
                    (self.intake.health(), self.intake.troubles().to_vec());
                inputs.extend(self.posted.health(now));
                let network = self.intake.network();
                self.pipeline
                    .review(inputs, troubles, network.as_ref(), now);
                reader.network.show(network);
                reader.reception.show_nearby(self.intake.nearby());
            }
        }
        self.finish_posts(reader);
        Ok(())
    }

    /// Senders have been told that these were accepted.
    fn finish_posts(&mut self, reader: &Reader) {
        self.take_posts(reader.inbox.close());
        let now = self.clock.now();
        let batch = Batch {
            heard: self.posted.finish(now),
            ..Batch::default()
        };
        self.pipeline.take(batch, now);
    }

    fn take_posts(&mut self, posts: Vec<Post>) {
        let (now, mut batch) = (self.clock.now(), Batch::default());
        for post in posts {
            batch.heard.extend(self.posted.take(post, now));
        }
        batch.heard.extend(self.posted.tick(now));
        self.pipeline.take(batch, now);
    }

    /// Keeps whatever the change leaves valid: open ports, and the decoders' memory.
    fn deploy(mut self, new: Arc<Deployment>) -> Result<Self> {
        let old = &self.pipeline.deployment;
        if (old.inputs.iter().map(|it| &it.source)).ne(new.inputs.iter().map(|it| &it.source)) {
            // The old ports must be closed before the same ones can be opened.
            drop(self.intake);
            self.intake = open_inputs(&new, self.clock)?;
        } else if old.inputs != new.inputs || old.setup() != new.setup() {
            self.intake.restart_decoding(&new.inputs, &new.setup())?;
        }
        self.intake.instruct(&keep(&new));
        (self.intake).set_silence_limit(new.site.config.presence.stale_after());
        self.posted.rearrange(&new.layout);
        self.pipeline.deploy(new, self.clock.now());
        Ok(self)
    }
}

fn open_inputs(deployment: &Deployment, clock: Clock) -> Result<Intake> {
    let silence_limit = deployment.site.config.presence.stale_after();
    let (inputs, setup) = (&deployment.inputs, deployment.setup());
    let mut intake = Intake::open(inputs, &setup, clock, silence_limit)?;
    intake.instruct(&keep(deployment));
    Ok(intake)
}

/// While the register cannot be read, boards are left as they are.
fn keep(deployment: &Deployment) -> Instruction {
    Instruction::Keep(deployment.register.clone().unwrap_or_default())
}
