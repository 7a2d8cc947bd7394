//! Signal strengths, as scanners and data sets write them.

use std::ops::RangeInclusive;

use anyhow::Result;

use crate::header::{Column, Field};
use crate::table::Table;

pub(super) static RSSI: Field = Field::new(
    "rssi_dbm",
    "(?:rssi?|signal(?:strength|level)?|strength|dbm)(?:value)?(?:in)?(?:dbm?)?",
    &[],
);

/// What a receiver can report. Data sets fill their gaps with lower values.
pub const HEARD_DBM: RangeInclusive<f64> = -109.9..=-0.01;
/// Data sets write one of the first three for an anchor that was not heard, Bluetooth 127, and
/// scripts 0. A true reading of just those negative values is too faint to be missed.
const UNHEARD: [f64; 5] = [100.0, -100.0, -105.0, 127.0, 0.0];

/// The strength that `value` stands for: `None` if nothing was heard, and an error if it is no
/// strength at all.
pub fn heard_dbm(value: f64) -> Result<Option<f64>, &'static str> {
    if value > 0.0 && !UNHEARD.contains(&value) || value.is_nan() {
        return Err("but a signal strength in dBm is negative, or 100 if nothing was heard");
    }
    Ok(Some(value).filter(|it| HEARD_DBM.contains(it) && !UNHEARD.contains(it)))
}

/// The strength in a cell of the current row, if anything was heard.
pub(super) fn read_dbm(table: &mut Table, column: Column) -> Result<Option<f64>> {
    if table.measured(Some(column)).is_none() {
        return Ok(None);
    }
    heard_dbm(table.number(column)?).map_err(|complaint| table.cell_error(column, complaint))
}
