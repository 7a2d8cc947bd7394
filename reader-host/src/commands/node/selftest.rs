//! `plils node selftest`

use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use plils_protocol::Key;
use plils_protocol::settings::RoleKind;
use plils_site::{Site, key};

use crate::commands::progress;
use crate::workflows::boards::Connection;
use crate::workflows::boards::rollout::Rollout;
use crate::workflows::boards::selftest::SelfTest;

/// Boards that have just been switched on send their first frame well within this.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub fn run(site: &Site, mut receiver: Connection, seconds: u32) -> Result<()> {
    let (status, key) = (receiver.describe()?, key::read(site)?);
    let is_receiver = status.role == RoleKind::Receiver;
    let Some(settings) = status.settings.as_ref().filter(|_| is_receiver) else {
        bail!(
            "attach a receiver that is set up, and switch on a reference and a target a metre from it"
        );
    };
    let mismatch = Rollout::new(site)?.mismatch(settings, status.key_check, key);
    ensure!(
        mismatch.is_none(),
        "the receiver: {}",
        mismatch.unwrap_or_default()
    );

    let mut test = SelfTest::new(key.unwrap_or(Key::SIMULATED));
    let bar = progress::bar("listening".to_owned(), seconds as usize);
    let mut progressed = (0, Instant::now());
    while test.seconds() < seconds {
        receiver
            .listen()?
            .iter()
            .for_each(|message| test.take(message));
        if test.seconds() > progressed.0 {
            progressed = (test.seconds(), Instant::now());
            bar.set_position(test.seconds().into());
        }
        ensure!(
            progressed.1.elapsed() < LONGEST_WAIT,
            "no frame arrives; check that a reference and a target of this site are on, and what their LEDs show"
        );
    }
    bar.finish_and_clear();

    let (findings, mut out) = (test.findings(), io::stdout().lock());
    for finding in &findings {
        let verdict = finding.advice.map_or("ok", |_| "FAILED");
        writeln!(out, "{:9}  {verdict:6}  {}", finding.name, finding.outcome)?;
    }
    let advice: Vec<_> = findings.iter().filter_map(|it| it.advice).collect();
    ensure!(advice.is_empty(), advice.join("\n       "));
    Ok(writeln!(
        out,
        "These boards keep the schedule, and lose no more than a clear channel may"
    )?)
}
