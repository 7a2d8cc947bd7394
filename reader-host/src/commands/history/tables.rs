//! A site's history as CSV on standard output.

use std::collections::HashMap;
use std::io::{self, StdoutLock};
use std::ops::ControlFlow;
use std::path::Path;

use anyhow::{Result, ensure};
use plils_engine::FloorName;
use plils_site::spreadsheet::escape;
use plils_site::{Site, anchors};

use super::Period;
use crate::tracking::history::{
    FILE_NAME, Filter, Floors, History, Kinds, LastPlace, Search, StoredFix,
};
use crate::tracking::{Alert, AlertEvent, Event, Notice};

const FIX_COLUMNS: [&str; 5] = ["time", "tag", "x_m", "y_m", "radius_m"];
const NOTICES_AT_ONCE: usize = 10_000;

/// A site's history, with the names that site.toml gives.
pub struct NamedHistory {
    pub history: History,
    pub site: Site,
    pub floors: Floors,
    /// The floor that is asked for.
    pub only: Option<FloorName>,
    /// The group that is.
    pub group: Option<String>,
}

impl NamedHistory {
    /// A mistake in site.toml does not keep anybody from history.
    pub fn open(folder: &Path, floor: Option<&str>, group: Option<String>) -> Result<Self> {
        let history = History::open(&folder.join(FILE_NAME))?;
        let site = Site::without_anchors(folder)
            .inspect_err(|error| eprintln!("note: tags have no names here, since {error:#}"));
        let mut site = site.unwrap_or_else(|_| Site::unread(folder));
        // Without [[floors]], the anchors tell the floors.
        let anchors = site.existing(Site::ANCHORS).map(|it| anchors::read(&it));
        site.anchors = anchors.and_then(Result::ok).unwrap_or_default();
        let floors = Floors::new(&site.layout(), &site.config.zones, history.floors()?);
        Ok(Self {
            only: floor.map(|given| floors.named(given)).transpose()?,
            site,
            history,
            floors,
            group,
        })
    }

    fn tag_id(&self, tag: Option<&str>) -> Result<Option<String>> {
        let Some(given) = tag else {
            return Ok(None);
        };
        let is_id = self.history.knows(given)?;
        let id = self.site.config.tag_id(given, || is_id)?;
        ensure!(
            self.history.knows(id)?,
            "history has no tag `{given}`; `last` lists those it has"
        );
        Ok(Some(id.to_owned()))
    }

    pub fn filter(
        &self,
        tag: Option<&str>,
        zone: Option<String>,
        period: Period,
    ) -> Result<Filter> {
        let Period { from, to } = period;
        ensure!(
            from.zip(to).is_none_or(|(from, to)| from <= to),
            "--from is later than --to"
        );
        let ever = Filter {
            zone,
            ..Filter::default()
        };
        // A zone that has been removed still has its past.
        if let Some(Err(unknown)) = ever
            .zone
            .as_ref()
            .map(|zone| self.site.config.check_zone(zone))
        {
            ensure!(!self.history.dwell(&ever, 1)?.is_empty(), unknown);
        }
        let among = Filter::of(
            &self.site.config,
            self.tag_id(tag)?.as_deref(),
            self.group.as_deref(),
        )?;
        Ok(Filter {
            tags: among.tags,
            from,
            to,
            ..ever
        })
    }

