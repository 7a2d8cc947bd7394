//! From observations to fixes and crossings: the one thread that must never wait.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use plils_engine::{Filtering, Locator};
use tokio::sync::watch;

use super::recorder::Recorder;
use super::{Deployment, FixReport, Part, Reader, Update};
use crate::history::Record;
use crate::inputs::{Heard, Intake, Line};
use crate::time::Moment;
use crate::tracking::{Changes, Located, Presence};

const REVIEW_EVERY: Duration = Duration::from_millis(250);

pub(super) struct Pipeline {
    reader: Arc<Reader>,
    deployments: watch::Receiver<Arc<Deployment>>,
    deployment: Arc<Deployment>,
    /// Empty only while one set of inputs gives way to another.
    intake: Option<Intake>,
    locator: Option<Locator>,
    recorder: Option<Recorder>,
    next_review: Duration,
}

impl Pipeline {
    /// Opens the inputs.
    pub fn new(reader: Arc<Reader>, recorder: Option<Recorder>) -> Result<Self> {
        let mut deployments = reader.deployments();
        let deployment = deployments.borrow_and_update().clone();
        let mut pipeline = Self {
            reader,
            deployments,
            deployment: deployment.clone(),
            intake: None,
            locator: None,
            recorder,
            next_review: Duration::ZERO,
        };
        pipeline.deploy(deployment)?;
        Ok(pipeline)
    }

    pub fn take_lines(&mut self) -> Vec<Line> {
        self.intake
            .as_mut()
            .map(Intake::take_lines)
            .unwrap_or_default()
    }

    pub fn run(mut self) {
        while !self.reader.is_stopping() {
            if self.deployments.has_changed().unwrap_or(false) {
                let deployment = self.deployments.borrow_and_update().clone();
                if let Err(error) = self.deploy(deployment) {
                    self.reader
                        .set_problem(Part::Site, Some(format!("{error:#}")));
                }
            }
            let Some(intake) = &mut self.intake else {
                return;
            };
            let (batch, uptime) = (intake.poll(), intake.uptime());
            for name in batch.unknown_anchors {
                let now = self.reader.clock.now();
                self.reader.live.lock().anchors.hear_unknown(name, now.utc);
            }
            for heard in batch.heard {
                self.locate(heard);
            }
            if uptime >= self.next_review {
                self.next_review = uptime + REVIEW_EVERY;
                self.review(Moment {
                    uptime,
                    ..self.reader.clock.now()
                });
            }
        }
    }

    /// Keeps whatever the change leaves valid: open ports, the decoder's memory, the tracks.
    fn deploy(&mut self, new: Arc<Deployment>) -> Result<()> {
        let (old, config) = (&self.deployment, &new.site.config);
        let timeouts = config.presence.timeouts();
        let decoder = new.decoder()?;
        match &mut self.intake {
            Some(intake) if old.sources == new.sources => {
                intake.set_patience(timeouts.stale);
                if (old.device, old.setup()) != (new.device, new.setup()) {
                    intake.replace_decoder(decoder);
                }
            }
            intake => {
                // The old ports must be closed before the same ones can be opened.
                *intake = None;
                *intake = Some(Intake::open(
                    &new.sources,
                    decoder,
                    self.reader.clock,
                    timeouts.stale,
                ));
            }
        }
        if self.locator.is_none() || !old.has_model_of(&new) {
            self.locator = new.model.as_ref().map(|model| model.locator(Filtering::On));
        }
        let now = self.reader.clock.now();
        self.reader.live.lock().anchors.rearrange(&new.layout);
        self.reader.change_tags(|tags, changes| {
            let named = config.tags.iter().map(|tag| tag.id.clone()).collect();
            tags.configure(&config.zones, timeouts, named, now, changes);
        });
        self.reader.publish(Update::Site);
        self.deployment = new;
        Ok(())
    }

    fn locate(&mut self, heard: Heard) {
        let Heard {
            mut observation,
            arrived,
            input,
            battery_v,
            missed,
            period,
        } = heard;
        let (reader, deployment) = (&self.reader, &self.deployment);
        reader.publish_observation(&deployment.layout, &observation);
        {
            let mut live = reader.live.lock();
            live.observations += 1;
            live.anchors.hear(&observation.readings, arrived);
        }
        let mut layout = &*deployment.layout;
        if let Some(model) = &deployment.model {
            deployment.translate(&mut observation);
            layout = model.layout();
        }
        if let Some(Err(error)) = self
            .recorder
            .as_mut()
            .map(|file| file.add(layout, &observation))
        {
            reader.set_problem(
                Part::Recording,
                Some(format!("{error:#}; recording has stopped")),
            );
            self.recorder = None;
        }
        let Some(outcome) = self
            .locator
            .as_mut()
            .map(|locator| locator.locate(&observation))
        else {
            return;
        };

        let (tag, mut changes, mut live) =
            (observation.tag, Changes::default(), reader.live.lock());
        let returning = live
            .tags
            .get(&tag)
            .is_none_or(|(_, state)| state.presence == Presence::Away);
        let state = live.tags.hear(&tag, &input, outcome, arrived, &mut changes);
        state.period = period;
        state.battery_v = battery_v.or(state.battery_v);
        // What a tag sent while it was out of the building was not lost.
        state.lost += if returning { 0 } else { missed.into() };
        if let Ok(fix) = outcome {
            live.fixes += 1;
            let located = Located {
                time: arrived.utc,
                fix,
            };
            reader.journal.add_fix(Record::Fix {
                tag: tag.clone(),
                input,
                period,
                located,
            });
        }
        let truth = live.truths.get(&tag);
        reader.publish(Update::Fix(Arc::new(FixReport::new(
            arrived.utc,
            tag,
            outcome,
            truth,
        ))));
        reader.announce(&live.tags, changes);
    }

    fn review(&mut self, now: Moment) {
        let inputs = self.intake.as_ref().map(Intake::health).unwrap_or_default();
        let by_name: HashMap<_, _> = inputs
            .iter()
            .map(|input| (&*input.name, input.worked_until))
            .collect();
        // For a tag that none of the present inputs has heard.
        let by_any = by_name.values().copied().max().flatten();
        let worked_until =
            |input: Option<&str>| *input.and_then(|name| by_name.get(name)).unwrap_or(&by_any);
        self.reader
            .change_tags(|tags, changes| tags.tick(now, worked_until, changes));

        let silent = self
            .locator
            .as_ref()
            .map(Locator::silent_anchors)
            .unwrap_or_default();
        let is_silent = |anchor| {
            self.deployment
                .model_id(anchor)
                .is_some_and(|id| silent.contains(&id))
        };
        let mut live = self.reader.live.lock();
        live.anchors.review(now.uptime, is_silent);
        live.inputs = inputs;
    }
}
