//! The reports of Makerfabs' MaUWB firmware, in centimetres, and the JSON of the maker's sketch.
//! Versions differ in which keys they print, and have four slots or eight.
//!
//! ```text
//! AT+RANGE=tid:0,mask:0B,seq:43,range:(174,330,0,246,0,0,0,0),ancid:(0,1,-1,3,-1,-1,-1,-1)
//! {"id":0,"range":[173,332,374,245,0,0,0,0]}
//! ```

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::formats::Formats;
use super::{Line, Reading, Round, hex};

const FIELD: &str = r"[[:alpha:]]+:\s*(?:\([-\d., ]*\)|[[:xdigit:]]+\b)";
/// What is left of a later list that was cut. Without `ancid`, the ranges may be other anchors'.
const CUT: &str = r",(?:(?:rssi|rs?s?|ancid|an?c?i?)\b|$)";

pub(super) static FORMATS: LazyLock<Formats> = LazyLock::new(|| {
    let pattern = format!(r"AT\+RANGE={FIELD}(?:, ?{FIELD})*(?:{CUT})?");
    Formats::new(&[
        (&pattern, |text| report(text).into()),
        (r#"\{[^{}]*"range"[^{}]*\}"#, |text| json(text).into()),
        (r#"AT\+RANGE=|range:\(|"range":\s*\["#, |_| Line::Broken),
    ])
});

fn report(text: &str) -> Option<Round> {
    let fields = fields(text.strip_prefix("AT+RANGE=")?)?;
    let list = |text: &str| -> Option<Vec<i32>> {
        text.split(',').map(|it| it.trim().parse().ok()).collect()
    };
    let ranges_cm = list(fields.get("range")?)?;
    let ids = match fields.get("ancid") {
        Some(ids) => list(ids).filter(|ids| ids.len() == ranges_cm.len())?,
        None => in_order(&ranges_cm)?,
    };
    Some(Round {
        tag: Some(fields.get("tid")?.parse().ok()?),
        sequence: Some(fields.get("seq")?.parse::<u32>().ok()? as u8),
        clock_ms: fields.get("timer").and_then(|it| it.parse().ok()),
        readings: readings(hex(fields.get("mask")?)?, ids, ranges_cm),
    })
}

/// Splits `key:value,key:(list)` as far as `ancid`, unless it is cut short or repeats a key.
fn fields(mut text: &str) -> Option<HashMap<&str, &str>> {
    let mut fields = HashMap::new();
    loop {
        let (key, rest) = text.split_once(':')?;
        let (value, rest) = match rest.trim_start().strip_prefix('(') {
            Some(list) => list.split_once(')')?,
            None => rest.split_at(rest.find(',').unwrap_or(rest.len())),
        };
        if fields.insert(key.trim(), value.trim()).is_some() {
            return None;
        }
        if rest.is_empty() || fields.contains_key("ancid") && fields.contains_key("range") {
            return Some(fields);
        }
        text = rest.strip_prefix(',')?;
    }
}

fn json(text: &str) -> Option<Round> {
    #[derive(Deserialize)]
    struct Report {
        id: u16,
        range: Vec<i32>,
    }
    let report: Report = serde_json::from_str(text).ok()?;
    Some(Round {
        tag: Some(report.id),
        ..Round::of(readings(u32::MAX, in_order(&report.range)?, report.range))
    })
}

/// The ids of slots that do not name their anchors. With any other number of them, bytes were lost.
fn in_order(ranges_cm: &[i32]) -> Option<Vec<i32>> {
    matches!(ranges_cm.len(), 4 | 8).then(|| (0..).take(ranges_cm.len()).collect())
}

/// An empty slot may have its bit set, or the id 0, but never a range.
fn readings(mask: u32, ids: Vec<i32>, ranges_cm: Vec<i32>) -> Vec<Reading> {
    ((0..u32::BITS).zip(ids.into_iter().zip(ranges_cm)))
        .filter(|&(slot, (_, range_cm))| mask >> slot & 1 == 1 && range_cm != 0)
        .filter_map(|(_, (id, range_cm))| Some((id.try_into().ok()?, f64::from(range_cm) / 100.0)))
        .collect()
}
