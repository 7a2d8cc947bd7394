//! The lines of TREK1000 and its clones: a kind, a mask, four or eight ranges in millimetres, a
//! count, the round's number and a clock, all in hexadecimal, and then the tag and an anchor.
//!
//! The kit's PC program logs each range by itself, in decimal: the tag, the anchor, the range as
//! reported and as the program corrected it, the round's number and a count.
//!
//! ```text
//! mc 0b 000006c9 00000cee 00000000 00000996 01a7 2c 0001d524 t1:0
//! T:101500000:RR:1:0:1737:1737:44:423
//! ```

use std::sync::LazyLock;

use super::formats::Formats;
use super::{Line, Round, hex};

/// What clones print for a missing range.
const MISSING: u32 = u32::MAX;

/// The anchors between which an `ma` line has its second, third and fourth range.
const SPANS: [[u16; 2]; 3] = [[0, 1], [0, 2], [1, 2]];
/// Where the tag and the anchor stand in a line with four ranges.
const ROLE_WORD: usize = 9;
const REPORT: &str = r"m[acr](?:\s+[[:xdigit:]]+)+\s+[at]\d+:\d+(?: [[:xdigit:]]{4}\b)*";

pub(super) static FORMATS: LazyLock<Formats> = LazyLock::new(|| {
    Formats::new(&[
        (REPORT, report),
        (r"RR(?::-?\d+){6}", |text| {
            logged(text).unwrap_or(Line::Broken)
        }),
        (r"(?:^|[^a-z])m[acr] [[:xdigit:]]|:RR:", |_| Line::Broken),
    ])
});

fn report(text: &str) -> Line {
    let words: Vec<&str> = text.split_whitespace().collect();
    match (words[0], round(&words[1..])) {
        (_, None) => Line::Broken,
        ("mc", Some(round)) => Line::Round(round),
        // The same ranges before the firmware's bias correction.
        ("mr", _) => Line::Copy,
        (_, Some(round)) if words.get(ROLE_WORD).is_some_and(|it| it.contains(':')) => {
            let span = |&(place, range_m): &(u16, f64)| {
                Some((*SPANS.get(usize::from(place).checked_sub(1)?)?, range_m))
            };
            Line::Spans(round.readings.iter().filter_map(span).collect())
        }
        // Which anchors the eight ranges of a clone's `ma` lie between is not documented.
        _ => Line::Idle,
    }
}

/// The reported range is the one that the port gives, and so the one that a survey calibrates.
fn logged(text: &str) -> Option<Line> {
    let [_, tag, anchor, range_mm, _, sequence, _] = text.split(':').collect::<Vec<_>>()[..] else {
        return None;
    };
    let range_mm: i32 = range_mm.parse().ok()?;
    let reading = (anchor.parse().ok()?, f64::from(range_mm) / 1000.0);
    let part = Round {
        tag: Some(tag.parse().ok()?),
        sequence: Some(sequence.parse::<u32>().ok()? as u8),
        ..Round::of((range_mm != 0).then_some(reading).into_iter().collect())
    };
    Some(Line::Part {
        part,
        is_last: false,
    })
}

fn round(words: &[&str]) -> Option<Round> {
    let (fields, rest) = words.split_at(words.iter().position(|word| word.contains(':'))?);
    let ([mask, ranges @ .., count, sequence, clock], [role, extras @ ..]) = (fields, rest) else {
        return None;
    };
    let sized = |digits: &str, length| hex(digits).filter(|_| digits.len() == length);
    let ranges_mm: Vec<u32> = (ranges.iter().map(|it| sized(it, 8))).collect::<Option<_>>()?;
    if !matches!(ranges_mm.len(), 4 | 8) || hex(count).is_none() {
        return None;
    }
    let (tag, anchor) = role.strip_prefix(['t', 'a'])?.split_once(':')?;
    anchor.parse::<u16>().ok()?;

    // The clones that add the received power, or print `MISSING`, keep something else in the mask.
    let is_unmasked = extras.len() == 1 || ranges_mm.contains(&MISSING);
    let mask = Some(sized(mask, 2)?).filter(|_| !is_unmasked);
    let readings = ((0..).zip(ranges_mm))
        .filter(|&(id, _)| mask.is_none_or(|mask| mask >> id & 1 == 1))
        .filter(|&(_, range_mm)| range_mm != 0 && range_mm != MISSING)
        .map(|(id, range_mm)| (id, f64::from(range_mm.cast_signed()) / 1000.0));
    Some(Round {
        tag: Some(tag.parse().ok()?),
        sequence: Some(hex(sequence)? as u8),
        clock_ms: Some(hex(clock)?),
        readings: readings.collect(),
    })
}
