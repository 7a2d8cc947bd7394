//! The kind of readings at a site that names no device and has no input, and so is fed by others.

use plils_engine::{Kind, Model};
use plils_site::model::ModelFile;
use plils_site::{Device, Site, observations};
use strum::VariantArray;

/// The first device that gives each kind of readings.
fn stand_ins() -> Vec<Device> {
    let mut devices = Device::VARIANTS.to_vec();
    devices.dedup_by_key(|device| device.kind());
    devices
}

/// The device that stands for readings of `kind`.
pub(super) fn stand_in(kind: Kind) -> Device {
    let giving = stand_ins().into_iter().find(|device| device.kind() == kind);
    giving.unwrap_or_default()
}

/// Whether `model` takes readings of `kind`, or knows so little that it can be made again for them.
pub(super) fn can_serve(model: &Model, kind: Kind) -> bool {
    model.clone().for_kind(kind).accepts(kind)
}

/// The devices whose readings the site could use, by its model or else its survey. There are
/// several if neither tells.
pub(super) fn candidates(site: &Site, trained: Option<&ModelFile>) -> Vec<Device> {
    let mut devices = stand_ins();
    if let Some(ModelFile { model, .. }) = trained {
        devices.retain(|device| can_serve(model, device.kind()));
        devices.sort_by_key(|device| !model.accepts(device.kind()));
    }
    let surveyed = || {
        let path = site.existing(Site::SURVEY)?;
        let first = site.survey().ok().and_then(|it| it.1.into_iter().next());
        let kind = (first.map(|it| it.observation.readings.kind()))
            .or_else(|| observations::kind_of_header(&path));
        kind.map(stand_in).filter(|device| devices.contains(device))
    };
    match (devices.len() > 1).then(surveyed).flatten() {
        Some(device) => vec![device],
        None => devices,
    }
}
