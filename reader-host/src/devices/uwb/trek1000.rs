//! The lines of TREK1000 and its clones: a kind, a mask, four or eight ranges in millimetres, a
//! count, the round's number and a clock, all in hexadecimal, and then the tag and an anchor.
//!
//! ```text
//! mc 0b 000006c9 00000cee 00000000 00000996 01a7 2c 0001d524 t1:0
//! ```

use super::{Line, Round, hex};

/// What clones print for a missing range.
const MISSING: u32 = u32::MAX;

pub(super) fn parse(text: &str) -> Line {
    let words: Vec<&str> = text.split_whitespace().collect();
    // Noise from before the port was open may be stuck to the kind.
    let kind = |word: &str| {
        let mut kinds = ["mc", "mr", "ma"].into_iter();
        kinds.find(|kind| {
            word.strip_suffix(kind)
                .is_some_and(|it| !it.ends_with(char::is_lowercase))
        })
    };
    let last_kind = (words.iter().enumerate().rev()).find_map(|(at, it)| Some((at, kind(it)?)));
    let Some((at, kind)) = last_kind else {
        return Line::Other;
    };
    match (kind, round(&words[at + 1..])) {
        (_, None) => Line::Broken,
        ("mc", Some(round)) => Line::Round(round),
        // The same ranges before the firmware's bias correction.
        ("mr", _) => Line::Copy,
        // Ranges between the anchors.
        _ => Line::Idle,
    }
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
