//! The dialogue of a survey in the terminal.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{Receiver, TryRecvError, sync_channel};
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use plils_engine::{Bounds, FloorName, Layout, Point, Tag};
use plils_site::Site;
use plils_site::survey::{Entry, Selection};
use plils_site::wording::quoted_list;

use super::instruction::{HELP, Instruction};
use super::source::Source;
use crate::commands::{progress, train};
use crate::ingest::time::Utc;
use crate::workflows::survey::{Guidance, Surveyor, Task, find_floor, find_room, usual_samples};

/// A typed position means a recorded one that is this near.
const SAME_PLACE_M: f64 = 0.05;

pub struct Session {
    pub site: Site,
    pub layout: Layout,
    /// Where the person is.
    pub floor: FloorName,
    pub spacing_m: Option<f64>,
    pub surveyor: Surveyor,
    pub source: Source,
    pub tag: Tag,
    /// For each recording, if the user has said.
    pub samples: Option<usize>,
    pub z_m: Option<f64>,
}

impl Session {
    /// A person gets another try after a mistake. A script stops there.
    pub fn run(mut self) -> Result<()> {
        let (sender, typed) = sync_channel(0);
        thread::spawn(move || {
            io::stdin()
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        eprintln!(
            "Surveying with tag {} into {}\n{HELP}",
            self.tag,
            self.surveyor.store.path().display()
        );
        train::warn_of_displacements(&self.surveyor.store, &self.layout);
        loop {
            let here = self.prompt();
            let outcome = match typed
                .recv()
                .map_or(Ok(Instruction::Quit), |line| line.parse())
            {
                Ok(Instruction::Quit) => break,
                Ok(instruction) => self.carry_out(instruction, &here, &typed),
                Err(error) => Err(error),
            };
            self.surveyor.cancel();
            match outcome {
                Err(error) if io::stdin().is_terminal() => eprintln!("error: {error:#}"),
                outcome => outcome?,
            }
        }
        eprintln!();
        let (path, entries) = (
            self.surveyor.store.path().display(),
            self.surveyor.store.entries().len(),
        );
        Ok(writeln!(io::stdout(), "{path} has {entries} recording(s)")?)
    }

    /// Says how this floor stands and what to do, and gives what it proposes.
    fn prompt(&self) -> Guidance {
        let kind = self.source.device.kind();
        let mut floors =
            (self.surveyor).guidance((&self.site, &self.layout), None, kind, self.spacing_m);
        let (_, here) = floors.remove(self.layout.floor_index(self.floor).unwrap_or_default());
        floors.retain(|(_, it)| it.has_next() || it.stops + it.recordings == 0);
        let advice = match (&here.next_room, here.next) {
            (Some(room), Some(next)) if here.is_by_room => {
                format!("Go into `{room}` and type `room`, or go to {next} and press Enter")
            }
            (Some(room), None) if here.is_by_room => format!("Go into `{room}` and type `room`"),
            (_, Some(next)) if !here.is_by_room => format!("Go to {next} and press Enter"),
            (_, Some(next)) if floors.is_empty() => {
                format!("Type `train`, or for more accuracy go to {next} and press Enter")
            }
            _ if here.stops == 0 && !here.is_by_room => {
                "No outline says where to go. Type the `X Y` where you are, `train` or `quit`"
                    .into()
            }
            _ if floors.is_empty() => "Type `train`, more points, or `quit`".into(),
            _ => {
                let open = quoted_list(floors.iter().map(|(floor, _)| floor));
                format!("Type `floor NAME` to go on with {open}, or more points")
            }
        };
        let floor = self.floor.given().map(|floor| format!("Floor {floor}: "));
        eprint!(
            "\n{}{}. {advice}: ",
            floor.unwrap_or_default(),
            here.summary()
        );
        here
    }

    fn carry_out(
        &mut self,
        instruction: Instruction,
        here: &Guidance,
        typed: &Receiver<String>,
    ) -> Result<()> {
        let next = here.next.context("no point is left to propose");
        let last = self
            .surveyor
            .store
            .entries_on(&self.layout, self.floor)
            .last();
        let last = last.cloned().context(match self.layout.has_floors() {
            true => "nothing has been recorded on this floor",
            false => "nothing has been recorded",
        });
        match instruction {
            Instruction::Next => self.record(self.task(next?), typed),
            Instruction::Record(at) => self.record(self.task(at), typed),
            Instruction::Line(from, to) => self.record(
                Task {
                    to: Some(to),
                    ..self.task(from)
                },
                typed,
            ),
            Instruction::Room(name) => {
                let name = name.as_deref().or(here.next_room.as_deref());
                self.walk_room(
                    name.context("no room is left to propose; type `room NAME`")?,
                    here,
                    typed,
                )
            }
            Instruction::Skip => self.surveyor.skip(next?, self.floor),
            Instruction::Unskip => self.surveyor.unskip(&self.layout, self.floor),
            Instruction::Floor(name) => find_floor(&self.layout, name).map(|it| self.floor = it),
            Instruction::Redo => match last? {
                Entry {
                    zone: Some(name), ..
                } => self.walk_room(&name, here, typed),
                Entry {
                    ends: None, places, ..
                } => self.record(self.task(places[0]), typed),
                _ => bail!("the last recording is a line; `delete` it, and walk it again"),
            },
            Instruction::Delete(None) => self.remove(&Selection::Entries([last?.id].into())),
            Instruction::Delete(Some(at)) => {
                let is_there = |entry: &&Entry| {
                    entry.zone.is_none()
                        && (entry.places.iter()).all(|place| place.distance_m(at) <= SAME_PLACE_M)
                };
                let there = self
                    .surveyor
                    .store
                    .entries_on(&self.layout, self.floor)
                    .filter(is_there);
                self.remove(&Selection::Entries(there.map(|it| it.id.clone()).collect()))
            }
            Instruction::Clear(a, b) => {
                let area = Bounds::around([a, b]).context("there is no such area")?;
                self.remove(&self.surveyor.store.area(area, &self.layout, self.floor))
            }
            Instruction::Undo => {
                let store = &mut self.surveyor.store;
                let newest = store
                    .removals()
                    .last()
                    .context("nothing has been deleted")?;
                let (number, samples) = (newest.number, newest.samples);
                store.put_back(number, &self.layout)?;
                Ok(writeln!(io::stdout(), "Put back {samples} samples")?)
            }
            Instruction::Train => {
                let own = self.site.path(Site::SURVEY);
                ensure!(
                    self.surveyor.store.path() == own,
                    "only {} is trained on",
                    own.display()
                );
                train::with_defaults(&self.site.folder)
            }
            Instruction::Help | Instruction::Quit => Ok(writeln!(io::stderr(), "{HELP}")?),
        }
    }

    fn remove(&mut self, selection: &Selection) -> Result<()> {
        let removal = self.surveyor.store.remove(selection)?;
        let removal = removal.context("nothing was recorded there")?;
        Ok(writeln!(
            io::stdout(),
            "Deleted {} recording(s), with {} samples; `undo` puts them back",
            removal.recordings,
            removal.samples
        )?)
    }

    /// That of a point.
    fn task(&self, at: Point) -> Task {
        Task {
            tag: self.tag.clone(),
            zone: None,
            at,
            to: None,
            floor: self.floor,
            z_m: self.z_m,
            samples: self
                .samples
                .unwrap_or(usual_samples(self.source.device.kind())),
            replaces: None,
        }
    }

    fn walk_room(&mut self, name: &str, here: &Guidance, typed: &Receiver<String>) -> Result<()> {
        let room = find_room(&self.site, name, self.floor)?;
        let usual = here
            .rooms
            .iter()
            .find(|it| it.name == room.name)
            .map(|it| it.samples);
        let mut task = self.task(room.middle());
        (task.samples, task.zone) = (
            self.samples.or(usual).unwrap_or(task.samples),
            Some(room.name),
        );
        self.record(task, typed)
    }

    fn record(&mut self, task: Task, typed: &Receiver<String>) -> Result<()> {
        let Task {
            ref zone,
            at,
            to,
            samples,
            ..
        } = task.clone();
        self.source.skip_to_now();
        self.surveyor.start(
            task,
            (&self.site, &self.layout),
            self.source.device.kind(),
            0.0,
        )?;
        if let Some(to) = to {
            eprintln!("Walk steadily to {to}, and press Enter as you arrive");
        }
        if let Some(zone) = zone {
            eprintln!("Wander slowly all over `{zone}`, along its walls too");
        }
        let bar = progress::bar("waiting for the tag", samples);
        let (started, mut anchors) = (Instant::now(), BTreeSet::new());
        while let Some(progress) = self.surveyor.progress() {
            bar.set_position(progress.taken as u64);
            bar.set_message(format!(
                "{} samples, {} anchors heard",
                progress.taken,
                progress.heard.len()
            ));
            if let Some(observed) = self
                .source
                .next()?
                .filter(|it| it.observation.tag == self.tag)
            {
                anchors.extend(observed.observation.readings.anchors_heard());
                self.surveyor.hear(
                    &observed.layout,
                    &observed.observation,
                    started.elapsed().as_secs_f64(),
                    Utc::now(),
                )?;
            }
            self.surveyor.wait(started.elapsed().as_secs_f64())?;
            match to.map(|_| typed.try_recv()) {
                Some(Ok(_)) => self.surveyor.finish(started.elapsed().as_secs_f64())?,
                Some(Err(TryRecvError::Disconnected)) => bail!("the input ended during a walk"),
                // A second tap on Enter must not record the next point where this one is.
                None if io::stdin().is_terminal() => typed.try_iter().for_each(drop),
                Some(Err(TryRecvError::Empty)) | None => {}
            }
        }
        drop(bar);
        let samples = self
            .surveyor
            .store
            .entries()
            .last()
            .map_or(0, |entry| entry.samples);
        let at = zone
            .as_ref()
            .map_or_else(|| at.to_string(), |it| format!("`{it}`"));
        let end = to.map(|to| format!(" to {to}")).unwrap_or_default();
        let on = self
            .floor
            .given()
            .map(|it| format!(" on floor {it}"))
            .unwrap_or_default();
        Ok(writeln!(
            io::stdout(),
            "Saved {at}{end}{on}: {samples} samples, {} anchors heard",
            anchors.len()
        )?)
    }
}
