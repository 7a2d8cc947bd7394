//! `plils node setup` and `forget`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use plils_protocol::link::Activity;
use plils_protocol::settings::{Identity, RoleKind, Settings};
use plils_protocol::{Key, RadioKind};
use plils_site::boards::{self, Register};
use plils_site::{Site, key};

use super::attached::Attached;
use super::flash;
use super::list::summary;
use crate::workflows::boards::Connection;
use crate::workflows::boards::nrf52::{Held, Nrf52Drive};
use crate::workflows::boards::rollout::{self, BoardRequest, PaceRequest, PlanChange, Rollout};
use crate::workflows::boards::slots::Sharers;
use crate::workflows::planning::battery;

pub fn run(
    site: &Site,
    board: Attached,
    request: &BoardRequest,
    role: Option<RoleKind>,
    image: Option<PathBuf>,
) -> Result<()> {
    let mut rollout = Rollout::new(site)?;
    let tell = |settings: &Settings, rollout: &Rollout| {
        let (role, id) = (settings.identity.role(), settings.identity.number());
        let summary = summary(settings, Some(rollout));
        writeln!(io::stdout(), "The board is {role} {id}: {summary}")
    };
    match board {
        Attached::Pico(mut board) => {
            let own = board.describe()?.role;
            ensure!(
                image.is_none() && role.is_none_or(|role| role == own),
                "this Pico is a {own}, and gets another image from `plils node flash`"
            );
            let (settings, activity) = set_up_pico(site, &mut rollout, &mut board, request)?;
            tell(&settings, &rollout)?;
            check_radio(activity)
        }
        Attached::Nrf52(drive) => {
            let settings =
                set_up_nrf52(site, &mut rollout, &drive, request, role, image.as_deref())?;
            Ok(tell(&settings, &rollout)?)
        }
    }
}

/// Says what was written, and warns of slots that are shared too closely.
pub fn tell_of_pinning(rollout: &Rollout, files: &[&str]) {
    for file in files {
        eprintln!(
            "Wrote the network's settings into {file}, so that they stay as the boards have them"
        );
    }
    if let Some(Sharers { anchors, apart_m }) = rollout.crowding() {
        let [a, b] = anchors.map(|row| &row.name);
        match apart_m {
            Some(apart_m) => eprintln!(
                "warning: {a} and {b} share a slot only {apart_m:.1} m apart, so tags between them hear neither; more slots would help"
            ),
            None => eprintln!(
                "warning: {a} and {b} share a slot, and may stand too near for that; give both a position, or raise slots"
            ),
        }
    }
}

pub fn set_up_pico(
    site: &Site,
    rollout: &mut Rollout,
    board: &mut Connection,
    request: &BoardRequest,
) -> Result<(Settings, Activity)> {
    let old = board.describe()?;
    let settings = rollout.settings(old.role, old.settings.as_ref(), request)?;
    let key = prepare(site, rollout)?;
    let status = board.store(Some((&settings, key)))?;
    rollout::enter(&site.folder, &settings, RadioKind::Nrf24)?;
    Ok((settings, status.activity))
}

/// Writes an image and the settings. With no `role`, it is that of `image`, or the board's own, or else
/// the one that `request` implies.
pub fn set_up_nrf52(
    site: &Site,
    rollout: &mut Rollout,
    drive: &Nrf52Drive,
    request: &BoardRequest,
    role: Option<RoleKind>,
    image: Option<&Path>,
) -> Result<Settings> {
    let (held, given) = (
        held_by(drive)?,
        image.map(|it| drive.firmware(it)).transpose()?,
    );
    let role = role
        .or(given.as_ref().map(|it| it.role))
        .or(held.settings().map(|it| it.identity.role()))
        .or(request.anchor.is_some().then_some(RoleKind::Reference))
        .or((request.pace != PaceRequest::default()).then_some(RoleKind::Target))
        .context("say what this nRF52840 is to be, with --role reference or --role target")?;
    let firmware = match given {
        Some(firmware) => firmware,
        None => drive.firmware(&flash::image_of(role, RadioKind::Nrf52)?)?,
    };
    ensure!(
        firmware.role == role,
        "that image is a {}'s, and not a {role}'s",
        firmware.role
    );
    let settings = rollout.settings(role, held.settings(), request)?;
    let key = prepare(site, rollout)?;
    drive.set_up(firmware, (settings.clone(), key))?;
    rollout::enter(&site.folder, &settings, RadioKind::Nrf52)?;
    if drive.fittings.led.is_none() {
        eprintln!(
            "This make of board is not known, so its LED stays dark and its DC/DC converter off"
        );
    }
    if let Identity::Target { pace, .. } = settings.identity {
        let mean_ma = battery::nrf52_ma(&rollout.schedule, pace, drive.fittings.has_coils);
        eprintln!(
            "At this pace two AA cells should last about {:.0} days; --report-every and --listen-ms change that",
            battery::life_days(mean_ma)
        );
    }
    Ok(settings)
}

/// Makes the site's files ready for a board, and gives the site's key.
fn prepare(site: &Site, rollout: &mut Rollout) -> Result<Key> {
    let (plan_change, had_key) = (rollout.plan_change(), site.existing(key::FILE).is_some());
    let (files, key) = rollout.prepare()?;
    tell_of_pinning(rollout, &files);
    if !had_key {
        let path = site.path(key::FILE);
        eprintln!(
            "Wrote the site's key into {}; keep a copy of it",
            path.display()
        );
    }
    match plan_change {
        PlanChange::First | PlanChange::None => {}
        PlanChange::OverTheAir => {
            eprintln!("[radio] has changed; the other boards will follow over the air");
        }
        PlanChange::ByCable => {
            eprintln!(
                "The network number or the uplink channels have changed; set every board up again"
            );
        }
    }
    Ok(key)
}

fn held_by(drive: &Nrf52Drive) -> Result<Held> {
    let held = drive.held()?;
    if let Held::Unknown = held {
        eprintln!(
            "warning: {} does not show the board's flash, so any id that it had stays taken in {}",
            drive.path.display(),
            boards::FILE
        );
    }
    Ok(held)
}

pub fn check_radio(activity: Activity) -> Result<()> {
    match activity {
        Activity::Failed(fault) => bail!("its settings are stored, but {fault}"),
        _ => Ok(()),
    }
}

pub fn forget(site: Option<&Site>, board: Attached) -> Result<()> {
    // Read first, so that a register that cannot be read leaves the board as it is.
    site.map(Register::read).transpose()?;
    let (name, old) = match board {
        Attached::Pico(mut board) => {
            let old = board.describe()?;
            board.store(None)?;
            (old.role.to_string(), old.settings)
        }
        Attached::Nrf52(drive) => {
            let held = held_by(&drive)?;
            drive.forget()?;
            ("board".to_owned(), held.settings().cloned())
        }
    };
    if let (Some(site), Some(settings)) = (site, old) {
        Register::update(site, |register| {
            register.remove(settings.serial);
            Ok(())
        })?;
    }
    Ok(writeln!(
        io::stdout(),
        "The {name} has no settings now, and is off the air"
    )?)
}
