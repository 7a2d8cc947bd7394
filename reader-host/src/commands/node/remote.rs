//! `plils node status`, `apply`, `pace` and `identify`, which reach boards where they hang.

use std::io::{self, Write};
use std::ops::RangeInclusive;

use anyhow::{Context, Result, bail, ensure};
use plils_engine::AnchorName;
use plils_protocol::schedule::RELAYING_SLOTS;
use plils_protocol::settings::RoleKind;
use plils_site::{Site, anchors, wording};
use ureq::Body;
use ureq::http::Method;

use super::setup::tell_of_pinning;
use crate::commands::running_reader;
use crate::ingest::devices::nrf24::{NetworkView, ReferenceState, ReferenceView};
use crate::service;
use crate::workflows::boards::rollout::{self, PaceRequest, PlanChange, Rollout};

/// More than a reader follows.
const MOST_TAGS: usize = 16_384;

fn ask(site: &Site, method: Method, path: &str) -> Result<Body> {
    let address = service::running_at(&site.folder).with_context(|| {
        let folder = site.folder.display();
        format!("boards are reached through the reader; start `plils run {folder}`")
    })?;
    running_reader::ask(site, address, method, path)
        .with_context(|| format!("the reader at {address}"))
}

fn network(site: &Site) -> Result<NetworkView> {
    let answer = ask(site, Method::GET, "/api/v1/network")?;
    Ok(serde_json::from_reader(answer.into_reader())?)
}

pub fn status(site: &Site) -> Result<()> {
    let network = network(site)?;
    let name = |it: &ReferenceView| it.anchor.clone().unwrap_or(format!("node {}", it.id));
    let width = (network.references.iter()).fold(10, |most, it| name(it).chars().count().max(most));
    let mut out = io::stdout().lock();
    writeln!(
        out,
        "{:width$}  id    state      firmware  slot  {:width$}  tries  links  relayed  dropped  late",
        "anchor", "next hop"
    )?;
    for reference in &network.references {
        let next = (network.references.iter()).find(|it| Some(it.id) == reference.next_reference);
        let next = next
            .map(name)
            .or(reference.next_receiver.map(|id| format!("receiver {id}")));
        let state = match reference.state {
            ReferenceState::Reporting => "reporting",
            ReferenceState::Awaited => "awaited",
            ReferenceState::Missing => "MISSING",
        };
        writeln!(
            out,
            "{:width$}  {:<4}  {state:9}  {:8}  {:4}  {:width$}  {:5}  {:5}  {:7}  {:7}  {}",
            name(reference),
            reference.id,
            cell(reference.firmware.as_ref()),
            cell(reference.slot),
            cell(next),
            cell(reference.route_tries.map(|it| format!("{it:.1}"))),
            cell((reference.sent > 0).then_some(reference.links.len())),
            cell(reference.relayed),
            cell(reference.dropped),
            cell(reference.late_beacons),
        )?;
    }
    for receiver in &network.receivers {
        let state = if receiver.in_step {
            "in step"
        } else {
            "searching"
        };
        writeln!(
            out,
            "Receiver {} on {} has firmware {}, is {state}, and admits {:.0}% of frames",
            cell(receiver.id),
            receiver.input,
            receiver.firmware,
            100.0 * receiver.admitted
        )?;
        if !receiver.has_site_plan {
            writeln!(out, "  Its slots, channels or h0 are not yet the site's")?;
        }
    }
    if !network.tags_to_change.is_empty() {
        writeln!(
            out,
            "Tags that have yet to change their pace: {}",
            wording::list(&network.tags_to_change)
        )?;
    }
    Ok(())
}

/// A value in a table, which may be missing.
pub fn cell(value: Option<impl ToString>) -> String {
    value.map_or("-".to_owned(), |it| it.to_string())
}

pub fn apply(site: &Site) -> Result<()> {
    let mut rollout = Rollout::new(site)?;
    let change = rollout.plan_change();
    ensure!(
        change != PlanChange::ByCable,
        "`network` and `uplink_channels` cannot change over the air, since boards find a new plan by them; change them back, or run `plils node setup` on every board"
    );
    let receivers = network(site).map(|it| it.receivers).unwrap_or_default();
    let files = rollout.apply(receivers.iter().any(|it| it.in_step && !it.has_site_plan))?;
    tell_of_pinning(&rollout, &files);
    let plan = rollout.schedule.plan();
    if plan.slots < RELAYING_SLOTS {
        eprintln!(
            "warning: with under {RELAYING_SLOTS} slots some references cannot relay to each other, so those far from a receiver may be cut off"
        );
    }
    let mut out = io::stdout();
    writeln!(
        out,
        "The boards are to have {} slots, channels {:?} and h0 {} ms, and the slots in {}",
        plan.slots,
        plan.channels,
        plan.window_ms,
        Site::ANCHORS
    )?;
    Ok(writeln!(out, "{}", what_follows(site))?)
}

pub fn pace(site: &Site, ids: &[RangeInclusive<u16>], request: PaceRequest) -> Result<()> {
    ensure!(
        request != PaceRequest::default(),
        "give --report-every, --listen-ms or both"
    );
    let count: usize = ids.iter().map(ExactSizeIterator::len).sum();
    ensure!(
        count <= MOST_TAGS,
        "that is {count} tags, and a site has at most {MOST_TAGS}"
    );
    rollout::set_paces(site, ids, request)?;
    Ok(writeln!(
        io::stdout(),
        "{count} tag(s) are to change their pace, each when it next reports\n{}",
        what_follows(site)
    )?)
}

/// A tag's id, or a range of them such as `100-250`.
pub fn tag_ids(text: &str) -> Result<RangeInclusive<u16>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (first.trim().parse(), last.trim().parse()) {
        (Ok(first @ 1..), Ok(last)) if first <= last => Ok(first..=last),
        _ => bail!("a tag's id is 1 to 65535, and a range is written as 100-250"),
    }
}

fn what_follows(site: &Site) -> &'static str {
    match service::running_at(&site.folder) {
        Some(_) => "The reader is passing that on; `plils node status` shows how far it is",
        None => "`plils run` will pass that on when it next serves this site",
    }
}

pub fn identify(site: &Site, anchor: Option<&AnchorName>, tag: Option<&str>) -> Result<()> {
    let (role, id) = match (anchor, tag) {
        (Some(name), _) => {
            let mut ids = anchors::node_ids(&site.anchors)
                .into_iter()
                .zip(&site.anchors);
            let (id, _) = (ids.find(|(_, row)| row.name == *name))
                .with_context(|| format!("{} has no anchor `{name}`", Site::ANCHORS))?;
            (RoleKind::Reference, id)
        }
        (None, Some(given)) => {
            let id = site.config.tag_id(given, || false)?.parse();
            (
                RoleKind::Target,
                id.ok()
                    .with_context(|| format!("there is no nRF24 tag `{given}`"))?,
            )
        }
        (None, None) => bail!("name the board with --anchor or --tag"),
    };
    ask(
        site,
        Method::POST,
        &format!("/api/v1/network/{role}/{id}/blink"),
    )?;
    let when = match role {
        RoleKind::Target => "from its next report on",
        _ => "in a few seconds",
    };
    Ok(writeln!(
        io::stdout(),
        "The LED of {role} {id} will flicker {when}"
    )?)
}
