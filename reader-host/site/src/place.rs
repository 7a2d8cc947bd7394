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

/// The storey that a row is on.
pub static FLOOR: Field = Field::new(
    "floor",
    "(?:floor|store?y|[eé]tage|stockwerk|geschoss)(?:id|no|nr|num|number|name|level|index)?",
    &[],
);
/// Among observations this could as well be a battery's level, or a power level.
static LEVEL: Field = Field::plain("level");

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

    /// The current row's position, and its height if it has one.
    pub fn read(&self, table: &mut Table) -> Result<(Point, Option<f64>)> {
        let position = Point::new(coordinate_m(table, self.x)?, coordinate_m(table, self.y)?);
        let Some(z) = table.measured(self.z) else {
            return Ok((position, None));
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
        Ok((position, Some(z_m)))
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

/// Keeps the rows of two storeys from being taken for those of one.
pub struct OneFloor {
    /// Each column that tells the floor, with the first one that it names.
    columns: Vec<(Column, Option<String>)>,
}

impl OneFloor {
    pub fn of_anchors(table: &mut Table) -> Self {
        Self::find(table, &[&FLOOR, &LEVEL])
    }

    pub fn of_observations(table: &mut Table) -> Self {
        Self::find(table, &[&FLOOR])
    }

    fn find(table: &mut Table, fields: &[&Field]) -> Self {
        let columns = fields.iter().flat_map(|field| table.take_all(field));
        Self {
            columns: columns.map(|column| (column, None)).collect(),
        }
    }

    /// Fails if the current row is on another floor than those before it.
    pub fn check(&mut self, table: &Table) -> Result<()> {
        for (column, first) in &mut self.columns {
            let floor = table.cell(*column);
            if floor.is_empty() {
                continue;
            }
            let first = first.get_or_insert_with(|| floor.to_owned());
            let is_same_number = floor.parse::<f64>().is_ok_and(|it| first.parse() == Ok(it));
            if !first.eq_ignore_ascii_case(floor) && !is_same_number {
                let complaint = format!(
                    "but earlier rows have `{first:.40}`; a site has one floor, so make a site for \
                     each. If the column does not hold storeys, rename it"
                );
                return Err(table.cell_error(*column, complaint));
            }
        }
        Ok(())
    }
}
