//! Observation files: surveys, tests and recordings, of every kind of readings.

mod assembler;
mod gatherer;
mod json;
mod labels;
mod lines;
mod measurements;
mod mixing;
mod order;
mod roster;
mod rounds;
mod rows;
mod strengths;
#[cfg(test)]
mod tests;
mod times;
mod wide;
mod write;

use std::path::Path;

use anyhow::Result;
use plils_engine::{Kind, Layout, Observation, Readings, Sample, quantile};

pub use self::assembler::{Assembler, Part};
pub use self::gatherer::{Gatherer, WINDOW_S};
use self::labels::{Truth, ZONE};
pub use self::lines::LineReader;
use self::measurements::{RANGE, SENT};
pub use self::mixing::are_of_several_tags;
pub(crate) use self::roster::Roster;
pub use self::roster::Scope;
use self::rows::{ANCHOR, LongTable};
use self::strengths::RSSI;
pub use self::strengths::{HEARD_DBM, heard_dbm};
use self::times::TIME;
pub use self::times::{spread_shared_times, to_microseconds};
use self::wide::WideTable;
pub use self::write::{Columns, ObservationWriter};
use super::header::{Column, Header};
use super::place::OF_TAG;
use super::read_text;
use super::table::{Notes, Table};
use super::units::Unit;

const MAX_FILE_MB: u64 = 2000;
const HEARD_COLUMNS: [&str; plils_engine::LEVELS] =
    ["heard_m18", "heard_m12", "heard_m6", "heard_0"];
const EXPECTED_HEADER: &str = "`time_s,tag,x_m,y_m,anchor` followed by \
    `sent,heard_m18,heard_m12,heard_m6,heard_0`, `rssi_dbm` or `range_m`, or else `x_m,y_m` and a \
    column of signal strengths, ranges or MRPL codes for each anchor";
/// Ranges that are usually longer than this, and name no unit, are not in metres.
const LONGEST_USUAL_RANGE_M: f64 = 100.0;
/// What kits and scripts write for an anchor that did not answer.
const PLACEHOLDERS: [f64; 2] = [0.0, -1.0];
/// Rounds that all share one stamp are taken to be this far apart.
const SHARED_STAMP_PERIOD_S: f64 = 0.5;

/// Reads the observations at `path`, passing over any true positions.
pub fn read_observations<'a>(path: &Path, scope: impl Into<Scope<'a>>) -> Result<Vec<Observation>> {
    without_truth(path, &mut Roster::of(scope.into()))
}

/// The same, where the file may name further anchors. The layout is `known` with those added.
pub fn read_observations_and_anchors(
    path: &Path,
    known: &Layout,
) -> Result<(Layout, Vec<Observation>)> {
    let (mut roster, mut layout) = (Roster::of(known.into()), known.clone());
    roster.is_open = true;
    let observations = without_truth(path, &mut roster)?;
    layout
        .anchors
        .extend(roster.into_anchors().into_iter().skip(known.anchors.len()));
    Ok((layout, observations))
}

fn without_truth(path: &Path, roster: &mut Roster) -> Result<Vec<Observation>> {
    let samples = read(path, roster, Truth::Ignored)?.samples;
    Ok(samples.into_iter().map(|it| it.observation).collect())
}

/// Reads the observations at `path`, which must have true positions or rooms, unless they are links.
pub fn read_samples<'a>(path: &Path, scope: impl Into<Scope<'a>>) -> Result<Vec<Sample>> {
    let mut roster = Roster::of(scope.into());
    let mut samples = read(path, &mut roster, Truth::OfTags)?.samples;
    for sample in &mut samples {
        sample.floor = roster.floors.in_layout(sample.floor);
    }
    Ok(samples)
}

/// What a file of observations holds.
#[derive(Debug)]
pub struct Contents {
    /// Its observations, with their true positions.
    pub samples: Vec<Sample>,
    /// Whether it has a column for each anchor, which is not how Plils writes.
    pub is_wide: bool,
}

/// Like [`read_samples`], where the anchors are whichever the file names, and the floors are as it
/// names them.
pub fn read_samples_and_anchors(path: &Path) -> Result<(Layout, Contents)> {
    let mut roster = Roster::open();
    let contents = read_with(path, &mut roster)?;
    Ok((Layout::of_one_floor(roster.into_anchors(), None), contents))
}

/// Reads observations with their true positions, and adds to `roster` what it allows.
pub(crate) fn read_with(path: &Path, roster: &mut Roster) -> Result<Contents> {
    read(path, roster, Truth::Required)
}

/// The kind of readings that the header of the file at `path` is for, if it has a row for each
/// anchor. That is all that an empty file can tell.
pub fn kind_of_header(path: &Path) -> Option<Kind> {
    let text = read_text(path, MAX_FILE_MB).ok()?;
    let has = |field| Table::find(path, &text, EXPECTED_HEADER, |it| it.has(field)).is_ok();
    let kinds = [
        (&RANGE, Kind::Ranges),
        (&SENT, Kind::Counts),
        (&RSSI, Kind::Strengths),
    ];
    (kinds.into_iter()).find_map(|(field, kind)| has(field).then_some(kind))
}

