//! How the floor was used, as a report and as a table.

use std::collections::HashMap;
use std::io::Write;

use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use maud::{Markup, html};
use plils_engine::{Bounds, Layout, Point, Tag};
use plils_site::config::Zone;
use plils_site::spreadsheet::escape;

use super::Subject;
use super::chart::colour_of;
use super::map::Map;
use crate::ingest::time::Utc;
use crate::tracking::usage::{Figures, FloorUsage, Usage};
use crate::workflows::floor;

/// A parked tag heats its square a thousand times as much as a passing one, so the bands widen.
/// Each has its least time in seconds.
const BANDS: [(f64, &str, &str); 6] = [
    (0.0, "under 5 s", "#ffeda0"),
    (5.0, "5 s", "#fed976"),
    (30.0, "30 s", "#feb24c"),
    (120.0, "2 min", "#fd8d3c"),
    (600.0, "10 min", "#e31a1c"),
    (3600.0, "1 h or more", "#800026"),
];
/// More colours than this cannot be told apart, so they get no legend.
const MOST_IN_LEGEND: usize = 10;
const TERMS: [(&str, &str); 5] = [
    (
        "Distance",
        "How far a tag travelled. The jitter of its positions is left out, and so is any move that is smaller than their uncertainty.",
    ),
    (
        "Moving and idle",
        "The time on the move and at rest. A pause of under ten seconds counts as moving, and time in which a tag was not located counts as neither.",
    ),
    (
        "Visits",
        "The stays in a zone, each from an entry to its exit. For a tag, they are those in all zones.",
    ),
    (
        "Occupancy",
        "The share of the period in which a zone held at least one tag. For a tag, it is the share in which the tag was located.",
    ),
    ("Most tags", "The most tags that were in a zone at once."),
];

/// What the report shows.
pub struct UsageReport<'a> {
    /// The figures and drawings.
    pub usage: &'a Usage,
    /// The site's floors and anchors.
    pub layout: &'a Layout,
    /// Its zones.
    pub zones: &'a [Zone],
    /// The tag, the group and the floor that were asked for.
    pub selection: [Option<&'a str>; 3],
    /// The viewer's time zone, in which the period is given.
    pub time_zone: &'a TimeZone,
}

impl UsageReport<'_> {
    /// The maps of each floor, and the tables.
    pub fn render(&self, subject: Subject) -> Markup {
        let usage = self.usage;
        let selection = ["tag", "group", "floor"].into_iter().zip(self.selection);
        let body = html! {
            p {
                "From " (self.time(usage.from)) " to " (self.time(usage.to))
                @if let Some(name) = self.time_zone.iana_name() { " (" (name) ")" }
                @for (kind, name) in selection { @if let Some(name) = name { ", " (kind) " " strong { (name) } } }
                "."
            }
            @if usage.tags.is_empty() { p.shortfall { "History has no fix in this period." } }
            @for floor in &usage.floors { (self.maps(floor).unwrap_or_default()) }
            (table("Tags", &usage.tags))
            (table("Zones", &usage.zones))
            (table("Each tag in each zone", &usage.stays))
        };
        super::document("Usage", subject, body, &TERMS)
    }

    fn time(&self, time: Utc) -> Markup {
        let local = Timestamp::from_millisecond(time.unix_ms)
            .map(|it| it.to_zoned_datetime(self.time_zone.clone()));
        let text = local.map(|it| it.strftime("%a %Y-%m-%d %H:%M %Z").to_string());
        html! { time datetime=(time) { (text.unwrap_or_default()) } }
    }

    fn maps(&self, drawn: &FloorUsage) -> Option<Markup> {
        let (name, side) = (
            drawn.floor.unwrap_or_default(),
            Point::new(1.0, 1.0) * self.usage.cell_m,
        );
        let squares = drawn.heat.iter().map(|&[x_m, y_m, time_s]| {
            let (min, band) = (
                Point::new(x_m, y_m),
                BANDS.iter().rfind(|it| it.0 <= time_s),
            );
            (
                Bounds {
                    min,
                    max: min + side,
                },
                band.unwrap_or(&BANDS[0]).2,
            )
        });
        let corners = || squares.clone().flat_map(|(it, _)| [it.min, it.max]);
        let outline = floor::outline(self.layout, name, corners())?;
        // A stray fix far outside must not shrink the floor to a dot.
        let reach = outline.bounds().widened(outline.bounds().breadth_m() / 2.0);
        let near = corners().filter(|&it| reach.contains(it));
        let view = Bounds::around(near.chain(outline.corners().iter().copied()))?;
        let map = Map::new(&outline, view, 860.0);
        let zones = html! { @for zone in self.zones.iter().filter(|it| it.is_on(name)) { (map.zone(&zone.name, &zone.area)) } };
        let heat = map.rectangles(
            squares
                .clone()
                .filter(|(it, _)| view.contains(it.min) && view.contains(it.max)),
        );

        let walkers = Vec::from_iter(
            self.usage
                .tags
                .iter()
                .filter(|it| it.travel.distance_m > 0.0),
        );
        let colours: HashMap<Option<&Tag>, _> = (walkers.iter().enumerate())
            .map(|(index, it)| (it.tag.as_ref(), colour_of(index)))
            .collect();
        let paths = html! {
            @for path in &drawn.paths {
                @let corners = path.corners.iter().map(|&[x_m, y_m]| Point::new(x_m, y_m));
                path.way stroke=[colours.get(&Some(&path.tag))] d=(map.line(corners)) {}
            }
        };
        let on_floor = drawn
            .floor
            .map(|it| format!(" on {it}"))
            .unwrap_or_default();
        Some(html! {
            h2 { "Heat map" (on_floor) }
            p { "The time that tags spent in each square of " (self.usage.cell_m) " m." }
            (map.draw("Heat map of the time spent", heat, zones.clone()))
            (legend(BANDS.iter().map(|&(_, label, colour)| (label, colour))))
            @if !drawn.paths.is_empty() {
                h2 { "Paths" (on_floor) }
                @if self.usage.paths_cut { p { "Only the latest paths of each tag are drawn." } }
                (map.draw("The paths of the tags", paths, zones))
                @if walkers.len() <= MOST_IN_LEGEND {
                    (legend(walkers.iter().map(|it| (label(it), &*colours[&it.tag.as_ref()]))))
                }
            }
        })
    }
}

