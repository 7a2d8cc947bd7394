//! A plan in words, for the terminal and the report alike.

use super::{AirTime, KitBudget, Network, Plan, Uplink};

/// To be shown with every plan.
pub const CAVEAT: &str = "This is a model of an open floor, not a measurement: walls, shelves and \
    your own radios will differ. Try one room before you buy for a building.";

/// How a finding says that the plan falls short, in capitals for the terminal's sake.
const NO_FIT: &str = "DO NOT FIT";
const HOLES: &str = " STILL LEAVE HOLES";

/// Whether one of [`Plan::findings`] says that the plan does not do what was asked.
pub fn is_shortfall(finding: &str) -> bool {
    finding.contains(NO_FIT) || finding.contains(HOLES)
}

impl Plan {
    /// Headings, each with what the plan says on it.
    pub fn findings(&self) -> Vec<(&'static str, String)> {
        let (error, loss) = (&self.error, &self.error.worst_loss);
        let [with_m, without_m] = loss.place_error_m;
        let origin = if self.proposed {
            "proposed"
        } else {
            "as placed"
        };
        let mut findings = vec![
            (
                "Floor",
                format!(
                    "{:.0} m² with {} anchors, {origin}",
                    self.outline.area_m2(),
                    self.anchors.len()
                ),
            ),
            (
                "Error",
                format!(
                    "{:.2} m on average, and over {:.2} m on the worst tenth of the floor",
                    error.mean_m, error.p90_m
                ),
            ),
            (
                "Worst to lose",
                format!(
                    "{}: the average becomes {:.2} m, and near {} {with_m:.2} m becomes {without_m:.2} m",
                    self.anchors[loss.anchor].anchor, loss.mean_m, loss.place
                ),
            ),
        ];
        if let Some(Network { air_time, uplink }) = &self.network {
            findings.extend([
                ("Beacons", self.beacons(air_time)),
                ("Air time", self.air_time(air_time)),
                ("Receivers", receivers(uplink)),
            ]);
        }
        if let Some(kit) = &self.kit {
            findings.extend([("Capacity", self.capacity(kit)), ("Ports", self.ports(kit))]);
        }
        let minutes = (self.survey_s / 60.0).ceil();
        let time = if minutes < 120.0 {
            format!("{minutes} minutes")
        } else {
            format!("{:.0} hours", minutes / 60.0)
        };
        let need = if self.network.is_some() {
            ""
        } else {
            "; optional with UWB"
        };
        findings.push((
            "Survey",
            format!("{} points, about {time}{need}", self.survey_points),
        ));
        findings
    }

    /// How many of what to buy.
    pub fn parts(&self) -> Vec<(usize, &'static str)> {
        let (anchors, tags) = (self.anchors.len(), self.tags as usize);
        let Some(Network { uplink, .. }) = &self.network else {
            let wired = self.kit.as_ref().map_or(0, |kit| kit.wired_anchors.len());
            let (loose_tags, wired_tags) = if wired > 0 { (tags, 0) } else { (0, tags) };
            let parts = [
                (anchors + tags, "UWB board of one kit"),
                (anchors - wired, "USB power supply, for an anchor"),
                (loose_tags, "battery, for a tag"),
                (
                    wired,
                    "USB cable, from an anchor to the reader or a forwarder",
                ),
                (
                    wired_tags,
                    "USB cable, from a tag to the reader or a forwarder",
                ),
                (
                    wired_tags,
                    "small computer with a battery, as the forwarder of a tag that roams",
                ),
            ];
            return parts.into_iter().filter(|part| part.0 > 0).collect();
        };
        let boards = anchors + tags + uplink.receivers.len();
        vec![
            (boards, "Raspberry Pi Pico"),
            (
                boards,
                "nRF24L01+ module of one make, with no amplifier on anchors and tags",
            ),
            (boards, "10 µF and 100 nF capacitor, for a module's supply"),
            (anchors, "USB power supply, for an anchor"),
            (tags, "battery, for a tag"),
            (
                uplink.receivers.len(),
                "USB cable, from a receiver to the reader or a forwarder",
            ),
        ]
    }

    fn capacity(&self, kit: &KitBudget) -> String {
        let (device, tags, most_tags) = (kit.device, self.tags, kit.most_tags);
        let mut text = format!("`{device}` serves {most_tags} tag(s); ");
        text += &if tags <= most_tags {
            format!("each of yours can have {:.1} rounds a second", kit.rate_hz)
        } else {
            format!("your {tags} {NO_FIT}")
        };
        let anchors = self.anchors.len();
        if let Some(most) = kit.most_anchors.filter(|&most| anchors > most) {
            text += &format!(". It serves {most} anchors; your {anchors} {NO_FIT}");
        }
        text
    }

    fn ports(&self, kit: &KitBudget) -> String {
        let names = (kit.wired_anchors.iter()).map(|&index| &*self.anchors[index].anchor);
        match &*names.collect::<Vec<_>>().join(", ") {
            "" => "one for each tag, since only a tag has its ranges".to_owned(),
            names => format!("plug in {names}, to hear of a tag anywhere on the floor"),
        }
    }

    fn beacons(&self, air: &AirTime) -> String {
        let shared = if self.anchors.len() > air.slots.into() {
            "shared "
        } else {
            ""
        };
        format!(
            "{} {shared}slots on {} channel(s); a tag listens for {} packets per anchor and level in {} ms",
            air.slots, air.channels, air.packets_per_level, air.h0_ms
        )
    }

    fn air_time(&self, air: &AirTime) -> String {
        let (tags, most) = (self.tags, air.most_tags);
        let budget = format!(
            "each tag takes {} ms of {} ms, so {most} fit",
            air.tag_ms, air.h0_ms
        );
        if tags <= most.into() {
            return format!(
                "{budget}; yours use {:.0}% of that",
                100.0 * f64::from(tags) / f64::from(most)
            );
        }
        // A sixth of a window is kept for the receivers' clocks.
        let needed_ms = (u64::from(tags) * u64::from(air.tag_ms) * 6).div_ceil(500) * 100;
        if needed_ms > plils_protocol::schedule::MAX_WINDOW_MS.into() {
            format!("{budget}; your {tags} {NO_FIT} at any h0")
        } else {
            format!("{budget}; your {tags} {NO_FIT} unless [radio] has h0_ms = {needed_ms}")
        }
    }
}

fn receivers(uplink: &Uplink) -> String {
    let holes = if uplink.is_whole() { "" } else { HOLES };
    format!(
        "{}{holes}, missing {:.1}% of frames on average and {:.1}% at the worst place",
        uplink.receivers.len(),
        100.0 * uplink.mean_loss,
        100.0 * uplink.worst_loss
    )
}
