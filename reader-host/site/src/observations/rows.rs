//! Tables with a row for each anchor, whose rows are gathered into observations.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use plils_engine::{
    AnchorId, LEVELS, LinkCounts, LinkStrength, Range, Readings, Sample, Strengths, Tag, Window,
};

use super::labels::{LabelColumns, Truth};
use super::rounds::LONGEST_MOVE_M;
use super::strengths::{RSSI, read_dbm};
use super::times::TIME;
use super::{HEARD_COLUMNS, Roster, check_metres, is_placeholder};
use crate::header::{Column, Field};
use crate::table::Table;
use crate::units::LENGTHS;
use crate::wording::quoted_list;

pub(super) static ANCHOR: Field = Field::new(
    "anchor",
    "(?:anchor|beacon|responder|scanner|gateway)(?:id|name|no|number|index|addr|address)?|id|addr|address|mac|bssid",
    &[],
);
pub(super) static SENT: Field = Field::plain("sent");
static CUT: Field = Field::plain("cut");
pub(super) static RANGE: Field = Field::new(
    "range_m",
    "(?:measured|uwb)?(?:ranges?|dist|distances?)(?:measured)?",
    LENGTHS,
);

/// Keeps the search for a repeated anchor short. A frame holds 26 or so, a ranging round 64.
const MAX_ROWS_PER_OBSERVATION: usize = 1024;

/// The columns that hold the measurements.
#[derive(Clone, Copy)]
enum Measurements {
    Counts {
        sent: Column,
        heard: [Column; LEVELS],
        cut: Option<Column>,
    },
    Strengths {
        rssi: Column,
        cut: Option<Column>,
    },
    Ranges(Column),
}

impl Measurements {
    fn find(table: &mut Table) -> Result<Self> {
        // Kits log a signal strength beside each range, so that counts only where it stands alone.
        let has = |field| table.header().has(field);
        if has(&RSSI) && !has(&SENT) && !has(&RANGE) {
            let (rssi, cut) = (table.required(&RSSI)?, table.optional(&CUT)?);
            return Ok(Self::Strengths { rssi, cut });
        }
        match (table.optional(&SENT)?, table.optional(&RANGE)?) {
            (None, Some(range_m)) => Ok(Self::Ranges(range_m)),
            (Some(sent), None) => {
                let [a, b, c, d] = HEARD_COLUMNS.map(|name| table.required(&Field::plain(name)));
                Ok(Self::Counts {
                    sent,
                    heard: [a?, b?, c?, d?],
                    cut: table.optional(&CUT)?,
                })
            }
            _ => Err(table.error(format!(
                "the header needs one of `sent`, for counts, `rssi_dbm` and `range_m`, and has {}",
                table.header().list_all()
            ))),
        }
    }

    fn nothing(self) -> Readings {
        match self {
            Self::Counts { .. } => Readings::Counts(Window::default()),
            Self::Strengths { .. } => Readings::Strengths(Strengths::default()),
            Self::Ranges(_) => Readings::Ranges(Vec::new()),
        }
    }

    /// Adds the current row to readings that began as [`Self::nothing`].
    fn add(self, table: &mut Table, anchor: Option<AnchorId>, to: &mut Readings) -> Result<()> {
        const NO_ANCHOR: &str = "but the row names no anchor";
        match (self, to) {
            (Self::Counts { sent, heard, cut }, Readings::Counts(window)) => {
                window.cut |= is_cut(table, cut)?;
                let Some(anchor) = anchor else {
                    for column in heard {
                        if table.filled(Some(column)).is_some() && table.number(column)? != 0.0 {
                            return Err(table.cell_error(column, NO_ANCHOR));
                        }
                    }
                    return Ok(());
                };
                let mut link = LinkCounts {
                    anchor,
                    sent: table.whole(sent, 0..=u16::MAX)?,
                    heard: [0; LEVELS],
                };
                for (count, column) in link.heard.iter_mut().zip(heard) {
                    *count = table.whole(column, 0..=u16::MAX)?;
                    if *count > link.sent {
                        let complaint = format!("which is more than `sent` ({})", link.sent);
                        return Err(table.cell_error(column, complaint));
                    }
                }
                window.links.push(link);
            }
            (Self::Strengths { rssi, cut }, Readings::Strengths(scan)) => {
                scan.cut |= is_cut(table, cut)?;
                match (anchor, read_dbm(table, rssi)?) {
                    (Some(anchor), Some(rssi_dbm)) => {
                        scan.links.push(LinkStrength { anchor, rssi_dbm })
                    }
                    (None, Some(_)) => return Err(table.cell_error(rssi, NO_ANCHOR)),
                    (_, None) => {}
                }
            }
            (Self::Ranges(column), Readings::Ranges(ranges)) => {
                match (anchor, table.measured(Some(column))) {
                    (Some(anchor), Some(_)) => ranges.push(Range {
                        anchor,
                        range_m: table.number(column)?,
                    }),
                    (None, Some(_)) => return Err(table.cell_error(column, NO_ANCHOR)),
                    // An anchor with no range did not answer.
                    (_, None) => {}
                }
            }
            _ => unreachable!("one table holds one kind of readings"),
        }
        Ok(())
    }
}

