//! The reports of the command-line firmware on Qorvo's DWM3001CDK, in centimetres. Version 1.1 of
//! the QM33 SDK prints a round on one line or several, and version 1.0 prints JSON.
//!
//! ```text
//! SESSION_INFO_NTF: {session_handle=1, sequence_number=7, block_index=7, n_measurements=2
//!  [mac_address=0x0001, status="SUCCESS", distance[cm]=173];
//!  [mac_address=0x0002, status="RX_TIMEOUT"]}
//! {"Block":7, "results":[{"Addr":"0x0001","Status":"Ok","D_cm":173},{"Addr":"0x0002","Status":"Err"}]}
//! ```

use std::sync::LazyLock;

use serde::Deserialize;

use super::formats::Formats;
use super::{Line, Reading, Round, finite, hex_id};

const RESPONDER: &str = "this DWM3001CDK is a responder, which has only its own range; ranges to \
    all anchors need the port of the tag, which runs `INITF`";

const HEADER: &str = r"SESSION_INFO_NTF:\s*\{[\w=, ]*n_measurements=\d+";
/// Its keys may have units in brackets of their own.
const MEASUREMENT: &str = r"\[mac_address=(?:[^\[\]]|\[\w+\])*\]";

pub(super) static FORMATS: LazyLock<Formats> = LazyLock::new(|| {
    let notification = format!(r"(?:{HEADER}|{MEASUREMENT})(?:[\s;,]*{MEASUREMENT})*\s*\}}?");
    Formats::new(&[
        (&notification, |text| part(text).unwrap_or(Line::Broken)),
        (r#"\{\s*"Block"[^\[]*\[[^\]]*\][^{}]*\}"#, |text| {
            json(text).into()
        }),
        (r#"SESSION_INFO_NTF|mac_address=|"Block":|"D_cm":"#, |_| {
            Line::Broken
        }),
        (r"DEVICE_ROLE: RESPONDER", |_| Line::WrongBoard(RESPONDER)),
    ])
});

fn part(text: &str) -> Option<Line> {
    let mut stretches = text.split("[mac_address=");
    let header = stretches.next()?;
    // Blocks go on being counted while nothing is reported, so they tell of missed rounds.
    let number = value(header, "block_index=").or(value(header, "sequence_number="));
    let mut part = Round {
        sequence: number.and_then(|it| Some(it.parse::<u32>().ok()? as u8)),
        ..Round::default()
    };
    for measurement in stretches {
        if value(measurement, "status=")?.trim_matches('"') == "SUCCESS" {
            let range_cm = finite(value(measurement, "distance[cm]=")?)?;
            part.readings
                .push(reading(value(measurement, "")?, range_cm)?);
        }
    }
    let is_last = text.ends_with('}');
    Some(Line::Part { part, is_last })
}

/// What follows `key`, up to the end of its field.
fn value<'a>(fields: &'a str, key: &str) -> Option<&'a str> {
    fields.split_once(key)?.1.split([',', ']']).next()
}

fn json(text: &str) -> Option<Round> {
    #[derive(Deserialize)]
    struct Report {
        #[serde(rename = "Block")]
        block: u32,
        results: Vec<Measurement>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Measurement {
        addr: String,
        status: String,
        #[serde(rename = "D_cm")]
        range_cm: Option<f64>,
    }
    let report: Report = serde_json::from_str(text).ok()?;
    let answered = report.results.iter().filter(|it| it.status == "Ok");
    let readings = answered.map(|it| reading(&it.addr, it.range_cm?));
    Some(Round {
        sequence: Some(report.block as u8),
        ..Round::of(readings.collect::<Option<_>>()?)
    })
}

fn reading(address: &str, range_cm: f64) -> Option<Reading> {
    Some((hex_id(address)?, range_cm / 100.0))
}
