//! The time stamps that loggers put beside a kit's messages.
//!
//! A line may hold many numbers: a date, a process id, a counter. The stamp is the one that rises
//! through the log, so it is chosen from a sample of lines before any is read.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use jiff::civil::Date;
use plils_site::units::{self, DAY_S, Unit};
use regex::{Captures, Regex};

use super::formats::regex;

/// Stands where the message was, in the text that a logger put around it.
pub(super) const MESSAGE: char = '\n';
/// How many lines the choice is made from. A few seconds' worth shows what rises.
pub(super) const SAMPLE_LINES: usize = 400;

/// A time of day may go back by this much, as at the end of summer time, and stay on its day.
const LONGEST_STEP_BACK_S: f64 = 7200.0;
/// The slowest kit reports once a minute. A stamp that usually rises by more is in a finer unit.
const LONGEST_PERIOD_S: f64 = 70.0;
/// A whole number that usually rises by no more than this counts lines or rounds.
const LONGEST_COUNT_STEP: f64 = 10.0;
/// So few lines may all lie within one tick of a clock.
const FEW_LINES: usize = 40;

const TIME_KEYS: [&str; 5] = ["t", "ts", "time", "timestamp", "stamp"];

const PATTERN: &str = r#"(?x)
    (?: (?: (?<date> 20\d\d [-/.]? \d\d [-/.]? \d\d ) [-T_\ \t,;"]+ | T: )
        (?<packed> \d\d [-:._]? \d\d [-:._]? \d\d )
      | (?<clock> \d\d? : \d\d : \d\d | \b \d\d? \. \d\d \. \d\d \b ) )
    (?: \. (?<decimals> \d+ )
      | [-,:_]? (?<groups> (?:\d{3})+ ) Z? \b
      | : (?<ms> \d\d? ) \b )?
    (?: \ ? (?<half> [AaPp] ) [Mm] \b )?
  | \b \d\d? : \d\d (?: \.\d+ )? \b
  | (?<number> \d+ (?: \.\d+ (?: [eE][-+]?\d+ )? | ,\d+ [;\t\]] )? )"#;

/// What a stamp is, from the least to the most sure to be one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    Whole,
    Decimal,
    /// Seconds, by a unit beside the number or by its being a time since 1970.
    Seconds,
    TimeOfDay,
}

/// Something in a line that may be its stamp.
#[derive(Clone, Copy)]
struct Candidate {
    form: Form,
    value: f64,
    date: Option<Date>,
}

/// Reads the stamps of one log.
pub(super) struct Stamps {
    /// The stamp's form, and how many of that form come before it in a line.
    place: (Form, usize),
    unit: Unit,
    first_date: Option<Date>,
    /// The last time of day, counted from the log's first midnight.
    last_s: f64,
}

impl Stamps {
    /// Finds the stamp in what a logger put around some messages, if there is one.
    pub fn choose(sample: &[String]) -> Option<Self> {
        let mut series = BTreeMap::<(Form, usize), Vec<f64>>::new();
        for text in sample {
            let mut seen = BTreeMap::new();
            for Candidate { form, value, .. } in candidates(text) {
                let nth = *seen.entry(form).and_modify(|nth| *nth += 1).or_default();
                series.entry((form, nth)).or_default().push(value);
            }
        }
        let rated = series.into_iter().rev().filter_map(|(place, values)| {
            let steps = values.windows(2).map(|pair| pair[1] - pair[0]);
            let is_midnight = |step: f64| place.0 == Form::TimeOfDay && step < -DAY_S / 2.0;
            let steps = steps.map(|step| {
                if is_midnight(step) {
                    step + DAY_S
                } else {
                    step
                }
            });
            let mut rises: Vec<f64> = steps.clone().filter(|&step| step > 0.0).collect();
            let falls = steps.filter(|&step| step < 0.0).count();
            // A round may take ten lines, of which one is stamped, and a clock may be set back.
            let is_rising = 10 * values.len() >= sample.len() && rises.len() > 10 * falls;
            let is_too_short_to_tell = sample.len() <= FEW_LINES && falls <= 1;
            let unit = match place.0 {
                Form::Seconds | Form::TimeOfDay if is_rising || is_too_short_to_tell => Unit::BASE,
                Form::Decimal if is_rising && units::are_spreadsheet_days(values) => Unit::DAY,
                form if is_rising => likely_unit(form, plils_engine::quantile(&mut rises, 0.5)?)?,
                _ => return None,
            };
            // Of two that are surely stamps, the finer is the better.
            let rank = (is_rising, place.0.min(Form::Seconds), rises.len());
            Some((rank, place, unit))
        });
        let (_, place, unit) = rated.max_by_key(|&(rank, (form, _), _)| (rank, form))?;
        Some(Self {
            place,
            unit,
            first_date: None,
            last_s: 0.0,
        })
    }

