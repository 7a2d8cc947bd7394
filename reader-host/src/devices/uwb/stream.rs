//! From one port's bytes to rounds. Whatever is not a round is counted and skipped.

use super::arduino::Gatherer;
use super::lines::{Lines, TooLong};
use super::{Kit, Line, Round, dwm1001};
use crate::devices::Counters;

/// What a stream has found.
pub(super) enum Event {
    /// A round, with the time of its last line if that has one.
    Round(Round, Option<f64>),
    /// Something that the user should know. It is not repeated until the port has worked again.
    Notice(String),
    /// A board's lines of ranges, whole or not, or another device's data.
    Traffic,
    /// A DWM1001's shell has just opened.
    Banner,
}

pub(super) struct Stream {
    kit: Kit,
    pub counters: Counters,
    lines: Lines,
    gatherer: Gatherer,
    /// The last DWM1001 round and whether `lec` printed it, since `les` may be printing it too.
    last_printed: Option<(Round, bool)>,
    last_notice: Option<String>,
}

impl Stream {
    pub fn new(kit: Kit, site_anchors: usize) -> Self {
        Self {
            kit,
            counters: Counters::default(),
            lines: Lines::default(),
            gatherer: Gatherer::new(site_anchors),
            last_printed: None,
            last_notice: None,
        }
    }

    /// Forgets the line so far, whose end will never come.
    pub fn interrupt(&mut self) {
        self.lines = Lines::default();
    }

    /// Takes the next bytes. `time_of` tells the time of a line.
    pub fn receive(
        &mut self,
        bytes: &[u8],
        mut time_of: impl FnMut(&str) -> Option<f64>,
        events: &mut Vec<Event>,
    ) {
        for line in self.lines.split(bytes) {
            match line {
                Ok(text) => self.take_line(&text, time_of(&text), events),
                Err(TooLong) => self.counters.damaged += 1,
            }
        }
    }

    /// Gives up waiting for the rest of a round, if it is late at `now_s` or the input has ended.
    pub fn flush(&mut self, now_s: Option<f64>, events: &mut Vec<Event>) {
        let round = match now_s {
            Some(now_s) => self.gatherer.expire(now_s),
            None => self.gatherer.finish(),
        };
        events.extend(round.map(|(round, time_s)| Event::Round(round, time_s)));
    }

    fn take_line(&mut self, text: &str, time_s: Option<f64>, events: &mut Vec<Event>) {
        let line = self.kit.parse(text);
        if matches!(line, Line::Round(_) | Line::Single(_) | Line::Idle) {
            self.last_notice = None;
        }
        if !matches!(line, Line::Other | Line::OwnPosition) {
            events.push(Event::Traffic);
        }
        match line {
            Line::Round(round) if self.is_second_print(&round, text) => self.counters.repeated += 1,
            Line::Round(round) => {
                self.counters.accepted += 1;
                events.push(Event::Round(round, time_s));
            }
            Line::Single(reading) => {
                self.counters.accepted += 1;
                let rounds = self.gatherer.push(reading, time_s);
                events.extend(rounds.map(|(round, time_s)| Event::Round(round, time_s)));
            }
            Line::Idle => self.counters.accepted += 1,
            Line::Copy => self.counters.repeated += 1,
            Line::Broken => self.counters.damaged += 1,
            Line::OwnPosition => {
                self.counters.ignored += 1;
                if self.counters.accepted == 0 {
                    self.notify(dwm1001::ONLY_POSITIONS.to_owned(), events);
                }
            }
            Line::WrongBoard(advice) => {
                self.counters.ignored += 1;
                self.notify(advice.to_owned(), events);
            }
            Line::Other => {
                self.counters.ignored += 1;
                if let Some(other) = Kit::printing(text) {
                    events.push(Event::Traffic);
                    self.notify(other.advice(text), events);
                } else if dwm1001::is_banner(text) {
                    events.push(Event::Banner);
                }
            }
        }
    }

    fn is_second_print(&mut self, round: &Round, text: &str) -> bool {
        if self.kit != Kit::Dwm1001 {
            return false;
        }
        let is_lec = text.contains("DIST,");
        let is_second = (self.last_printed.take())
            .is_some_and(|(last, was_lec)| was_lec != is_lec && last == *round);
        self.last_printed = (!is_second).then(|| (round.clone(), is_lec));
        is_second
    }

    fn notify(&mut self, notice: String, events: &mut Vec<Event>) {
        if self.last_notice.as_ref() != Some(&notice) {
            events.push(Event::Notice(self.last_notice.insert(notice).clone()));
        }
    }
}

impl Kit {
    /// What to tell a user who gets `text`, a line of this kit, while expecting another device.
    pub(super) fn advice(self, text: &str) -> String {
        let device = self.device();
        match self.parse(text) {
            Line::WrongBoard(advice) => format!("{advice}, and `--device {device}`"),
            _ => format!("these lines look like another device's; use `--device {device}`"),
        }
    }
}
