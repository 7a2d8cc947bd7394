//! The `lec`, `les` and `lep` lines of a DWM1001's shell. The prompt, or the echo of a command, may
//! be stuck to the front of any of them.
//!
//! ```text
//! DIST,2,AN0,C404,0.00,3.00,2.00,2.44,AN1,1A01,0.00,0.00,2.00,1.74,POS,1.01,0.99,1.04,88
//! C404[0.00,3.00,2.00]=2.44 1A01[0.00,0.00,2.00]=1.74 le_us=2810 est[1.01,0.99,1.04,88]
//! POS,1.01,0.99,1.04,88
//! ```

use super::{Line, Reading, Round, finite, hex};

const LISTENER: &str = "these are the lines of a DWM1001 listener, which hears only positions; \
    ranges need the tag's own port";

pub(super) const ONLY_POSITIONS: &str =
    "this DWM1001 prints only its own position (`lep`); ranges come once its shell is sent `lec`";

pub(super) fn parse(text: &str) -> Line {
    // A line that lost its end runs into the next, which is whole.
    if let Some((_, fields)) = text.rsplit_once("DIST,") {
        return lec(fields).into();
    }
    if text.contains("]=") {
        return les(text).into();
    }
    if text.contains(",AN") {
        return Line::Broken;
    }
    if let Some((_, fields)) = text.rsplit_once("POS,") {
        return match fields.split(',').collect::<Vec<_>>()[..] {
            [_, tag, _, _, _, _, ..] if id(tag).is_some() => Line::WrongBoard(LISTENER),
            [_, _, _, _] => Line::OwnPosition,
            _ => Line::Broken,
        };
    }
    let heard_tag = (text.split_once(") ")).and_then(|(_, rest)| id(rest.split_once('[')?.0));
    match heard_tag {
        Some(_) => Line::WrongBoard(LISTENER),
        None => Line::Other,
    }
}

/// Whether this is a line of what the shell prints as it opens.
pub(super) fn is_banner(text: &str) -> bool {
    text.contains("DWM1001")
}

fn lec(fields: &str) -> Option<Round> {
    let fields: Vec<&str> = fields.split(',').map(str::trim).collect();
    let (count, rest) = fields.split_first()?;
    let (slots, tail) = rest.split_at_checked(6 * usize::from(count.parse::<u8>().ok()?))?;
    let reading = |&[slot, anchor, x, y, z, range]: &[&str; 6]| {
        slot.strip_prefix("AN")?.parse::<u8>().ok()?;
        reading(anchor, [x, y, z], range)
    };
    let readings = slots.as_chunks().0.iter().map(reading);
    matches!(tail, [] | ["POS", ..]).then_some(Round::of(readings.collect::<Option<_>>()?))
}

fn les(text: &str) -> Option<Round> {
    let text = text.rsplit_once("dwm>").map_or(text, |(_, rest)| rest);
    let mut readings = Vec::new();
    let words = text.split_whitespace().skip_while(|it| !it.contains("]="));
    for word in words.take_while(|it| !it.starts_with("le_us") && !it.starts_with("est[")) {
        let (head, rest) = word.split_once('[')?;
        let (echo, anchor) = head.split_at_checked(head.len().checked_sub(4)?)?;
        let (place, range) = rest.split_once("]=")?;
        let place = place.split(',').collect::<Vec<_>>().try_into().ok()?;
        if !"les".contains(echo) {
            return None;
        }
        readings.push(reading(anchor, place, range)?);
    }
    (!readings.is_empty()).then_some(Round::of(readings))
}

/// The anchor's own idea of its place is checked but not used: it is often all zeros.
fn reading(anchor: &str, place: [&str; 3], range: &str) -> Option<Reading> {
    let is_whole = range.split_once('.')?.1.len() >= 2;
    let is_placed = place.into_iter().all(|it| finite(it).is_some());
    (is_whole && is_placed).then_some((id(anchor)?, finite(range)?))
}

fn id(digits: &str) -> Option<u16> {
    hex(digits).filter(|_| digits.len() == 4)?.try_into().ok()
}
