//! The `lec`, `les` and `lep` lines of a DWM1001's shell.
//!
//! ```text
//! DIST,2,AN0,C404,0.00,3.00,2.00,2.44,AN1,1A01,0.00,0.00,2.00,1.74,POS,1.01,0.99,1.04,88
//! C404[0.00,3.00,2.00]=2.44 1A01[0.00,0.00,2.00]=1.74 le_us=2810 est[1.01,0.99,1.04,88]
//! POS,1.01,0.99,1.04,88
//! ```

use std::sync::LazyLock;

use super::formats::Formats;
use super::{Line, Reading, Round, finite, hex};

const LISTENER: &str = "these are the lines of a DWM1001 listener, which hears only positions; \
    ranges need the tag's own port";

pub(super) const ONLY_POSITIONS: &str =
    "this DWM1001 prints only its own position (`lep`); ranges come once its shell is sent `lec`";

/// A logger may have stored the fields as cells of its own table.
const LEC: &str = r#"(?x)
    DIST [,;\t"\ ]+ \d+
    (?: [,;\t"\ ]+ AN\d+ [,;\t"\ ]+ [[:xdigit:]]+ (?: [,;\t"\ ]+ [-\d.]+ ){4} )*
    (?: ,POS (?: ,[-\w.]+ ){4} )?"#;
/// It takes in what is left of a first or last range that was cut, so that this is noticed.
const LES: &str = r"(?x)
    (?: [[:xdigit:]]{4} \[ [-\d.,]* | \.\d+ ) \]= (?: .* \.\d+ \]= )? [-\d.]*
    (?: \s+ [[:xdigit:]]{4} \[ | \s+ le_us=\d+ (?: \s+ est\[ [^\]]* \] )? )?";

pub(super) static FORMATS: LazyLock<Formats> = LazyLock::new(|| {
    Formats::new(&[
        (LEC, |text| lec(text).into()),
        (LES, |text| les(text).into()),
        (r"DIST,|,AN\d", |_| Line::Broken),
        (
            r"POS,\d+,[[:xdigit:]]{4}(?:,[-\w.]+){4}|\d\) [[:xdigit:]]{4}\[",
            |_| Line::WrongBoard(LISTENER),
        ),
        (r"POS(?:,[-\w.]+){4}", |_| Line::OwnPosition),
        (r"POS,", |_| Line::Broken),
    ])
});

/// Whether this is a line of what the shell prints as it opens.
pub(super) fn is_banner(text: &str) -> bool {
    text.contains("DWM1001")
}

fn lec(text: &str) -> Option<Round> {
    let fields = text.split([',', ';', '\t', '"', ' ']).skip(1);
    let fields = fields.filter(|it| !it.is_empty());
    let fields: Vec<&str> = fields.take_while(|&it| it != "POS").collect();
    let (count, slots) = fields.split_first()?;
    let (slots, _) = slots.as_chunks();
    let reading = |&[_, anchor, x, y, z, range]: &[&str; 6]| reading(anchor, [x, y, z], range);
    let readings = slots.iter().map(reading).collect::<Option<_>>()?;
    (count.parse() == Ok(slots.len())).then_some(Round::of(readings))
}

fn les(text: &str) -> Option<Round> {
    let reading = |word: &str| {
        let (anchor, rest) = word.split_once('[')?;
        let (place, range) = rest.split_once("]=")?;
        let place = place.split(',').collect::<Vec<_>>().try_into().ok()?;
        reading(anchor, place, range)
    };
    let words = text.split_whitespace();
    let readings = words.take_while(|it| !it.starts_with("le_us")).map(reading);
    readings.collect::<Option<_>>().map(Round::of)
}

/// The anchor's own idea of its place is checked but not used: it is often all zeros.
fn reading(anchor: &str, place: [&str; 3], range: &str) -> Option<Reading> {
    let is_whole = anchor.len() == 4 && range.split_once('.')?.1.len() >= 2;
    let is_placed = place.into_iter().all(|it| finite(it).is_some());
    (is_whole && is_placed).then_some((hex(anchor)?.try_into().ok()?, finite(range)?))
}
