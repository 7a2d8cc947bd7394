//! `plils node list`

use std::io::{self, Write};

use anyhow::{Result, ensure};
use plils_protocol::link::{Activity, Status};
use plils_protocol::settings::{Identity, Settings};
use plils_site::{Site, key};

use crate::ingest::devices::nrf24::version;
use crate::workflows::boards::Connection;
use crate::workflows::boards::rollout::Rollout;

pub fn run(site: Option<&Site>, ports: &[String]) -> Result<()> {
    let rollout = site.map(Rollout::new).transpose()?;
    let key = site.map(key::read).transpose()?.flatten();
    let width = ports.iter().map(String::len).fold(4, usize::max);
    let mut out = io::stdout().lock();
    writeln!(
        out,
        "{:width$}  role       id     firmware  radio   state",
        "port"
    )?;
    let mut problems = Vec::new();
    let mut seen: Vec<(&str, Settings)> = Vec::new();
    for port in ports {
        let status = match Connection::open(port).and_then(|mut board| board.describe()) {
            Ok(status) => status,
            Err(error) => {
                problems.push(format!("{error:#}"));
                continue;
            }
        };
        let id = status
            .settings
            .as_ref()
            .map_or("-".to_owned(), |it| it.identity.number().to_string());
        let firmware = version(status.firmware);
        let radio = if matches!(status.activity, Activity::Failed(_)) {
            "FAILED"
        } else {
            "ok"
        };
        let state = state(&status, rollout.as_ref());
        writeln!(
            out,
            "{port:width$}  {:9}  {id:5}  {firmware:8}  {radio:6}  {state}",
            status.role
        )?;

        let mut own = troubles(&status);
        own.extend(rollout.as_ref().and_then(|it| it.mismatch(&status, key)));
        if let Some(settings) = status.settings {
            let name = |it: &Settings| (it.plan.network, it.identity.role(), it.identity.number());
            let twins = seen
                .iter()
                .filter(|(_, other)| name(other) == name(&settings));
            own.extend(twins.map(|(other, _)| {
                format!("it is {} {id}, and so is the board on {other}", status.role)
            }));
            seen.push((port, settings));
        }
        problems.extend(own.iter().map(|problem| format!("{port}: {problem}")));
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
