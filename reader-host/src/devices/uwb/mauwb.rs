//! The reports of Makerfabs' MaUWB firmware, in centimetres, and the JSON of the maker's sketch.
//! Versions differ in which keys they print.
//!
//! ```text
//! AT+RANGE=tid:0,mask:0B,seq:43,range:(174,330,0,246,0,0,0,0),ancid:(0,1,-1,3,-1,-1,-1,-1)
//! {"id":0,"range":[173,332,374,245,0,0,0,0]}
//! ```

use std::collections::HashMap;

use serde::Deserialize;

use super::{Line, Reading, Round, hex};

type Slots = [i32; 8];

const IN_ORDER: Slots = [0, 1, 2, 3, 4, 5, 6, 7];

pub(super) fn parse(text: &str) -> Line {
    if let Some((_, fields)) = text.rsplit_once("AT+RANGE=") {
        report(fields).into()
    } else if let Some(start) = text.find('{').filter(|_| text.contains("\"range\"")) {
        json(&text[start..]).into()
    } else if text.contains("range:(") {
        Line::Broken
    } else {
        Line::Other
    }
}

fn report(text: &str) -> Option<Round> {
    let fields = fields(text)?;
    let slots = |list: &str| -> Option<Slots> {
        let numbers = list.split(',').map(|it| it.trim().parse().ok());
        numbers.collect::<Option<Vec<_>>>()?.try_into().ok()
    };
    let ids = fields.get("ancid").map_or(Some(IN_ORDER), |it| slots(it))?;
    let mask = hex(fields.get("mask")?)?;
    Some(Round {
        tag: Some(fields.get("tid")?.parse().ok()?),
        sequence: Some(fields.get("seq")?.parse::<u32>().ok()? as u8),
        clock_ms: fields.get("timer").and_then(|it| it.parse().ok()),
        readings: readings(mask, ids, slots(fields.get("range")?)?),
    })
}

/// Splits `key:value,key:(list)`, unless it is cut short or repeats a key.
fn fields(mut text: &str) -> Option<HashMap<&str, &str>> {
    let mut fields = HashMap::new();
    loop {
        let (key, rest) = text.split_once(':')?;
        let (value, rest) = match rest.trim_start().strip_prefix('(') {
            Some(list) => list.split_once(')')?,
            None => rest.split_at(rest.find(',').unwrap_or(rest.len())),
        };
        if value.is_empty() || fields.insert(key.trim(), value.trim()).is_some() {
            return None;
        }
        if rest.trim().is_empty() {
            return Some(fields);
        }
        text = rest.strip_prefix(',')?;
    }
}

fn json(text: &str) -> Option<Round> {
    #[derive(Deserialize)]
    struct Report {
        id: u16,
        range: Slots,
    }
    let report: Report = serde_json::from_str(text).ok()?;
    Some(Round {
        tag: Some(report.id),
        ..Round::of(readings(u32::MAX, IN_ORDER, report.range))
    })
}

/// An empty slot may have its bit set, or the id 0, but never a range.
fn readings(mask: u32, ids: Slots, ranges_cm: Slots) -> Vec<Reading> {
    (ids.into_iter().zip(ranges_cm).enumerate())
        .filter(|&(slot, (_, range_cm))| mask >> slot & 1 == 1 && range_cm != 0)
        .filter_map(|(_, (id, range_cm))| Some((id.try_into().ok()?, f64::from(range_cm) / 100.0)))
        .collect()
}
