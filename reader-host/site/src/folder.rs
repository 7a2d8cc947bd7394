//! A site: a folder of files with fixed names.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use plils_engine::{Anchor, Layout, Model, Sample};
use plils_protocol::radio_config::Channels;
use plils_protocol::schedule::{Schedule, spread_over};

use crate::anchors::{self, AnchorRow};
use crate::boards::Register;
use crate::config::{self, Config};
use crate::floors::FloorRoster;
use crate::observations::{self, Roster, Scope};
use crate::survey::floor_in;
use crate::table::Notes;
use crate::wording::quoted_list;
use crate::{Change, read_text, read_whole};

/// A site's settings and anchors. Its survey and model are read when needed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Site {
    /// Where its files are.
    pub folder: PathBuf,
    /// `site.toml`, or the defaults if there is none.
    pub config: Config,
    /// `anchors.csv`, or nothing if there is none.
    pub anchors: Vec<AnchorRow>,
}

impl Site {
    /// The name of the file of anchors.
    pub const ANCHORS: &str = "anchors.csv";
    /// The name of the file of settings.
    pub const CONFIG: &str = "site.toml";
    /// The name of the survey.
    pub const SURVEY: &str = "survey.csv";
    /// The name of the test set.
    pub const TEST: &str = "test.csv";
    /// The name of the model.
    pub const MODEL: &str = "model.plils";

    /// The name of the baseline of its links.
    pub const BASELINE: &str = "baseline.csv";

    /// Reads the site in `folder`.
    pub fn open(folder: &Path) -> Result<Self> {
        ensure!(
            folder.is_dir(),
            "{} is not a folder; a site is a folder with {} and {}",
            folder.display(),
            Self::ANCHORS,
            Self::SURVEY
        );
        let (site, notes) = read_whole(folder, || Self::read(folder))?;
        notes.log();
        Ok(site)
    }

    /// Begins a change to the site in `folder`, and gives the site as it is now.
    pub fn change(folder: &Path) -> Result<(Self, Change)> {
        let change = Change::begin(folder)?;
        Ok((Self::read(folder)?.0, change))
    }

