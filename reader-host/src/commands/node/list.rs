//! `plils node list`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use plils_protocol::link::{Activity, Status};
use plils_protocol::settings::{Identity, RoleKind, Settings};
use plils_site::{Site, key};

use super::attached;
use super::remote::cell;
use crate::ingest::devices::nrf24::version;
use crate::workflows::boards::Connection;
use crate::workflows::boards::nrf52::Held;
use crate::workflows::boards::rollout::Rollout;

/// One board.
struct Row {
    role: Option<RoleKind>,
    settings: Option<Settings>,
    key_check: Option<u32>,
    firmware: String,
    radio: &'static str,
    state: String,
    troubles: Vec<String>,
}

impl Row {
    fn of_port(port: &str, rollout: Option<&Rollout>) -> Result<Self> {
        let status = Connection::open(port)?.describe()?;
        let has_failed = matches!(status.activity, Activity::Failed(_));
        Ok(Self {
            role: Some(status.role),
            key_check: status.key_check,
            firmware: version(status.firmware),
            radio: if has_failed { "FAILED" } else { "ok" },
            state: state(&status, rollout),
            troubles: troubles(&status),
            settings: status.settings,
        })
    }

    fn of_drive(drive: &Path, rollout: Option<&Rollout>) -> Result<Self> {
        let (settings, key, summary) = match attached::nrf52(drive)?.held()? {
            Held::Unknown => (None, None, "which does not show its settings".to_owned()),
            Held::Nothing => (None, None, "not set up".to_owned()),
            Held::Settings(settings, key) => (
                Some(settings.clone()),
                Some(key),
                summary(&settings, rollout),
            ),
        };
        Ok(Self {
            role: settings.as_ref().map(|it| it.identity.role()),
            settings,
            key_check: key.map(|it| it.check()),
            firmware: "-".to_owned(),
            radio: "-",
            state: format!("an nRF52840 in boot mode, {summary}"),
            troubles: Vec::new(),
        })
    }
}

pub fn run(site: Option<&Site>, (ports, drives): (Vec<String>, Vec<PathBuf>)) -> Result<()> {
    let rollout = site.map(Rollout::new).transpose()?;
    let (rollout, key) = (rollout.as_ref(), site.map(key::read).transpose()?.flatten());
    let drives_shown = drives.iter().map(|it| it.display().to_string());
    let places = Vec::from_iter(ports.iter().cloned().chain(drives_shown));
    let rows = (ports.iter().map(|it| Row::of_port(it, rollout)))
        .chain(drives.iter().map(|it| Row::of_drive(it, rollout)));
    let width = places.iter().map(String::len).fold(4, usize::max);
    let mut out = io::stdout().lock();
    writeln!(
        out,
        "{:width$}  role       id     firmware  radio   state",
        "port"
    )?;
    let mut problems = Vec::new();
    let mut seen: Vec<(&str, Settings)> = Vec::new();
    for (place, row) in places.iter().zip(rows) {
        let mut row = match row {
            Ok(row) => row,
            Err(error) => {
                problems.push(format!("{error:#}"));
                continue;
            }
        };
        let (role, id) = (
            cell(row.role),
            cell(row.settings.as_ref().map(|it| it.identity.number())),
        );
        writeln!(
            out,
            "{place:width$}  {role:9}  {id:5}  {:8}  {:6}  {}",
            row.firmware, row.radio, row.state
        )?;
        if let Some(settings) = row.settings {
            (row.troubles)
                .extend(rollout.and_then(|it| it.mismatch(&settings, row.key_check, key)));
            let name = |it: &Settings| (it.plan.network, it.identity.role(), it.identity.number());
            let twins = seen
                .iter()
                .filter(|(_, other)| name(other) == name(&settings));
            row.troubles
                .extend(twins.map(|(other, _)| {
                    format!("it is {role} {id}, and so is the board on {other}")
                }));
            seen.push((place, settings));
        }
        problems.extend(
            row.troubles
                .iter()
                .map(|problem| format!("{place}: {problem}")),
        );
    }
    ensure!(problems.is_empty(), problems.join("\n       "));
    Ok(())
}

fn state(status: &Status, rollout: Option<&Rollout>) -> String {
    let activity = match status.activity {
        _ if status.settings.is_none() => "not set up",
        _ if status.key_check.is_none() => "off the air until it is set up again, for its key",
        Activity::InStep => "in step",
        Activity::Failed(_) => "off the air",
        Activity::Starting | Activity::NotSetUp | Activity::Searching => "searching",
    };
    let mut remarks = vec![activity.to_owned()];
    remarks.extend(
        status
            .settings
            .as_ref()
            .map(|settings| summary(settings, rollout)),
    );
    let counts = [
        (u32::from(status.recoveries), "radio restarts"),
        (status.dropped, "messages dropped"),
    ];
    remarks.extend(
        counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("{what}: {count}")),
    );
    remarks.join(", ")
}

pub fn summary(settings: &Settings, rollout: Option<&Rollout>) -> String {
    let plan = &settings.plan;
    let own = match (settings.identity, settings.schedule()) {
        (Identity::Reference { id, slot }, _) => {
            let anchor = rollout.and_then(|rollout| rollout.anchor(id.get()));
            let place = anchor.map(|row| format!("{}, ", row.describe()));
            format!(
                "{}slot {slot} of {}, ",
                place.unwrap_or_default(),
                plan.slots
            )
        }
        (Identity::Target { pace, .. }, Ok(schedule)) => format!(
            "listens {} ms in every {} ms, ",
            u32::from(pace.counted_sweeps(&schedule)) * plan.sweep_ticks(),
            pace.period_ms(plan)
        ),
        _ => String::new(),
    };
    format!(
        "{own}network {}, channels {:?}, h0 {} ms",
        plan.network, plan.channels, plan.window_ms
    )
}

fn troubles(status: &Status) -> Vec<String> {
    let fault = match status.activity {
        Activity::Failed(fault) => Some(fault.to_string()),
        _ => None,
    };
    let clash = status
        .suspects
        .clash
        .map(|id| format!("it has heard that two boards are reference {id}"));
    let other_plan = status.suspects.other_plan.map(|id| {
        format!("it hears reference {id}, whose slots, channels or h0 differ from its own")
    });
    let other_key = (status.suspects.other_key).map(|id| {
        format!("it hears a board that claims to be reference {id}, and has another key")
    });
    [fault, clash, other_plan, other_key]
        .into_iter()
        .flatten()
        .collect()
}
