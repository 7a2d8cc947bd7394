//! A model as files hold it, apart from the working types so that those can change.
//!
//! [`mod@format`] is frozen. [`convert`] goes to and from the working types, and stops compiling
//! when one of them, or a constant that gives stored numbers their meaning, no longer matches it.
//! [`check`] refuses content that locating could not cope with.
//!
//! A new method adds a variant at the end of an enum of the format. Any other change is a new
//! version, with its own types beside these and its own folder of fixtures in `tests/stored`.

mod check;
mod convert;
mod format;

use plils_protocol::{Level, RadioKind};
use serde::{Deserialize, Serialize};

pub use self::check::InvalidModel;
use self::convert::Convert;
use crate::{Layout, Model};

/// A model as every version of the model file holds it. Its postcard form is frozen.
#[derive(Serialize, Deserialize)]
pub struct StoredModel(format::Model);

/// What a model's survey found, from version 2 on. Version 1 has none, which is the default.
#[derive(Default, Serialize, Deserialize)]
pub struct StoredFindings(Vec<format::Suspicion>);

/// A model's further floors, from version 3 on. Earlier ones have none, which is the default.
#[derive(Default, Serialize, Deserialize)]
pub struct StoredFloors(Option<format::Floors>);

/// A model's rooms, from version 4 on. Earlier ones have none, which is the default.
#[derive(Default, Serialize, Deserialize)]
pub struct StoredRooms(format::Rooms);

/// The power levels of a model's anchors, from version 5 on. In earlier ones all have an nRF24's, which
/// is the default.
#[derive(Default, Serialize, Deserialize)]
pub struct StoredLevels(format::Levels);

impl StoredLevels {
    fn of(layout: &Layout) -> Self {
        let others = layout.iter().filter(|(_, it)| it.radio != RadioKind::Nrf24);
        let levels = others.map(|(id, it)| (id.0, levels_dbm(it.radio)));
        Self(format::Levels(levels.collect()))
    }

    fn give_to(self, layout: &mut Layout) -> Result<(), InvalidModel> {
        let Self(format::Levels(levels)) = self;
        for (anchor, dbm) in levels {
            let radio = RadioKind::ALL.into_iter().find(|&it| levels_dbm(it) == dbm);
            let (anchor, radio) = (layout.anchors.get_mut(usize::from(anchor)).zip(radio))
                .ok_or(InvalidModel::Senseless("power levels"))?;
            anchor.radio = radio;
        }
        Ok(())
    }
}

fn levels_dbm(radio: RadioKind) -> [i8; 4] {
    Level::ALL.map(|level| radio.dbm(level))
}

/// The parts of a model, in the order in which versions of the file brought them.
pub type StoredParts = (
    StoredModel,
    StoredFindings,
    StoredFloors,
    StoredRooms,
    StoredLevels,
);

impl Model {
    /// The model in the form in which it is written.
    pub fn to_stored(&self) -> StoredParts {
        let mut further: Vec<_> = self.floors.store();
        let ((first, fitted), layout) = (further.remove(0), &*self.layout);
        let model = format::Model {
            method: self.method.name().to_owned(),
            variant: self.variant.0.clone().into_iter().collect(),
            layout: layout.store(),
            fitted,
        };
        let floors = layout.has_floors().then(|| format::Floors {
            floors: layout.floors.store(),
            of_anchors: layout.anchors.iter().map(|it| it.floor.store()).collect(),
            first,
            further,
        });
        (
            StoredModel(model),
            StoredFindings(self.findings.store()),
            StoredFloors(floors),
            StoredRooms(format::Rooms {
                rooms: self.rooms.iter().map(Convert::store).collect(),
                shares_by_room: self.shares_by_room.clone(),
            }),
            StoredLevels::of(layout),
        )
    }

    /// The model that was read, if it makes sense. Locating with one that does cannot panic.
    pub fn from_stored(parts: StoredParts) -> Result<Self, InvalidModel> {
        let (StoredModel(model), StoredFindings(findings), StoredFloors(floors), rooms, levels) =
            parts;
        let StoredRooms(format::Rooms {
            rooms,
            mut shares_by_room,
        }) = rooms;
        let method = (model.method.parse()).map_err(|_| InvalidModel::UnknownMethod)?;
        let (mut layout, mut stored) = (
            Layout::load(model.layout)?,
            vec![(String::new(), model.fitted)],
        );
        levels.give_to(&mut layout)?;
        if let Some(floors) = floors {
            layout.floors = Convert::load(floors.floors)?;
            check::require(
                layout.has_floors() && floors.of_anchors.len() == layout.anchors.len(),
                "floors",
            )?;
            for (anchor, floor) in layout.anchors.iter_mut().zip(floors.of_anchors) {
                anchor.floor = Convert::load(floor)?;
            }
            stored[0].0 = floors.first;
            stored.extend(floors.further);
        }
        shares_by_room.resize(stored.len(), 0.0);
        check::require(
            shares_by_room.iter().all(|it| (0.0..=1.0).contains(it)),
            "rooms",
        )?;
        check::layout(&layout, &findings)?;
        for (floor, fitted) in &stored {
            check::fitted(method, fitted, &layout, Convert::load(floor.clone())?)?;
        }
        Ok(Self {
            method,
            variant: model.variant.into_iter().collect(),
            layout: layout.into(),
            rooms: Vec::load(rooms)?.into(),
            floors: Convert::load(stored)?,
            shares_by_room,
            findings: Convert::load(findings)?,
        })
    }
}
