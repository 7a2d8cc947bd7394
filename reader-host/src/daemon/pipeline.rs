//! From observations to fixes and crossings: the one thread that must never wait.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use plils_engine::{Filtering, Locator, Tag};
use tokio::sync::watch;
use tracing::warn;

use super::anchor_log::Findings;
use super::recorder::Recorder;
use super::{Deployment, FixReport, Part, Reader, Update};
use crate::history::Record;
use crate::inputs::{Heard, InputHealth, Intake, Line};
use crate::time::{ClockStep, Moment};
use crate::tracking::{Changes, Direction, Located, Report, Working};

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
            let (batch, now) = (intake.poll(), intake.now());
            if let Some(step) = batch.clock_step {
                self.follow_clock(step);
            }
            for name in batch.unknown_anchors {
                self.reader.live.lock().anchors.hear_unknown(name, now.utc);
            }
            for heard in batch.heard {
                self.locate(heard, now);
            }
            if now.uptime >= self.next_review {
                self.next_review = now.uptime + REVIEW_EVERY;
                self.review(now);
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
        if let Some(locator) = &mut self.locator {
            locator.set_outline(new.layout.outline.clone());
        }
        let now = self.reader.clock.now();
        self.reader.live.lock().anchors.rearrange(&new.layout);
        self.reader.change_tags(|tags, changes| {
            let named = config.tags.iter().map(|tag| tag.id.clone()).collect();
            tags.configure(&config.zones, timeouts, named, now, changes);
        });
        self.reader.tend_journal();
        self.reader.publish(Update::Site);
        self.deployment = new;
        Ok(())
    }

    fn follow_clock(&self, step: ClockStep) {
        warn!("the system clock stepped from {} to {}", step.from, step.to);
        if let Some(by_ms) = step.correction_ms() {
            let mut live = self.reader.live.lock();
            live.tags.redate(by_ms);
            self.reader.journal.add(Record::ClockStep(step));
        }
    }

    fn locate(&mut self, heard: Heard, now: Moment) {
        let Heard {
            mut observation,
            measured,
            sent,
            input,
            input_worked_since,
            battery_v,
            missed,
            period,
        } = heard;
        let (reader, deployment) = (&self.reader, &self.deployment);
        {
            let mut live = reader.live.lock();
            if live.erased.get(&*observation.tag) > Some(&sent.uptime) {
                return;
            }
            live.observations += 1;
            live.anchors.hear(&observation.readings, sent);
        }
        reader.publish_observation(&deployment.layout, &observation, measured.utc);
        if let Some(recorder) = &mut self.recorder {
            recorder.add(&deployment.layout, &observation);
        }
        let Some(locator) = &mut self.locator else {
            return;
        };
        deployment.translate(&mut observation);
        let outcome = locator.locate(&observation);
        let report = Report {
            input,
            outcome,
            measured,
            sent,
            period,
            battery_v,
            missed,
        };
        let working = Working {
            until: sent.uptime,
            since: input_worked_since,
        };
        self.track(observation.tag, report, working, now);
    }

    /// Takes a report into the table of tags, history and the streams.
    fn track(&self, tag: Tag, report: Report, working: Working, now: Moment) {
        let (reader, time, outcome) = (&self.reader, report.measured.utc, report.outcome);
        let mut live = reader.live.lock();
        // History ends a visit at the last fix that it has, so these exits go before this fix.
        let mut timeouts = Changes::default();
        (live.tags).catch_up(&tag, &report.input, working, now, &mut timeouts);
        reader.announce(&live.tags, timeouts);

        let is_resumed = live.tags.get(&tag).is_some_and(|(_, it)| it.is_resumed());
        let mut changes = Changes::default();
        live.tags.hear(&tag, &report, now, &mut changes);
        for crossing in &changes.crossings {
            if is_resumed && crossing.direction == Direction::Exit {
                let left = Record::LeftUnseen(crossing.tag.clone(), crossing.zone.clone());
                reader.journal.add(left);
            }
        }
        if let Ok(fix) = outcome {
            live.fixes += 1;
            reader.journal.add(Record::Fix {
                tag: tag.clone(),
                input: report.input,
                period: report.period,
                located: Located { time, fix },
            });
        }
        let truth = live.truths.get(&tag);
        let fix = FixReport::new(time, tag, outcome, truth);
        reader.publish(Update::Fix(Arc::new(fix)));
        reader.announce(&live.tags, changes);
    }

    fn review(&mut self, now: Moment) {
        let Some(intake) = &self.intake else {
            return;
        };
        let inputs = intake.health();
        let sign = |input: &InputHealth| {
            let Range { start, end } = input.worked.clone()?;
            Some(Working {
                until: end,
                since: start,
            })
        };
        let by_name: HashMap<_, _> = inputs.iter().map(|it| (&*it.name, sign(it))).collect();
        // For a tag that none of the present inputs has heard.
        let by_any = by_name.values().copied().max().flatten();
        let working =
            |input: Option<&str>| *input.and_then(|name| by_name.get(name)).unwrap_or(&by_any);
        self.reader
            .change_tags(|tags, changes| tags.tick(now, working, changes));
        self.reader.tend_journal();

        let findings = match (&mut self.locator, &self.deployment.model) {
            (Some(locator), Some(model)) => Findings::of(locator, model.layout()),
            _ => Findings::default(),
        };
        let mut live = self.reader.live.lock();
        live.anchors.review(now.uptime, findings);
        live.inputs = inputs;
        live.network_troubles = intake.troubles().to_vec();
    }
}
