//! From one port's bytes to rounds. Whatever is not a round is counted and skipped.

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::formats::unescape;
use super::gatherer::Gatherer;
use super::lines::{Lines, MAX_LINE_BYTES, TooLong};
use super::stamps::MESSAGE;
use super::{Kit, Line, Round, Span, dwm1001};
use crate::ingest::devices::Counters;

/// How many of a tag's rounds are known again. It is well short of the 256 after which their
/// numbers come round, when a resting tag may have the same ranges too.
const ROUNDS_REMEMBERED: usize = 32;
/// How much of a line a message shows.
const LETTERS_SHOWN: usize = 160;

/// A line to show to the user.
#[derive(Clone, Debug)]
pub struct Example {
    number: u64,
    /// `None` if it was too long to keep.
    text: Option<String>,
}

impl Example {
    fn digits(&self) -> usize {
        let bytes = self.text.iter().flat_map(|text| text.bytes());
        bytes.filter(u8::is_ascii_digit).count()
    }
}

impl fmt::Display for Example {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { number, text } = self;
        let Some(text) = text else {
            return write!(
                f,
                "line {number}, which is over {MAX_LINE_BYTES} bytes long"
            );
        };
        let shown = text.replace(char::is_control, " ");
        write!(f, "line {number}: `{shown:.LETTERS_SHOWN$}`")
    }
}

/// What a stream has found.
pub(super) enum Event {
    /// A round, with the time of its last line if that has one.
    Round(Round, Option<f64>),
    /// A range between two anchors.
    Span(Span),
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
    pub first_broken: Option<Example>,
    /// The line that looks most like data, of those that are not the kit's and come before any that is.
    pub unknown: Option<Example>,
    lines: Lines,
    gatherer: Gatherer,
    /// The last DWM1001 round and whether `lec` printed it, since `les` may be printing it too.
    last_printed: Option<(Round, bool)>,
    /// Digests of each tag's latest numbered rounds. The width of the kits' ids bounds the tags.
    recent: HashMap<Option<u16>, VecDeque<u64>>,
    last_notice: Option<String>,
}

impl Stream {
    pub fn new(kit: Kit, site_anchors: usize) -> Self {
        Self {
            kit,
            counters: Counters::default(),
            first_broken: None,
            unknown: None,
            lines: Lines::default(),
            gatherer: Gatherer::new(site_anchors),
            last_printed: None,
            recent: HashMap::new(),
            last_notice: None,
        }
    }

    /// Forgets the line so far, whose end will never come.
    pub fn interrupt(&mut self) {
        self.lines = Lines::default();
    }

    /// Takes the next bytes. `time_of` tells the time of a line from what lies around its ranges.
    pub fn receive(
        &mut self,
        bytes: &[u8],
        mut time_of: impl FnMut(&str) -> Option<f64>,
        events: &mut Vec<Event>,
    ) {
        for (number, line) in self.lines.split(bytes) {
            let before = self.counters;
            match &line {
                Ok(text) => self.take_line(&unescape(text), &mut time_of, events),
                Err(TooLong) => self.counters.damaged += 1,
            }
            let text = line.ok();
            let example = Example { number, text };
            if self.counters.damaged > before.damaged {
                self.first_broken.get_or_insert(example);
            } else if self.counters.accepted == 0
                && self.unknown.as_ref().map(Example::digits) < Some(example.digits())
            {
                self.unknown = Some(example);
            }
        }
    }

    /// Gives up waiting for the rest of a round, if it is late at `now_s` or the input has ended.
    pub fn flush(&mut self, now_s: Option<f64>, events: &mut Vec<Event>) {
        let round = match now_s {
            Some(now_s) => self.gatherer.expire(now_s),
            None => self.gatherer.finish(),
        };
        if let Some((round, time_s)) = round {
            self.pass_on(round, time_s, events);
        }
    }

    /// A logger may have put several of the kit's lines into one of its own, which share its time.
    fn take_line(
        &mut self,
        text: &str,
        time_of: impl FnOnce(&str) -> Option<f64>,
        events: &mut Vec<Event>,
    ) {
        let (mut messages, mut around) = (Vec::new(), String::new());
        for piece in text.split('\n') {
            match self.kit.find(piece) {
                (Line::Other, _) => around.extend([piece, " "]),
                (line, place) => {
                    around.push_str(&piece[..place.start]);
                    around.push(MESSAGE);
                    around.push_str(&piece[place.end..]);
                    messages.push((line, piece));
                }
            }
        }
        if messages.is_empty() {
            messages.push((Line::Other, text));
        }
        let has_ranges = |(line, _): &(Line, _)| matches!(line, Line::Round(_) | Line::Part { .. });
        let time_s = (messages.iter().any(has_ranges)).then(|| time_of(&around));
        for (line, text) in messages {
            self.take_message(line, text, time_s.flatten(), events);
        }
    }

    fn take_message(
        &mut self,
        line: Line,
        text: &str,
        time_s: Option<f64>,
        events: &mut Vec<Event>,
    ) {
        if matches!(
            line,
            Line::Round(_) | Line::Part { .. } | Line::Spans(_) | Line::Idle
        ) {
            self.last_notice = None;
        }
        if !matches!(line, Line::Other | Line::OwnPosition) {
            events.push(Event::Traffic);
        }
        match line {
            Line::Round(round) if self.is_second_print(&round, text) => self.counters.repeated += 1,
            Line::Round(round) => {
                self.counters.accepted += 1;
                self.pass_on(round, time_s, events);
            }
            Line::Part { part, is_last } => {
                self.counters.accepted += 1;
                let rounds = self.gatherer.push(part, is_last, time_s);
                for (round, time_s) in rounds.into_iter().flatten() {
                    self.pass_on(round, time_s, events);
                }
            }
            Line::Spans(spans) => {
                self.counters.accepted += 1;
                events.extend(spans.into_iter().map(Event::Span));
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

    /// Gives out a round whose last line has been counted as accepted, unless it has come before.
    fn pass_on(&mut self, round: Round, time_s: Option<f64>, events: &mut Vec<Event>) {
        if self.has_come_before(&round) {
            self.counters.accepted -= 1;
            self.counters.repeated += 1;
        } else {
            events.push(Event::Round(round, time_s));
        }
    }

    /// A board may go on printing the last round of a tag that has left. The ranges count as well
    /// as the number, since a tag that restarts for each round gives all of them the same one.
    fn has_come_before(&mut self, round: &Round) -> bool {
        let Some(sequence) = round.sequence else {
            return false;
        };
        let mut hasher = DefaultHasher::new();
        sequence.hash(&mut hasher);
        for (id, range_m) in &round.readings {
            (id, range_m.to_bits()).hash(&mut hasher);
        }
        let (digest, recent) = (hasher.finish(), self.recent.entry(round.tag).or_default());
        let has_come = recent.contains(&digest);
        if !has_come {
            recent.truncate(ROUNDS_REMEMBERED - 1);
            recent.push_front(digest);
        }
        has_come
    }

    fn is_second_print(&mut self, round: &Round, text: &str) -> bool {
        if self.kit != Kit::Dwm1001 {
            return false;
        }
        let is_lec = text.contains("DIST");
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
        let setting = format!("`--device {device}`, or `device = \"{device}\"` for this input");
        match self.find(text).0 {
            Line::WrongBoard(advice) => format!("{advice}, and {setting}"),
            _ => format!("these lines look like another device's; use {setting}"),
        }
    }
}
