//! Tables with a row for each anchor, whose rows are gathered into observations.

use std::collections::HashMap;

use anyhow::Result;
use plils_engine::{AnchorId, LEVELS, LinkCounts, Range, Readings, Sample, Tag, Window};

use super::{HEARD_COLUMNS, LabelColumns, Roster};
use crate::files::table::{Column, Table};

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
    Ranges(Column),
}

impl Measurements {
    fn find(table: &Table) -> Result<Self> {
        match (table.optional("sent")?, table.optional("range_m")?) {
            (None, Some(range_m)) => Ok(Self::Ranges(range_m)),
            (Some(sent), None) => {
                let [a, b, c, d] = HEARD_COLUMNS.map(|name| table.required(name));
                Ok(Self::Counts {
                    sent,
                    heard: [a?, b?, c?, d?],
                    cut: table.optional("cut")?,
                })
            }
            _ => Err(table.error("the header needs either `sent`, for counts, or `range_m`")),
        }
    }

    fn nothing(self) -> Readings {
        match self {
            Self::Counts { .. } => Readings::Counts(Window::default()),
            Self::Ranges(_) => Readings::Ranges(Vec::new()),
        }
    }

    /// Adds the current row to readings that began as [`Self::nothing`].
    fn add(self, table: &mut Table, anchor: Option<AnchorId>, to: &mut Readings) -> Result<()> {
        const NO_ANCHOR: &str = "but the row names no anchor";
        match (self, to) {
            (Self::Counts { sent, heard, cut }, Readings::Counts(window)) => {
                if let Some(cut) = table.filled(cut) {
                    window.cut |= table.whole(cut, 0..=1)? == 1;
                }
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
            (Self::Ranges(column), Readings::Ranges(ranges)) => {
                match (anchor, table.filled(Some(column))) {
                    (Some(anchor), Some(_)) => ranges.push(Range {
                        anchor,
                        range_m: table.number(column)?,
                    }),
                    (None, Some(_)) => return Err(table.cell_error(column, NO_ANCHOR)),
                    // An anchor with an empty range did not answer.
                    (_, None) => {}
                }
            }
            _ => unreachable!("one table holds one kind of readings"),
        }
        Ok(())
    }
}

/// How many rows the readings came from, and whether one was `anchor`'s.
fn rows_and_repeat(readings: &Readings, anchor: Option<AnchorId>) -> (usize, bool) {
    match readings {
        Readings::Counts(Window { links, .. }) => (
            links.len(),
            links.iter().any(|link| Some(link.anchor) == anchor),
        ),
        other => {
            let repeated = other.anchors_heard().any(|heard| Some(heard) == anchor);
            (other.anchors_heard().count(), repeated)
        }
    }
}

pub(super) fn read(
    table: &mut Table,
    mut labels: LabelColumns,
    roster: &mut Roster,
) -> Result<Vec<Sample>> {
    let anchor_column = table.required("anchor")?;
    let measurements = Measurements::find(table)?;
    let time_s = table.required("time_s")?;

    let mut samples: Vec<Sample> = Vec::new();
    let mut index_by_label: HashMap<(Tag, u64), usize> = HashMap::new();
    let mut index = 0;
    while table.advance()? {
        let anchor = match table.name(anchor_column)? {
            "" => None,
            name => Some(roster.resolve(name).map_err(|cause| table.error(cause))?),
        };
        let row = labels.read(table, measurements.nothing())?;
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
        if !continues {
            let label = (row.observation.tag.clone(), row_time_s.to_bits());
            index = *index_by_label.entry(label).or_insert_with(|| {
                samples.push(row);
                samples.len() - 1
            });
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
            _ => measurements.add(table, anchor, readings)?,
        }
    }
    Ok(samples)
}
