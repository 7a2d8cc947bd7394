//! A simulated room as a site folder.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use crc::{CRC_32_ISO_HDLC, Crc};
use plils_engine::{Kind, Sample};
use plils_protocol::radio_config::RadioConfig;
use plils_sim::{Conditions, Room, Scenario};
use plils_site::anchors::{self, AnchorRow};
use plils_site::config::BrokerUrl;
use plils_site::observations::{Columns, ObservationWriter};
use plils_site::{Change, Site};
use toml::{Table, toml};

use crate::workflows::simulation::convert;

const DATA_FILES: [&str; 3] = [Site::ANCHORS, Site::SURVEY, Site::TEST];
/// Opens `site.toml`, followed by a checksum of all that was written.
const STAMP: &str =
    "# Simulated. While this checksum fits, `plils sim` may replace the site's files: ";

/// What goes into a site folder.
pub struct SiteFolder<'a> {
    /// The scenario's name.
    pub name: &'a str,
    /// About how many observations the survey and the test set have together.
    pub samples: usize,
    /// The rows of `anchors.csv`, which the samples refer to.
    pub anchors: Vec<AnchorRow>,
    /// The content of `site.toml`.
    pub config: Table,
    /// What the samples hold.
    pub kind: Kind,
    /// The rows of `survey.csv`.
    pub survey: Box<dyn Iterator<Item = Sample> + 'a>,
    /// The rows of `test.csv`.
    pub test: Box<dyn Iterator<Item = Sample> + 'a>,
}

impl<'a> SiteFolder<'a> {
    /// The site of an nRF24 room, with counts from the fast path.
    pub fn of_room(room: &'a Room) -> Result<Self> {
        const AS_SURVEYED: &Conditions = &Conditions {
            gain_db: 0.0,
            dead_anchors: Vec::new(),
        };
        let row = |anchor: &plils_sim::Anchor| AnchorRow {
            name: anchor.name.as_str().into(),
            position: Some(convert::point(anchor.at)),
            node_id: Some(anchor.node_id),
            slot: Some(anchor.slot),
            node_radio: anchor.radio,
            floor: convert::floor_name(room.scenario(), anchor.at.floor),
            ..AnchorRow::default()
        };
        let mut config = config(room.scenario(), |index| (index + 1).to_string());
        let radio = RadioConfig::exactly(room.schedule().plan());
        config.insert("radio".to_owned(), Table::try_from(radio)?.into());
        Ok(Self {
            name: &room.scenario().name,
            samples: room
                .scenario()
                .sample_count(room.survey_points().len(), room.window_s()),
            anchors: room.anchors().iter().map(row).collect(),
            config,
            kind: Kind::Counts,
            survey: Box::new(room.survey().map(convert::sample)),
            test: Box::new(room.test_set(AS_SURVEYED).map(convert::sample)),
        })
    }

    /// Has the site's reader listen for its device on the broker at `url`. No password is written.
    pub fn listen_on(&mut self, url: &BrokerUrl) {
        let mut mqtt = toml! { url = (url.to_string()) };
        mqtt.extend(
            url.username
                .clone()
                .map(|it| ("username".to_owned(), it.into())),
        );
        let input = Table::from_iter(
            self.config
                .get("device")
                .map(|it| ("device".to_owned(), it.clone())),
        );
        self.config.insert("mqtt".to_owned(), mqtt.into());
        self.config.insert("inputs".to_owned(), vec![input].into());
    }

    /// Writes the files, calling `progress` for each sample. It replaces only what it wrote itself
    /// and nobody has changed since.
    pub fn write(self, folder: &Path, progress: impl Fn()) -> Result<()> {
        fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let mut change = Change::begin(folder)?;
        let mut site = Site::unread(folder);
        let existing = DATA_FILES
            .into_iter()
            .chain([Site::CONFIG])
            .find_map(|name| site.existing(name));
        if let Some(path) = existing.filter(|_| !is_untouched(&site)) {
            bail!(
                "{} is part of a site that was made or changed by other means; choose another folder, or remove this one",
                path.display()
            );
        }
        anchors::stage(&mut change, &site.path(Site::ANCHORS), &self.anchors)?;
        site.anchors = self.anchors;
        site.config = self.config.clone().try_into()?;
        let layout = site.layout();
        for (name, samples) in [(Site::SURVEY, self.survey), (Site::TEST, self.test)] {
            change.write(&site.path(name), |file| {
                let mut writer = ObservationWriter::new(file, Columns::of(self.kind, &layout))?;
                for sample in samples {
                    writer.sample(&layout, &sample)?;
                    progress();
                }
                writer.flush()
            })?;
        }
        let config = self.config.to_string();
        let stamp = stamp(&config, |name| change.staged(&site.path(name)))?;
        change.write(&site.path(Site::CONFIG), |file| {
            Ok(write!(file, "{stamp}\n{config}")?)
        })?;
        change.commit()
    }
}

/// The name, outline, floors, zones and tag names of `scenario`, as `site.toml` has them.
pub fn config(scenario: &Scenario, tag_id: impl Fn(usize) -> String) -> Table {
    let corners = |[left, bottom]: [f64; 2], [right, top]: [f64; 2]| {
        [[left, bottom], [right, bottom], [right, top], [left, top]]
            .map(Vec::from)
            .to_vec()
    };
    let zones = scenario.all_rooms().map(|(floor, room)| {
        let corners = corners([room.min.x_m, room.min.y_m], [room.max.x_m, room.max.y_m]);
        let mut zone = toml! { name = (room.name.as_str()) corners = corners };
        if scenario.floor_count() > 1 {
            zone.insert("floor".to_owned(), scenario.floor_name(floor).into());
        }
        zone
    });
    let floors = (0..scenario.floor_count()).filter(|_| scenario.floor_count() > 1);
    let floors = floors.map(|floor| {
        let elevation_m = (scenario.elevation_m(floor) * 1000.0).round() / 1000.0;
        toml! { name = (scenario.floor_name(floor)) elevation_m = elevation_m }
    });
    let tags = scenario.tags.iter().enumerate().map(|(index, tag)| {
        toml! { id = (tag_id(index)) name = (tag.name.as_str()) }
    });
    let mut config =
        toml! { name = (scenario.name.as_str()) outline = (corners([0.0; 2], scenario.size_m)) };
    for (key, tables) in [
        ("floors", floors.collect()),
        ("zones", zones.collect::<Vec<_>>()),
        ("tags", tags.collect()),
    ] {
        if !tables.is_empty() {
            config.insert(key.to_owned(), tables.into());
        }
    }
    config
}

fn stamp(config: &str, path_of: impl Fn(&str) -> PathBuf) -> Result<String> {
    let crc = Crc::<u32>::new(&CRC_32_ISO_HDLC);
    let mut digest = crc.digest();
    digest.update(config.as_bytes());
    for name in DATA_FILES {
        digest.update(&fs::read(path_of(name))?);
    }
    Ok(format!("{STAMP}{:08x}", digest.finalize()))
}

fn is_untouched(site: &Site) -> bool {
    let text = fs::read_to_string(site.path(Site::CONFIG)).unwrap_or_default();
    let (first_line, config) = text.split_once('\n').unwrap_or_default();
    first_line.starts_with(STAMP)
        && stamp(config, |name| site.path(name)).is_ok_and(|stamp| stamp == first_line)
}
