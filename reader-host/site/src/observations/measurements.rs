//! The columns that hold the readings of a table with a row for each anchor.

use anyhow::Result;
use plils_engine::{
    AnchorId, LEVELS, LinkCounts, LinkStrength, Range, Readings, Strengths, Window,
};

use super::HEARD_COLUMNS;
use super::strengths::{RSSI, read_dbm};
use crate::header::{Column, Field};
use crate::table::Table;
use crate::units::LENGTHS;

pub(super) static SENT: Field = Field::plain("sent");
static CUT: Field = Field::plain("cut");
pub(super) static RANGE: Field = Field::new(
    "range_m",
    "(?:measured|uwb)?(?:ranges?|dist|distances?)(?:measured)?",
    LENGTHS,
);

/// The columns that hold the measurements.
#[derive(Clone, Copy)]
pub(super) enum Measurements {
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
    pub fn find(table: &mut Table) -> Result<Self> {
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

    pub fn nothing(self) -> Readings {
        match self {
            Self::Counts { .. } => Readings::Counts(Window::default()),
            Self::Strengths { .. } => Readings::Strengths(Strengths::default()),
            Self::Ranges(_) => Readings::Ranges(Vec::new()),
        }
    }

    /// Adds the current row to readings that began as [`Self::nothing`].
    pub fn add(self, table: &mut Table, anchor: Option<AnchorId>, to: &mut Readings) -> Result<()> {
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
