//! A site's floors, from the files that name them, and the column that tells a row's floor.

use anyhow::{Error, Result};
use plils_engine::{Floor, FloorName, Layout, MAX_FLOORS};

use crate::anchors::plain_name;
use crate::config::Config;
use crate::header::{Column, Field};
use crate::table::Table;
use crate::wording::quoted_list;

/// The storey that a row is on.
pub(crate) static FLOOR: Field = Field::new(
    "floor",
    "(?:floor|store?y|[eé]tage|stockwerk|geschoss)(?:id|no|nr|num|number|name|level|index)?",
    &[],
);
/// Among observations this could as well be a battery's level, or a power level.
static LEVEL: Field = Field::plain("level");

/// The floors that a file may name.
#[derive(Clone, Debug, Default)]
pub(crate) struct FloorRoster {
    names: Vec<FloorName>,
    /// How many there may come to be.
    most: usize,
}

impl FloorRoster {
    /// These floors, and any others that a file names.
    pub fn open(names: impl IntoIterator<Item = FloorName>) -> Self {
        let mut roster = Self {
            names: Vec::new(),
            most: MAX_FLOORS,
        };
        for name in names.into_iter().filter_map(FloorName::given) {
            _ = roster.resolve(name);
        }
        roster
    }

    /// These floors alone. Where there is only one, a file may call it anything.
    pub fn closed(names: impl IntoIterator<Item = FloorName>) -> Self {
        let names = Vec::from_iter(names);
        match names.len() {
            0 | 1 => Self {
                names: Vec::new(),
                most: 1,
            },
            most => Self { names, most },
        }
    }

    /// The floors of `[[floors]]`, or any if there is no such table.
    pub fn of_config(config: &Config) -> Self {
        match &config.floors[..] {
            [] => Self::open([]),
            listed => Self::closed(listed.iter().map(|floor| floor.name)),
        }
    }

    pub fn of_layout(layout: &Layout) -> Self {
        Self::closed(layout.floors.iter().map(|floor| floor.name))
    }

    /// Allows no further floors.
    pub fn close(&mut self) {
        self.most = self.names.len();
    }

    pub fn has_floors(&self) -> bool {
        self.names.len() > 1
    }

    pub fn may_be_several(&self) -> bool {
        self.most > 1
    }

    /// The roster's own spelling of `name`, or why there is no such floor.
    pub fn resolve(&mut self, name: FloorName) -> Result<FloorName, String> {
        if let Some(&known) = self.names.iter().find(|&&known| known == name) {
            return Ok(known);
        }
        if self.names.len() < self.most {
            self.names.push(name);
            return Ok(name);
        }
        Err(match (self.most, &self.names[..]) {
            (1, [first]) => format!(
                "but earlier rows have `{first}`, and the site has one floor. List its floors as \
                 [[floors]] in site.toml and train again, or rename the column if it does not hold storeys"
            ),
            (MAX_FLOORS, _) => format!("but a site has at most {MAX_FLOORS} floors"),
            (_, names) => format!("but the floors are {}", quoted_list(names)),
        })
    }

    /// The name that a layout has for a floor of this roster.
    pub fn in_layout(&self, name: FloorName) -> FloorName {
        if self.has_floors() {
            name
        } else {
            FloorName::default()
        }
    }

    /// The floors for a layout. Those that `config` does not list are in the order of their
    /// numbers, or else as they were first named.
    pub fn floors(&self, config: &Config) -> Vec<Floor> {
        let floor = |name: FloorName| {
            let listed = config.floor(name);
            Floor {
                name,
                outline: config.outline_of(name).cloned(),
                elevation_m: listed.and_then(|it| it.elevation_m),
            }
        };
        if !self.has_floors() {
            return vec![floor(FloorName::default())];
        }
        let mut names = self.names.clone();
        if config.floors.is_empty() && names.iter().all(|name| name.number().is_some()) {
            let number = |name: &FloorName| name.number().unwrap_or_default();
            names.sort_by(|a, b| number(a).total_cmp(&number(b)));
        }
        names.into_iter().map(floor).collect()
    }
}

/// The column of a table that tells each row's floor, if it has one.
pub(crate) struct FloorColumn(Option<Column>);

impl FloorColumn {
    pub fn of_anchors(table: &mut Table) -> Result<Self> {
        match table.optional(&FLOOR)? {
            None => table.optional(&LEVEL).map(Self),
            found => Ok(Self(found)),
        }
    }

    pub fn of_observations(table: &mut Table) -> Result<Self> {
        table.optional(&FLOOR).map(Self)
    }

    /// The complaint about the current row, should it need a floor and have none.
    pub fn lack(&self, table: &Table) -> Option<Error> {
        let column = self.0.filter(|&it| table.cell(it).is_empty())?;
        Some(table.cell_error(
            column,
            "but the site has several floors, so an anchor with a position needs one",
        ))
    }

    /// The current row's floor, which is empty if it names none.
    pub fn read(&self, table: &Table, roster: &mut FloorRoster) -> Result<FloorName> {
        let Some(column) = table.filled(self.0) else {
            return Ok(FloorName::default());
        };
        let name = plain_name(table.name(column)?).parse();
        let name = name.map_err(|error| format!("but {error}"));
        (name.and_then(|name| roster.resolve(name)))
            .map_err(|complaint| table.cell_error(column, complaint))
    }
}
