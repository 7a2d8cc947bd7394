//! The units that people write beside lengths and times.

use std::ops::Range;
use std::sync::LazyLock;

use plils_engine::quantile;
use regex::Regex;

/// The length of a day.
pub const DAY_S: f64 = 86_400.0;
/// The years 2000 to 2099, as spreadsheets count days.
const SPREADSHEET_DAYS: Range<f64> = 36_526.0..73_051.0;
/// Rounds are less than this many days apart, and more than this many seconds.
const LONGEST_STEP_DAYS: f64 = 0.001;

/// Rounded to three decimals, as in files.
pub fn rounded(value: f64) -> f64 {
    // Adding zero turns -0 into 0.
    (value * 1000.0).round() / 1000.0 + 0.0
}

/// A multiple of the metre or of the second. It is a ratio, so that 2100 mm is exactly 2.1 m.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unit {
    times: u32,
    over: u32,
}

/// Units with their names in lower case.
pub type Units = &'static [(&'static str, Unit)];

/// The units of length.
pub const LENGTHS: Units = &[
    ("m metre metres meter meters", Unit::BASE),
    ("dm", Unit::ratio(1, 10)),
    (
        "cm centimetre centimetres centimeter centimeters",
        Unit::CENTI,
    ),
    (
        "mm millimetre millimetres millimeter millimeters",
        Unit::MILLI,
    ),
    ("ft foot feet", Unit::ratio(3048, 10_000)),
    ("in inch inches", Unit::ratio(254, 10_000)),
];

/// The units of time.
pub const TIMES: Units = &[
    ("s sec secs second seconds", Unit::BASE),
    ("ms msec millis millisecond milliseconds", Unit::MILLI),
    ("us µs μs usec micros microsecond microseconds", Unit::MICRO),
    ("ns nsec nanos nanosecond nanoseconds", Unit::NANO),
];

impl Unit {
    /// The metre or the second.
    pub const BASE: Self = Self::ratio(1, 1);
    /// A hundredth of it.
    pub const CENTI: Self = Self::ratio(1, 100);
    /// A thousandth of it.
    pub const MILLI: Self = Self::ratio(1, 1000);
    /// A millionth of it.
    pub const MICRO: Self = Self::ratio(1, 1_000_000);
    /// The day.
    pub const DAY: Self = Self::ratio(86_400, 1);
    const NANO: Self = Self::ratio(1, 1_000_000_000);

    const fn ratio(times: u32, over: u32) -> Self {
        Self { times, over }
    }

    /// The one of `units` that `word` names.
    pub fn named(word: &str, units: Units) -> Option<Self> {
        let is_named = |names: &str| names.split(' ').any(|name| name == word);
        let found = units.iter().find(|(names, _)| is_named(names));
        found.map(|&(_, unit)| unit)
    }

    /// So many of this unit, in metres or seconds.
    pub fn convert(self, value: f64) -> f64 {
        value / f64::from(self.over) * f64::from(self.times)
    }
}

/// The seconds since 1970 that `value` is, if in some unit it is a time from 2001 to 2096.
/// No log is long enough for a time since its start to be taken for one.
pub fn since_1970_s(value: f64) -> Option<f64> {
    let mut times_s = TIMES.iter().map(|(_, unit)| unit.convert(value));
    times_s.find(|time_s| (1e9..4e9).contains(time_s))
}

/// Whether times with no unit are days since 1900, which look like seconds since midnight but for
/// their small steps.
pub fn are_spreadsheet_days(mut times: Vec<f64>) -> bool {
    if !times.iter().all(|it| SPREADSHEET_DAYS.contains(it)) {
        return false;
    }
    times.sort_by(f64::total_cmp);
    times.dedup();
    let mut steps: Vec<_> = times.windows(2).map(|pair| pair[1] - pair[0]).collect();
    // The ranges of one round may come in a burst, so it is the longer steps that tell.
    quantile(&mut steps, 0.9).is_some_and(|step| step < LONGEST_STEP_DAYS)
}

/// The short name of the unit of length that `word` is, unless that is the metre.
pub fn other_length(word: &str) -> Option<&'static str> {
    let others = LENGTHS.iter().filter(|(_, unit)| *unit != Unit::BASE);
    let mut spellings = others.map(|(names, _)| names.split(' '));
    (spellings.find(|names| names.clone().any(|name| name.eq_ignore_ascii_case(word))))?.next()
}

/// Like [`other_length`] for the words of a title.
pub fn other_length_in(title: &str) -> Option<&'static str> {
    // Most tables have no title, and so need not wait for the pattern to compile.
    if title.is_empty() {
        return None;
    }
    // The forms that capture nothing use up words that name no unit for the table: `2 cm`,
    // `dd/mm/yyyy`, `hh:mm` and the preposition.
    const WORD: &str = r"(?ix) \d \ ? \pL+ | (?: [dyh]+ [-/:.] mm | mm [-/:.] [dys]+ ) \b
        | [(\[:=] \ * (in) \.? \ * (?: [)\],;\r\n] | $ ) | in \b | (\pL+)";
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new(WORD).expect("it is valid"));
    (PATTERN.captures_iter(title))
        .find_map(|found| other_length(found.get(1).or(found.get(2))?.as_str()))
}