    /// What the user should know, if the unit had to be told from the size of the steps.
    pub fn assumption(&self) -> Option<String> {
        let name = match self.unit {
            Unit::BASE => return None,
            Unit::DAY => "a spreadsheet's days",
            Unit::MILLI => "milliseconds",
            _ => "microseconds",
        };
        Some(format!(
            "its stamps name no unit, and are taken as {name} (--rate overrides them)"
        ))
    }

    /// The time in what a logger put around a message.
    pub fn read(&mut self, text: &str) -> Option<f64> {
        let (form, nth) = self.place;
        let stamp = candidates(text).filter(|it| it.form == form).nth(nth)?;
        if form != Form::TimeOfDay {
            return Some(self.unit.convert(stamp.value));
        }
        let days = match stamp.date {
            Some(date) => (date - *self.first_date.get_or_insert(date))
                .get_days()
                .into(),
            None => f64::ceil((self.last_s - LONGEST_STEP_BACK_S - stamp.value) / DAY_S).max(0.0),
        };
        self.last_s = stamp.value + days * DAY_S;
        Some(self.last_s)
    }
}

fn likely_unit(form: Form, usual_step: f64) -> Option<Unit> {
    let is_whole = form == Form::Whole;
    if is_whole && usual_step <= LONGEST_COUNT_STEP {
        return None;
    }
    let units = [Unit::BASE, Unit::MILLI, Unit::MICRO].into_iter();
    (units.skip(is_whole.into())).find(|unit| unit.convert(usual_step) <= LONGEST_PERIOD_S)
}

fn candidates(text: &str) -> impl Iterator<Item = Candidate> {
    static STAMP: LazyLock<Regex> = LazyLock::new(|| regex(PATTERN));
    STAMP.captures_iter(text).filter_map(|found| {
        let Some(number) = found.name("number") else {
            return time_of_day(&found);
        };
        let (before, after) = (&text[..number.start()], &text[number.end()..]);
        let digits = number.as_str().trim_end_matches([';', '\t', ']']);
        let value: f64 = digits.replace(',', ".").parse().ok()?;
        let words = || words_beside(before, after);
        let unit = || words().find_map(|word| Unit::named(word, units::TIMES));
        let in_unit = || Some(unit()?.convert(value));
        let is_called_time = || words().any(|word| TIME_KEYS.contains(&&*word.to_lowercase()));
        let (form, value) = match units::since_1970_s(value).or_else(in_unit) {
            Some(time_s) => (Form::Seconds, time_s),
            // What follows a message may be more of the kit's own figures.
            None if before.contains(MESSAGE) && !is_called_time() => return None,
            None if digits.contains(['.', ',']) => (Form::Decimal, value),
            None => (Form::Whole, value),
        };
        value.is_finite().then_some(Candidate {
            form,
            value,
            date: None,
        })
    })
}

/// The words on either side of a number: `ms` for `time_ms=12`, and for `12 ms`.
fn words_beside<'a>(before: &'a str, after: &'a str) -> impl Iterator<Item = &'a str> {
    let is_not_letter = |letter: char| !letter.is_alphabetic();
    let suffix = after.trim_start_matches(' ').split(is_not_letter).next();
    let key = before.trim_end_matches([' ', '"']).strip_suffix(['=', ':']);
    let key = key.and_then(|key| key.trim_end_matches('"').rsplit(is_not_letter).next());
    suffix.into_iter().chain(key)
}

fn time_of_day(found: &Captures) -> Option<Candidate> {
    let text = |name| found.name(name).map(|it| it.as_str());
    let digits = |text: &str| text.replace(|it: char| !it.is_ascii_digit(), "");
    let hhmmss: u32 = digits(text("packed").or(text("clock"))?).parse().ok()?;
    let (hours, minutes, seconds) = (hhmmss / 10_000, hhmmss / 100 % 100, hhmmss % 100);
    let hours = match text("half") {
        Some("P" | "p") => hours % 12 + 12,
        Some(_) => hours % 12,
        None => hours,
    };
    let fraction_s: f64 = match (text("decimals").or(text("groups")), text("ms")) {
        (Some(decimals), _) => format!("0.{decimals}").parse().ok()?,
        (None, Some(ms)) => Unit::MILLI.convert(ms.parse().ok()?),
        (None, None) => 0.0,
    };
    (minutes < 60 && seconds <= 60).then(|| Candidate {
        form: Form::TimeOfDay,
        value: f64::from(3600 * hours + 60 * minutes + seconds) + fraction_s,
        date: text("date").and_then(|date| digits(date).parse().ok()),
    })
}