fn legend<'a>(entries: impl Iterator<Item = (&'a str, &'a str)>) -> Markup {
    html! { p.legend { @for (label, colour) in entries { span { span.swatch style=(format!("background:{colour}")) {} (label) } " " } } }
}

fn label(row: &Figures) -> &str {
    row.name
        .as_deref()
        .or(row.tag.as_deref())
        .unwrap_or_default()
}

fn duration(time_s: f64) -> String {
    match time_s.round() as u64 {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..3600 => format!("{} min {:02} s", seconds / 60, seconds % 60),
        seconds => format!("{} h {:02} min", seconds / 3600, seconds / 60 % 60),
    }
}

fn table(heading: &str, rows: &[Figures]) -> Markup {
    let Some(first) = rows.first() else {
        return html! {};
    };
    let (has_tag, has_zone) = (first.tag.is_some(), first.zone.is_some());
    let has_group = !has_zone && rows.iter().any(|it| it.group.is_some());
    let columns = |row: &Figures| {
        let all = [
            (has_tag, "Tag", label(row).to_owned()),
            (has_group, "Group", row.group.clone().unwrap_or_default()),
            (
                has_zone,
                "Zone",
                row.zone.as_deref().unwrap_or_default().to_owned(),
            ),
            (true, "Distance", format!("{:.0} m", row.travel.distance_m)),
            (true, "Moving", duration(row.travel.moving_s)),
            (true, "Idle", duration(row.travel.idle_s)),
            (true, "Visits", row.visits.to_string()),
            (true, "Occupancy", format!("{:.0}%", 100.0 * row.occupancy)),
            (!has_tag, "Most tags", row.most_tags.to_string()),
        ];
        let shown = all
            .into_iter()
            .enumerate()
            .filter(|(_, (is_shown, ..))| *is_shown);
        shown.map(|(index, (_, heading, text))| (index > 2, heading, text))
    };
    html! {
        h2 { (heading) }
        table.figures {
            tr { @for (is_number, heading, _) in columns(first) { th.number[is_number] { (heading) } } }
            @for row in rows {
                tr { @for (is_number, heading, text) in columns(row) { td.number[is_number] data-heading=(heading) { (text) } } }
            }
        }
    }
}

/// Writes all figures as one table. A row with no zone is of the whole site, and one with no tag is
/// of all tags.
pub fn write_usage_csv(usage: &Usage, has_floors: bool, out: impl Write) -> Result<()> {
    const COLUMNS: [&str; 12] = [
        "tag",
        "zone",
        "distance_m",
        "moving_s",
        "idle_s",
        "visits",
        "occupied_s",
        "occupancy",
        "most_tags",
        "group",
        "name",
        "floor",
    ];
    let (mut csv, width) = (
        csv::Writer::from_writer(out),
        COLUMNS.len() - usize::from(!has_floors),
    );
    csv.write_record(&COLUMNS[..width])?;
    for row in usage.rows() {
        let text = |text: Option<&str>| escape(text.unwrap_or_default()).into_owned();
        let cells = [
            text(row.tag.as_deref()),
            text(row.zone.as_deref()),
            format!("{:.1}", row.travel.distance_m),
            format!("{:.1}", row.travel.moving_s),
            format!("{:.1}", row.travel.idle_s),
            row.visits.to_string(),
            format!("{:.1}", row.occupied_s),
            format!("{:.4}", row.occupancy),
            row.most_tags.to_string(),
            text(row.group.as_deref()),
            text(row.name.as_deref()),
            text(row.floor.as_deref()),
        ];
        csv.write_record(&cells[..width])?;
    }
    Ok(csv.flush()?)
}
