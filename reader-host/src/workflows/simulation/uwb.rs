//! A simulated UWB kit behind one port, and its site.

use anyhow::{Context, Result, bail};
use plils_engine::Kind;
use plils_sim::uwb::{Board, Firmware, UwbAnchor, UwbRoom};
use plils_sim::{Point, Scenario};
use plils_site::anchors::AnchorRow;

use super::bench::{Bench, Tags};
use super::site_folder::{self, SiteFolder};
use crate::ingest::devices::uwb::Kit;
use crate::workflows::simulation::convert::{self, ranges};

/// A room whose anchors have the ids of one kit.
pub struct UwbSite {
    room: UwbRoom,
    kit: Kit,
    anchor_ids: Vec<u16>,
}

impl UwbSite {
    pub(super) fn new(scenario: &Scenario, kit: Kit, seed: u64) -> Result<Self> {
        let room = UwbRoom::new(scenario, seed)?;
        let anchors = room.anchors();
        let mut anchor_ids: Vec<u16> = (anchors.iter())
            .filter_map(|anchor| kit.id_named(&anchor.name))
            .collect();
        let is_repeated = |(index, id): (usize, &u16)| anchor_ids[..index].contains(id);
        if anchor_ids.len() < anchors.len() || anchor_ids.iter().enumerate().any(is_repeated) {
            anchor_ids = (0..).take(anchors.len()).collect();
        }
        let most = firmware(kit).max_anchor_id();
        if anchor_ids.iter().any(|&id| id > most) {
            bail!(
                "`{}` numbers its anchors 0 to {most}, which the {} of scenario {} do not fit; \
                 try uwb-room, or another --device",
                kit.device(),
                anchors.len(),
                scenario.name
            );
        }
        Ok(Self {
            room,
            kit,
            anchor_ids,
        })
    }

    /// The site's files. An anchor whose name is not its id is given that as its name.
    pub fn folder(&self) -> SiteFolder<'_> {
        let row = |(anchor, &id): (&UwbAnchor, &u16)| AnchorRow {
            name: if self.kit.id_named(&anchor.name) == Some(id) {
                anchor.name.as_str().into()
            } else {
                self.kit.spell_id(id).into()
            },
            position: Some(convert::point(anchor.at)),
            z_m: Some(anchor.z_m),
            floor: convert::floor_name(self.room.scenario(), anchor.at.floor),
            ..AnchorRow::default()
        };
        let (scenario, anchors) = (self.room.scenario(), self.room.anchors().iter());
        let mut config = site_folder::config(scenario, |index| index.to_string());
        config.insert("device".to_owned(), self.kit.device().to_string().into());
        if !firmware(self.kit).names_tags() {
            config.remove("tags");
        }
        SiteFolder {
            name: &scenario.name,
            samples: scenario.sample_count(
                self.room.survey_points().len(),
                self.room.config().rate_hz.recip(),
            ),
            anchors: anchors.zip(&self.anchor_ids).map(row).collect(),
            config,
            kind: Kind::Ranges,
            survey: Box::new(self.room.survey().map(ranges::sample)),
            test: Box::new(self.room.test_set().map(ranges::sample)),
        }
    }

    /// Switches on the kit. A tag that it does not name is known by `port_name`.
    pub fn bench(self, port_name: &str) -> Result<UwbBench> {
        let scenario = self.room.scenario();
        (scenario.tags.first())
            .with_context(|| format!("scenario {} has no `tags`", scenario.name))?;
        let firmware = firmware(self.kit);
        Ok(UwbBench {
            scenario: scenario.clone(),
            own_tag: (!firmware.names_tags()).then(|| port_name.to_owned()),
            board: Board::new(self.room, firmware, self.anchor_ids),
        })
    }
}

fn firmware(kit: Kit) -> Firmware {
    match kit {
        Kit::Dwm1001 => Firmware::Dwm1001,
        Kit::Dwm3001 => Firmware::Dwm3001,
        Kit::Trek1000 => Firmware::Trek1000,
        Kit::Arduino => Firmware::Arduino,
        Kit::Mauwb => Firmware::Mauwb,
    }
}

/// The port of a kit's anchor, or else that of the scenario's first tag.
pub struct UwbBench {
    scenario: Scenario,
    board: Board,
    /// The name of that tag, if the port is a tag's.
    own_tag: Option<String>,
}

impl Bench for UwbBench {
    fn advance(&mut self, seconds: f64) -> Vec<u8> {
        self.board.advance(seconds)
    }

    fn write(&mut self, bytes: &[u8]) {
        self.board.write(bytes);
    }
}

impl Tags for UwbBench {
    fn scenario(&self) -> &Scenario {
        &self.scenario
    }

    fn put(&mut self, index: usize, at: Point) {
        self.board.put(index, at);
    }

    fn tag_id(&self, index: usize) -> String {
        let own_tag = self.own_tag.clone().filter(|_| index == 0);
        own_tag.unwrap_or_else(|| index.to_string())
    }
}
