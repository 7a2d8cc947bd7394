//! The lines of the arduino-dw1000 sketches, one for each range, and the JSON of Makerfabs' demo.
//!
//! ```text
//! from: 1781   Range: 1.73 m   RX power: -61.20 dBm
//! 1781,1.73
//! {"links":[{"A":"1781","R":"1.7"},{"A":"82","R":"3.3"}]}
//! ```

use std::sync::LazyLock;

use serde::Deserialize;

use super::formats::Formats;
use super::{Line, Reading, Round, finite, hex_id};

const UNNAMED: &str = "these are the lines of the `RangingAnchor` sketch, which do not say whose \
    range it is; flash `DW1000Ranging_TAG` and use the tag's port";

const LABELLED: &str = r"(?xi)
    from: \s* (?:0x)? [[:xdigit:]]+ [\s,;]+ range: \s* [-\d.]+ \s* m \b
    (?: [\s,;]+ RX\ power: \s* \S+ \s* dBm )?";
/// It takes in the numbers that follow, to tell it from a stretch of another kit's line.
const BARE: &str = r"(?x)
    (?: ^ | [^\w.] ) (?:0x)? [[:xdigit:]]{1,4} \ ? [,;\t] \ * -? \d{1,4} \. \d+
    (?: , \ ? -? \d{1,4} \. \d\d? \b )*";

pub(super) static FORMATS: LazyLock<Formats> = LazyLock::new(|| {
    Formats::new(&[
        (LABELLED, |text| labelled(text).map_or(Line::Broken, single)),
        (r#"\{\s*"links"[^\]]*\]\s*\}"#, |text| json(text).into()),
        (r"Range:.*Sampling:", |_| Line::WrongBoard(UNNAMED)),
        (r#"from:|Range:|RX power:|"links""#, |_| Line::Broken),
    ])
    .or_unmarked(BARE, |text| bare(text).map_or(Line::Other, single))
});

fn single(reading: Reading) -> Line {
    Line::Part {
        part: Round::of(vec![reading]),
        is_last: false,
    }
}

fn labelled(text: &str) -> Option<Reading> {
    match words(text)[..] {
        [_, address, _, range, ..] => reading(address, range.trim_end_matches('m')),
        _ => None,
    }
}

/// The received power may follow.
fn bare(text: &str) -> Option<Reading> {
    match words(text.trim_start_matches(|it: char| !it.is_ascii_hexdigit()))[..] {
        [address, range] | [address, range, _] => reading(address, range),
        _ => None,
    }
}

fn words(text: &str) -> Vec<&str> {
    let words = text.split([':', ',', ';', ' ', '\t']);
    words.filter(|word| !word.is_empty()).collect()
}

fn json(text: &str) -> Option<Round> {
    #[derive(Deserialize)]
    struct Report {
        links: Vec<Entry>,
    }
    #[derive(Deserialize)]
    struct Entry {
        #[serde(rename = "A")]
        address: String,
        #[serde(rename = "R")]
        range: String,
    }
    let report: Report = serde_json::from_str(text).ok()?;
    let readings = (report.links.iter()).map(|link| reading(&link.address, &link.range));
    let mut readings: Vec<Reading> = readings.collect::<Option<_>>()?;
    // The demo lists an anchor with a range of zero until it has measured one.
    readings.retain(|&(_, range_m)| range_m != 0.0);
    Some(Round::of(readings))
}

fn reading(address: &str, range: &str) -> Option<Reading> {
    Some((hex_id(address)?, finite(range)?))
}
