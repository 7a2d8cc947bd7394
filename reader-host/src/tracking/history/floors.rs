//! The floors of what is stored. A fix has its own, and an event or a visit has that of its zone.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Result, bail};
use plils_engine::{FloorName, Layout};
use plils_site::config::Zone;
use plils_site::wording::quoted_list;
use rusqlite::{Connection, OptionalExtension, params};

use super::{Dwell, Filter, History, HistoryError};

/// The floors that a site has or had, and the floor of each of its zones.
#[derive(Clone, Debug, Default)]
pub struct Floors {
    names: Vec<FloorName>,
    /// Empty for a zone that reaches through all floors.
    of_zones: HashMap<Arc<str>, FloorName>,
}

impl Floors {
    /// Those of a site with `layout` and `zones`, whose history has the floors `stored`.
    pub fn new(layout: &Layout, zones: &[Zone], stored: Vec<FloorName>) -> Self {
        let present = layout.floors.iter().filter_map(|floor| floor.name.given());
        let (mut names, mut seen): (Vec<_>, _) = (present.chain(stored).collect(), HashSet::new());
        names.retain(|&name| seen.insert(name));
        let zones = zones.iter().filter(|_| !names.is_empty());
        Self {
            of_zones: zones.map(|zone| (zone.name.clone(), zone.floor)).collect(),
            names,
        }
    }

    /// Whether the site has never had more than one.
    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    /// The lowest, on which the fixes are from when the site had one floor.
    pub fn first(&self) -> Option<FloorName> {
        self.names.first().copied()
    }

    /// The floor that is called `given`.
    pub fn named(&self, given: &str) -> Result<FloorName> {
        match given.parse().ok().filter(|name| self.names.contains(name)) {
            Some(name) => Ok(name),
            None if self.is_empty() => bail!("there is no floor `{given}`; the site has only one"),
            None => {
                let listed = quoted_list(&self.names);
                bail!("there is no floor `{given}`; the site has {listed}")
            }
        }
    }

    /// The floor of a zone that is on just one.
    pub fn of_zone(&self, zone: &str) -> Option<FloorName> {
        self.of_zones.get(zone)?.given()
    }

    /// The zones that are on `floor`, or reach through it.
    pub fn zones_on(&self, floor: FloorName) -> HashSet<Arc<str>> {
        let zones = self.of_zones.iter();
        let on_it = zones.filter(|&(_, &it)| it.is_empty() || it == floor);
        on_it.map(|(zone, _)| zone.clone()).collect()
    }
}

impl History {
    /// The floors on which fixes have been stored.
    pub fn floors(&self) -> Result<Vec<FloorName>, HistoryError> {
        let floors = self.numbered_floors()?.into_iter();
        Ok(floors.filter_map(|(_, name)| name.given()).collect())
    }

    /// The numbers by which fixes refer to floors, in order, each with its name.
    pub fn numbered_floors(&self) -> Result<Vec<(i64, FloorName)>, HistoryError> {
        match self.version {
            ..3 => Ok(vec![Default::default()]),
            _ => Ok(numbered(&self.db)?),
        }
    }

    /// Like [`Self::dwell`], with each zone's floor, and only for the zones on the floor `only`.
    pub fn dwell_on(
        &self,
        floors: &Floors,
        only: Option<FloorName>,
        filter: &Filter,
        most: usize,
    ) -> Result<Vec<Dwell>, HistoryError> {
        let zones = only.map(|floor| floors.zones_on(floor));
        let mut rows = self.dwell(filter, only.map_or(most, |_| usize::MAX))?;
        rows.retain(|row| zones.as_ref().is_none_or(|it| it.contains(&*row.zone)));
        rows.truncate(most);
        for row in &mut rows {
            row.floor = floors.of_zone(&row.zone);
        }
        Ok(rows)
    }
}

fn numbered(db: &Connection) -> rusqlite::Result<Vec<(i64, FloorName)>> {
    db.prepare("SELECT id, name FROM floors ORDER BY id")?
        .query_map([], |row| Ok((row.get(0)?, super::query::parsed(row, 1)?)))?
        .collect()
}

/// The number of the floor with this name, which is added if it is new.
pub(super) fn id(db: &Connection, floor: FloorName) -> rusqlite::Result<i64> {
    let mut known = db.prepare_cached("SELECT id FROM floors WHERE name = ?1 LIMIT 1")?;
    match known.query_one([&*floor], |row| row.get(0)).optional()? {
        Some(id) => Ok(id),
        None => {
            let sql = "INSERT INTO floors (name) VALUES (?1) RETURNING id";
            db.query_one(sql, [&*floor], |row| row.get(0))
        }
    }
}

/// Gives floors their new names all at once, so that two can swap theirs.
pub(super) fn rename(db: &Connection, names: &[(FloorName, FloorName)]) -> rusqlite::Result<()> {
    for (id, name) in numbered(db)? {
        if let Some((_, new)) = names.iter().find(|(old, _)| *old == name) {
            let sql = "UPDATE floors SET name = ?2 WHERE id = ?1";
            db.execute(sql, params![id, &**new])?;
        }
    }
    Ok(())
}