/// Whether the heights of tags and anchors bear on readings of `kind`.
pub fn uses_heights(kind: Kind) -> bool {
    match kind {
        Kind::Counts | Kind::Mrpl | Kind::Strengths => false,
        Kind::Ranges => true,
    }
}

fn read(path: &Path, roster: &mut Roster, truth: Truth) -> Result<Contents> {
    let (contents, notes) = parse(path, &read_text(path, MAX_FILE_MB)?, roster, truth)?;
    notes.log();
    Ok(contents)
}

fn parse(path: &Path, text: &str, roster: &mut Roster, truth: Truth) -> Result<(Contents, Notes)> {
    let find =
        |is_header: &dyn Fn(&Header) -> bool| Table::find(path, text, EXPECTED_HEADER, is_header);
    // A title may hold two of the words, so a line that is only part of a header comes second.
    let mut table = find(&is_whole_header).or_else(|_| {
        find(&|header| {
            let fields = [&ANCHOR, &SENT, &RANGE, &RSSI, &TIME].into_iter();
            fields.filter(|field| header.has(field)).count() >= 2
                || OF_TAG[..2].iter().all(|axis| header.has(axis))
                || roster.is_listed_by(header)
        })
        .or_else(|error| find(&|header| header.has(&ZONE) && header.width() > 1).map_err(|_| error))
    })?;
    let is_wide = is_wide(table.header(), roster);
    let (mut samples, may_be_pieces) = if is_wide {
        let wide = WideTable::begin(&mut table, truth, roster)?;
        (wide.read_all(&mut table, roster)?, false)
    } else {
        let long = LongTable::begin(&mut table, truth)?;
        let may_be_pieces = long.may_hold_pieces_of_scans();
        (long.read_all(&mut table, roster)?, may_be_pieces)
    };

    order::put_in_time_order(&mut samples);
    rounds::gather(&mut samples);
    if may_be_pieces {
        samples = assembler::gather_scans(samples);
    }
    let observations = samples.iter_mut().map(|it| &mut it.observation);
    let rounds = observations.filter(|it| match it.readings {
        Readings::Counts(_) | Readings::Mrpl(_) => false,
        Readings::Strengths(_) | Readings::Ranges(_) => true,
    });
    spread_shared_times(rounds, SHARED_STAMP_PERIOD_S);
    if truth == Truth::Ignored {
        rounds::check(path, &samples)?;
        let observations = samples.iter().map(|it| &it.observation);
        if are_of_several_tags(observations.filter(|it| it.tag.is_empty())) {
            table.note(
                "the ranges keep jumping between places, as those of several tags do; if so, tell \
                 the tags apart in a column `tag`",
            );
        }
    }
    Ok((Contents { samples, is_wide }, table.finish()))
}

fn is_whole_header(header: &Header) -> bool {
    let has_unit = |axis| header.find(axis).iter().any(|column| column.unit.is_some());
    header.has(&TIME) && header.has(&ANCHOR) && has_measurement(header)
        || OF_TAG[..2].iter().all(has_unit)
}

fn has_measurement(header: &Header) -> bool {
    [&SENT, &RANGE, &RSSI].iter().any(|field| header.has(field))
}

/// A wide table may have a column `id` or `distance` of the user's own.
fn is_wide(header: &Header, roster: &Roster) -> bool {
    let has_own_name = |column: &Column| column.unit.is_some();
    let is_measured = has_measurement(header);
    !header.find(&ANCHOR).iter().any(has_own_name) && (!is_measured || roster.is_listed_by(header))
}

/// Whether `range_m`, as read from `column`, stands for no range.
fn is_placeholder(column: Column, range_m: f64) -> bool {
    let unit = column.unit.unwrap_or(Unit::BASE);
    PLACEHOLDERS.iter().any(|&it| range_m == unit.convert(it))
}

/// Refuses the ranges of a `column` that names no unit, if they cannot be metres.
fn check_metres(table: &Table, column: Column, samples: &[Sample]) -> Result<()> {
    table.check_no_other_unit(column)?;
    let ranges = samples
        .iter()
        .filter_map(|it| it.observation.readings.ranges())
        .flatten();
    let mut ranges_m: Vec<f64> = ranges.map(|range| range.range_m).collect();
    match quantile(&mut ranges_m, 0.5) {
        Some(usual) if usual > LONGEST_USUAL_RANGE_M => Err(table.header_error(format!(
            "the ranges are about {usual:.0}, which is too far for metres; name their unit in the \
             header, as in `{} (mm)`",
            table.header().name(column)
        ))),
        _ => Ok(()),
    }
}