    /// What files are read against for the model at `path`. Recordings and tests may have anchors
    /// that the site around it has been given since it was trained.
    pub fn scope_of_model<'a>(path: &Path, model: &'a Model) -> Scope<'a> {
        // A model is complete in itself, so it needs no site, nor one that is in order.
        let beside = || {
            let site = Self::unread(std::path::absolute(path).ok()?.parent()?);
            anchors::read_with_notes(&site.existing(Self::ANCHORS)?, FloorRoster::open([])).ok()
        };
        let rows = beside().into_iter().flat_map(|(rows, _)| rows);
        let others = rows.map(|row| anchors::plain_name(&row.name)).collect();
        Scope {
            layout: model.layout(),
            rooms: model.rooms(),
            others,
        }
    }

    /// The site in `folder` with no settings or anchors, for finding its files.
    pub fn unread(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            ..Self::default()
        }
    }

    /// The site in `folder` with its settings alone, for work on which anchors have no bearing.
    pub fn without_anchors(folder: &Path) -> Result<Self> {
        let mut site = Self::unread(folder);
        if let Some(path) = site.existing(Self::CONFIG) {
            site.set_config(&read_text(&path, config::MAX_FILE_MB)?)?;
        }
        Ok(site)
    }

    /// Takes `text` as its site.toml.
    pub fn set_config(&mut self, text: &str) -> Result<()> {
        /// What a count chose from when boards.toml had version 1. Such a site's boards and survey
        /// are on these, and its next set-up writes them into site.toml as a list.
        const FIRST_CHANNELS: [u8; 8] = [2, 13, 24, 35, 47, 58, 69, 80];
        self.config = Config::parse(&self.path(Self::CONFIG), text)?;
        if let Some(Channels::Count(count @ 1..=8)) = self.config.radio.channels
            && Register::read(self).is_ok_and(|register| register.has_first_channels)
        {
            let list = spread_over(FIRST_CHANNELS, count.into()).to_vec();
            self.config.radio.channels = Some(Channels::List(list));
        }
        Ok(())
    }

    /// The text of `site.toml` as it is now, which is empty if there is none.
    pub fn config_text(&self) -> Result<String> {
        let path = self.existing(Self::CONFIG);
        path.map_or(Ok(String::new()), |it| read_text(&it, config::MAX_FILE_MB))
    }

    fn read(folder: &Path) -> Result<(Self, Notes)> {
        let (mut site, mut notes) = (Self::without_anchors(folder)?, Notes::default());
        if let Some(path) = site.existing(Self::ANCHORS) {
            (site.anchors, notes) =
                anchors::read_with_notes(&path, FloorRoster::of_config(&site.config))?;
        }
        Ok((site, notes))
    }

    /// What people call it: its name, or else its folder's.
    pub fn title(&self) -> String {
        self.config.name.clone().unwrap_or_else(|| {
            let folder = self.folder.canonicalize().unwrap_or_default();
            (folder.file_name()).map_or("a site".into(), |name| name.display().to_string())
        })
    }

    /// The site's file `name` in whatever letter case it was saved, if there is one.
    pub fn existing(&self, name: &str) -> Option<PathBuf> {
        Some(self.folder.join(name))
            .filter(|path| path.exists())
            .or_else(|| {
                let mut entries = self.folder.read_dir().ok()?.flatten();
                Some(
                    entries
                        .find(|entry| entry.file_name().eq_ignore_ascii_case(name))?
                        .path(),
                )
            })
    }

    /// Where the site's file `name` is, or would be.
    pub fn path(&self, name: &str) -> PathBuf {
        self.existing(name)
            .unwrap_or_else(|| self.folder.join(name))
    }

    /// The anchors, in file order, and the floors. A survey may name more of both.
    pub fn layout(&self) -> Layout {
        self.layout_with(&self.floor_roster())
    }

    /// The same, with the anchors and floors that a model has from a survey where the site lists none.
    pub fn layout_beside(&self, trained: &Layout) -> Layout {
        let mut floors = self.floor_roster();
        for name in trained.floors.iter().filter_map(|floor| floor.name.given()) {
            _ = floors.resolve(name);
        }
        let mut layout = self.layout_with(&floors);
        if self.anchors.is_empty() {
            layout.anchors.clone_from(&trained.anchors);
            for floor in layout.floors.iter_mut().filter(|it| it.outline.is_none()) {
                floor.outline = trained.outline(floor.name).cloned();
            }
        }
        layout
    }

    /// The floors that site.toml lists, or else those that the anchors stand on.
    fn floor_roster(&self) -> FloorRoster {
        if self.config.floors.is_empty() {
            FloorRoster::open(self.anchors.iter().map(|row| row.floor))
        } else {
            FloorRoster::of_config(&self.config)
        }
    }

    fn layout_with(&self, floors: &FloorRoster) -> Layout {
        // Anchors that name no floor at all are from before site.toml listed more than one.
        let is_of_one_floor = self.anchors.iter().all(|row| row.floor.is_empty());
        let first = self.config.floors.first().filter(|_| is_of_one_floor);
        let anchor = |row: &AnchorRow| Anchor {
            name: row.name.clone(),
            position: row.position,
            z_m: row.z_m,
            floor: floors.in_layout(first.map_or(row.floor, |floor| floor.name)),
            radio: row.node_radio,
        };
        Layout {
            anchors: self.anchors.iter().map(anchor).collect(),
            floors: floors.floors(&self.config),
        }
    }

    /// Refuses a zone on a floor that `layout`, which is this site's, does not have.
    pub fn check_zones(&self, layout: &Layout) -> Result<()> {
        let floors = || quoted_list(layout.floors.iter().map(|floor| floor.name));
        for zone in self.config.zones.iter().filter(|it| !it.floor.is_empty()) {
            ensure!(
                !layout.has_floors() || layout.floor_index(zone.floor).is_some(),
                "{}: the zone `{}` is on floor `{}`, but the floors are {}",
                self.path(Self::CONFIG).display(),
                zone.name,
                zone.floor,
                floors()
            );
        }
        Ok(())
    }

    /// The schedule that the site's nRF24 nodes keep.
    pub fn schedule(&self) -> Result<Schedule> {
        self.schedule_for(self.anchors.len())
    }

    /// The one that they would keep with so many anchors.
    pub fn schedule_for(&self, anchors: usize) -> Result<Schedule> {
        let schedule = self.config.radio.schedule(anchors);
        schedule.with_context(|| format!("{}, [radio]", self.path(Self::CONFIG).display()))
    }

    /// The survey, which is empty if there is none, and the layout that its anchor ids refer to.
    /// Without `anchors.csv` the anchors are those that the survey names, and without `[[floors]]`
    /// its floors count too.
    ///
    /// The layout is read again with the survey, since anchors may have been renamed meanwhile.
    pub fn survey(&self) -> Result<(Layout, Vec<Sample>)> {
        read_whole(&self.folder, || {
            let Some(path) = self.existing(Self::SURVEY) else {
                return Ok((self.layout(), Vec::new()));
            };
            let site = Self::read(&self.folder)?.0;
            let mut roster =
                Roster::of(Scope::from(&site.layout()).with_rooms(&site.config.rooms()));
            (roster.is_open, roster.floors) = (site.anchors.is_empty(), site.floor_roster());
            // Anchors on several floors list them as surely as site.toml does, and a slip makes no new one.
            if roster.floors.has_floors() {
                roster.floors.close();
            }
            let mut contents = observations::read_with(&path, &mut roster)?;
            let mut layout = site.layout_with(&roster.floors);
            if roster.is_open {
                layout.anchors = roster.into_anchors();
            }
            // A survey from when the site had one floor names none. Training refuses a row
            // that lacks its floor among others.
            let is_of_one_floor =
                !layout.has_floors() || contents.samples.iter().all(|it| it.floor.is_empty());
            if is_of_one_floor && layout.has_floors() && !contents.samples.is_empty() {
                let (path, first) = (path.display(), layout.floors[0].name);
                tracing::warn!(
                    "{path} has no column `floor`, so all of it is taken to be on `{first}`"
                );
            }
            for sample in contents.samples.iter_mut().filter(|_| is_of_one_floor) {
                sample.floor = floor_in(&layout, sample.floor);
            }
            Ok((layout, contents.samples))
        })
    }
}
