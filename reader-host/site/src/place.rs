//! The columns that say where something is, in a table of anchors or of observations.

use anyhow::Result;
use plils_engine::{Point, Polygon};

use crate::header::{Column, Field};
use crate::table::Table;
use crate::units::LENGTHS;

/// Few halls are taller. A height that is more, and names no unit, is not in metres.
pub const HIGHEST_M: f64 = 30.0;
/// Less than this is rounding, not a moved anchor.
pub const SAME_PLACE_M: f64 = 0.01;

/// The fields `x_m`, `y_m` and `z_m`.
pub type Axes = [Field; 3];

/// `$whose` is a pattern for the words that say whose place it is.
macro_rules! axes {
    ($whose:literal) => {
        [
            axes!($whose, "x_m", "x"),
            axes!($whose, "y_m", "y"),
            axes!(
                $whose,
                "z_m",
                "z|h|heights?|hgt|alt|altitude|elev|elevation|höhe"
            ),
        ]
    };
    ($whose:literal, $name:literal, $axis:literal) => {
        Field::new(
            $name,
            concat!(
                "(?:",
                $whose,
                "|p|pos|position|coord|coordinate|loc|location)*",
                "(?:",
                $axis,
                ")",
                "(?:",
                $whose,
                "|pos|position|coord|coordinate|axis|height",
                "|(?:above|from)(?:the)?(?:floor|ground))*"
            ),
            LENGTHS,
        )
    };
}

/// Where an anchor stands.
pub static OF_ANCHOR: Axes = axes!("anchor|antenna|mount|mounting|install|installation");
/// Where a tag truly was.
pub static OF_TAG: Axes = axes!("tag|true|truth|groundtruth|gt|real|actual|ref|reference");

/// The columns of a position and a height.
pub struct PlaceColumns {
    x: Column,
    y: Column,
    z: Option<Column>,
}

impl PlaceColumns {
    pub fn find(table: &mut Table, [x, y, z]: &Axes) -> Result<Self> {
        let (x, y, z) = (table.required(x)?, table.required(y)?, table.optional(z)?);
        table.check_units_agree([x, y].into_iter().chain(z))?;
        Ok(Self { x, y, z })
    }

    /// Whether the current row leaves both coordinates empty.
    pub fn is_blank(&self, table: &Table) -> bool {
        [self.x, self.y].iter().all(|&it| table.cell(it).is_empty())
    }

    /// The current row's position, and its height if it has one.
    pub fn read(&self, table: &mut Table) -> Result<(Point, Option<f64>)> {
        let position = Point::new(coordinate_m(table, self.x)?, coordinate_m(table, self.y)?);
        Ok((position, self.height_m(table)?))
    }

    /// The current row's height, if it has one.
    pub fn height_m(&self, table: &mut Table) -> Result<Option<f64>> {
        let Some(z) = table.measured(self.z) else {
            return Ok(None);
        };
        if z.unit.is_none() && !table.cell(z).contains(|it: char| it.is_ascii_digit()) {
            let complaint = "but must be a number; if the column does not hold heights, rename it";
            return Err(table.cell_error(z, complaint));
        }
        let z_m = coordinate_m(table, z)?;
        if z.unit.is_none() && z_m.abs() > HIGHEST_M {
            let complaint = "which is too high for metres; name the units in the header, as in \
                `x_mm,y_mm,z_mm`";
            return Err(table.cell_error(z, complaint));
        }
        Ok(Some(z_m))
    }
}

fn coordinate_m(table: &mut Table, column: Column) -> Result<f64> {
    table.check_no_other_unit(column)?;
    let value_m = table.number(column)?;
    if value_m.abs() > Polygon::MAX_COORDINATE_M {
        let complaint = format!("which is beyond {} m", Polygon::MAX_COORDINATE_M);
        return Err(table.cell_error(column, complaint));
    }
    Ok(value_m)
}