fn is_cut(table: &mut Table, column: Option<Column>) -> Result<bool> {
    table
        .filled(column)
        .map_or(Ok(false), |cut| Ok(table.whole(cut, 0..=1)? == 1))
}

/// How many rows the readings came from, and whether one was `anchor`'s.
fn rows_and_repeat(readings: &Readings, anchor: Option<AnchorId>) -> (usize, bool) {
    match readings {
        Readings::Counts(Window { links, .. }) => (
            links.len(),
            links.iter().any(|link| Some(link.anchor) == anchor),
        ),
        Readings::Mrpl(_) | Readings::Strengths(_) | Readings::Ranges(_) => {
            let repeated = readings.anchors_heard().any(|heard| Some(heard) == anchor);
            (readings.anchors_heard().count(), repeated)
        }
    }
}

/// A round of nothing but such ranges is left whole, for the locator to report.
fn drop_placeholders(sample: &mut Sample, column: Column) {
    let is_measured = |range: &Range| !is_placeholder(column, range.range_m);
    match &mut sample.observation.readings {
        Readings::Ranges(ranges) if ranges.iter().any(is_measured) => ranges.retain(is_measured),
        Readings::Counts(_) | Readings::Mrpl(_) | Readings::Strengths(_) | Readings::Ranges(_) => {}
    }
}

pub(super) fn read(table: &mut Table, truth: Truth, roster: &mut Roster) -> Result<Vec<Sample>> {
    let anchor_column = table.required(&ANCHOR)?;
    table.know_rows_by(anchor_column);
    let measurements = Measurements::find(table)?;
    let mut labels = LabelColumns::find(table, truth)?;
    let time_s =
        (labels.time.as_ref()).map_or_else(|| table.required(&TIME), |it| Ok(it.column))?;
    // A logger's stamp may be too coarse to tell one round from the next.
    let may_share_times =
        time_s.unit.is_none() && !matches!(measurements, Measurements::Counts { .. });
    let mut newer = BTreeSet::new();

    let mut samples: Vec<Sample> = Vec::new();
    let mut index_by_label: HashMap<(Tag, u64), usize> = HashMap::new();
    let mut index = 0;
    while table.advance()? {
        let name = table.name(anchor_column)?;
        let is_newer = roster.is_newer(name);
        let anchor = match name {
            "" => None,
            _ if is_newer => {
                newer.insert(name.to_owned());
                None
            }
            _ => Some(roster.resolve(name).map_err(|cause| table.error(cause))?),
        };
        let row = labels.read(table, &mut roster.floors, measurements.nothing())?;
        let Some(row_time_s) = row.observation.time_s else {
            return Err(
                table.cell_error(time_s, "but it tells which observation the row is part of")
            );
        };
        let continues = samples
            .get(index)
            .is_some_and(|Sample { observation, .. }| {
                observation.time_s == row.observation.time_s
                    && observation.tag == row.observation.tag
            });
        let label = || (row.observation.tag.clone(), row_time_s.to_bits());
        if !continues {
            index = *index_by_label.entry(label()).or_insert(samples.len());
        }
        if let Some(begun) = samples.get(index) {
            let (rows, comes_again) = rows_and_repeat(&begun.observation.readings, anchor);
            let is_elsewhere = begun.position.distance_m(row.position) > LONGEST_MOVE_M
                || begun.floor != row.floor;
            // A place that changes with every row is the anchor's.
            let has_moved_on = is_elsewhere && (!continues || rows != 1);
            if may_share_times && (comes_again || has_moved_on) {
                index = samples.len();
                index_by_label.insert(label(), index);
            } else if is_elsewhere {
                return Err(table.error(format!(
                    "an earlier row with this time and tag is at {}. Give each point a tag of its \
                     own, and see that x and y are the tag's and not the anchor's",
                    begun.position
                )));
            }
        }
        if index == samples.len() {
            samples.push(row);
        }
        let readings = &mut samples[index].observation.readings;
        match rows_and_repeat(readings, anchor) {
            (_, true) => {
                let complaint = "which already has a row with this `time_s` and `tag`";
                return Err(table.cell_error(anchor_column, complaint));
            }
            (MAX_ROWS_PER_OBSERVATION, _) => {
                let most = MAX_ROWS_PER_OBSERVATION;
                return Err(table.error(format!("an observation has at most {most} rows")));
            }
            _ if is_newer => {}
            _ => measurements.add(table, anchor, readings)?,
        }
    }
    if !newer.is_empty() {
        let newer = quoted_list(newer);
        table.note(format!(
            "the model lacks {newer}, whose rows are passed over"
        ));
    }
    labels.finish(table, &mut samples);
    if let Measurements::Ranges(column) = measurements {
        samples
            .iter_mut()
            .for_each(|it| drop_placeholders(it, column));
        if column.unit.is_none() {
            check_metres(table, column, &samples)?;
        }
    }
    Ok(samples)
}