    fn table(&self, columns: &[&str]) -> Result<Table<'_>> {
        let mut csv = csv::Writer::from_writer(io::stdout().lock());
        let has_floor = !self.floors.is_empty();
        let last = has_floor.then_some(&"floor");
        csv.write_record(columns.iter().chain(&["name"]).chain(last))?;
        let tags = self.site.config.tags.iter();
        Ok(Table {
            csv,
            has_floor,
            names: tags.map(|tag| (&*tag.id, &*tag.name)).collect(),
        })
    }

    pub fn write_last(&self, filter: &Filter) -> Result<()> {
        let mut table = self.table(&[&FIX_COLUMNS[..], &["zones", "status"]].concat())?;
        let mut known = self.history.last_known(filter, usize::MAX)?;
        known.sort_by(|a, b| a.tag.cmp(&b.tag));
        let places = known.into_iter().map(LastPlace::from);
        for LastPlace { fix, zones } in places.filter(|it| it.fix.is_on(&self.floors, self.only)) {
            let zones = escape(&zones.join(" | ")).into_owned();
            table.add(
                &fix.tag,
                fix.floor,
                cells(&fix)
                    .into_iter()
                    .chain([zones, fix.status.to_owned()]),
            )?;
        }
        table.finish()
    }

    pub fn write_fixes(&self, filter: &Filter, step_s: u32) -> Result<()> {
        let mut table = self.table(&[&FIX_COLUMNS[..], &["status"]].concat())?;
        let write = |fix: StoredFix| {
            if !fix.is_on(&self.floors, self.only) {
                return ControlFlow::Continue(());
            }
            let cells = cells(&fix).into_iter().chain([fix.status.to_owned()]);
            match table.add(&fix.tag, fix.floor, cells) {
                Ok(()) => ControlFlow::Continue(()),
                Err(error) => ControlFlow::Break(error),
            }
        };
        let failure = self
            .history
            .fixes(filter, i64::from(step_s) * 1000, write)?;
        failure.map_or_else(|| table.finish(), Err)
    }

    pub fn write_dwell(&self, filter: &Filter) -> Result<()> {
        let mut table = self.table(&["tag", "zone", "visits", "time_s"])?;
        for row in (self.history).dwell_on(&self.floors, self.only, filter, usize::MAX)? {
            let (visits, time_s) = (row.visits.to_string(), format!("{:.1}", row.time_s));
            let cells = [&*escape(&row.tag), &escape(&row.zone), &visits, &time_s];
            table.add(&row.tag, row.floor, cells)?;
        }
        table.finish()
    }

    pub fn write_events(&self, mut filter: Filter) -> Result<()> {
        filter.search = (self.only).map(|it| Search::default().within(self.floors.zones_on(it)));
        self.write_notices(&filter, &["id", "time", "tag", "zone", "type", "cause"])
    }

    pub fn write_alerts(&self, mut filter: Filter) -> Result<()> {
        ensure!(
            self.only.is_none(),
            "alerts have no floor; leave --floor out"
        );
        filter.kinds = Kinds::Alerts;
        self.write_notices(
            &filter,
            &[
                "id", "time", "tag", "zone", "state", "alert", "when", "since",
            ],
        )
    }

    fn write_notices(&self, filter: &Filter, columns: &[&str]) -> Result<()> {
        let (mut table, mut after) = (self.table(columns)?, 0);
        loop {
            let notices = self.history.notices(filter, after, NOTICES_AT_ONCE)?;
            for notice in &notices {
                let (zone, rest) = particulars(notice);
                let (id, time) = (notice.id().to_string(), notice.time().to_string());
                let [tag, zone_cell] = [&**notice.tag(), zone].map(|it| escape(it).into_owned());
                let cells = [id, time, tag, zone_cell].into_iter().chain(rest);
                table.add(notice.tag(), self.floors.of_zone(zone), cells)?;
                after = notice.id();
            }
            if notices.len() < NOTICES_AT_ONCE {
                return table.finish();
            }
        }
    }
}

/// A notice's zone, and the cells that follow that.
fn particulars(notice: &Notice) -> (&str, Vec<String>) {
    match notice {
        Notice::Zone(Event { crossing, .. }) => {
            let cells: [&str; 2] = [crossing.direction.into(), crossing.cause.into()];
            (&crossing.zone, cells.map(str::to_owned).into())
        }
        Notice::Alert(AlertEvent {
            alert: Alert { state, episode, .. },
            ..
        }) => {
            let cells = [
                <&str>::from(state),
                &escape(&episode.name),
                episode.when.into(),
                &episode.since.to_string(),
            ]
            .map(str::to_owned);
            (episode.zone.as_deref().unwrap_or_default(), cells.into())
        }
    }
}

/// CSV on standard output, whose rows end with their tag's name and, if there are several, a floor.
struct Table<'a> {
    csv: csv::Writer<StdoutLock<'static>>,
    names: HashMap<&'a str, &'a str>,
    has_floor: bool,
}

impl Table<'_> {
    fn add(
        &mut self,
        tag: &str,
        floor: Option<FloorName>,
        cells: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<()> {
        for cell in cells {
            self.csv.write_field(cell)?;
        }
        let name = self.names.get(tag).copied().unwrap_or_default();
        self.csv.write_field(&*escape(name))?;
        let floor = self
            .has_floor
            .then(|| escape(&floor.unwrap_or_default()).into_owned());
        Ok(self.csv.write_record(floor)?)
    }

    fn finish(mut self) -> Result<()> {
        Ok(self.csv.flush()?)
    }
}

fn cells(fix: &StoredFix) -> [String; 5] {
    let [x_m, y_m, radius_m] =
        [fix.x_m, fix.y_m, fix.radius_m].map(|length_m| format!("{length_m:.3}"));
    [
        fix.time.to_string(),
        escape(&fix.tag).into_owned(),
        x_m,
        y_m,
        radius_m,
    ]
}
