//! A plan in words, for the terminal and the report alike.

use plils_protocol::schedule::RELAYING_SLOTS;
use plils_site::Device;

use super::battery::BATTERY_MAH;
use super::uplink::PLANNED_LOAD;
use super::{
    AirTime, Equipment, KitBudget, MIN_ANCHORS, Network, Plan, PlannedFloor, PlannedTags, Price,
    ScannerBudget, Uplink, routes,
};

/// To be shown with every plan.
pub const CAVEAT: &str = "This is a model of an open floor, not a measurement: walls, shelves and \
    your own radios will differ. Try one room before you buy for a building.";

/// A shortfall is in capitals, so that it stands out in a terminal.
const NO_FIT: &str = "DO NOT FIT";
/// So little of a floor may be without a route, since 99% of frames still arrive.
const MOST_UNSERVED_SHARE: f64 = 0.01;
/// A tag's id has 16 bits, and counts from 1.
const MOST_TAG_IDS: u32 = u16::MAX as u32;

/// What a plan says on one topic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// The topic.
    pub heading: &'static str,
    /// What it says, without a full stop.
    pub text: String,
    /// Whether it says that the plan does not do what was asked.
    pub is_shortfall: bool,
}

impl Finding {
    fn new(heading: &'static str, text: String) -> Self {
        Self {
            heading,
            text,
            is_shortfall: false,
        }
    }

    fn shortfall(heading: &'static str, text: String) -> Self {
        Self {
            is_shortfall: true,
            ..Self::new(heading, text)
        }
    }
}

impl Plan {
    /// What the plan says of one floor.
    pub fn findings_of(&self, floor: &PlannedFloor) -> Vec<Finding> {
        let (error, loss) = (&floor.error, &floor.error.worst_loss);
        let [with_m, without_m] = loss.place_error_m;
        let anchors = self.anchors_on(floor.name).len();
        let name = (floor.name.given()).map_or(String::new(), |name| format!("{name}: "));
        let size = format!("{name}{}", self.size(floor.outline.area_m2(), anchors));
        vec![
            if anchors < MIN_ANCHORS.into() {
                let text = format!("{size}, which are TOO FEW; a floor needs {MIN_ANCHORS}");
                Finding::shortfall("Floor", text)
            } else {
                Finding::new("Floor", size)
            },
            Finding::new(
                "Error",
                format!(
                    "{:.2} m on average, and over {:.2} m on the worst tenth of the floor",
                    error.mean_m, error.p90_m
                ),
            ),
            Finding::new(
                "Worst to lose",
                format!(
                    "{}: the average becomes {:.2} m, and near {} {with_m:.2} m becomes {without_m:.2} m",
                    self.anchors[loss.anchor].anchor, loss.mean_m, loss.place
                ),
            ),
        ]
    }

    /// What the plan says of the site as a whole, topic by topic. A site with one floor has the
    /// findings of that here too.
    pub fn findings(&self) -> Vec<Finding> {
        let mut findings = match &self.floors[..] {
            [only] => self.findings_of(only),
            floors => vec![self.totals(floors)],
        };
        match &self.equipment {
            Equipment::Network(network) => {
                let Network {
                    air_time, uplink, ..
                } = network;
                findings.extend([
                    Finding::new("Beacons", self.beacons(air_time)),
                    self.air_time(air_time, uplink),
                    Finding::new("Receivers", receivers(uplink)),
                    routes(uplink),
                ]);
                findings.extend(slots(air_time, uplink));
                findings.extend(network.tag_groups.iter().map(battery));
                findings.push(price(network.price));
            }
            Equipment::Kit(kit) => {
                findings.extend([self.capacity(kit), Finding::new("Ports", self.ports(kit))]);
            }
            Equipment::Scanners(scanners) => {
                findings.extend([reports(scanners), price(scanners.price)]);
            }
        }
        findings.push(self.survey());
        findings
    }

    /// Each way in which it does not do what was asked, on any floor.
    pub fn shortfalls(&self) -> Vec<Finding> {
        let floors = self.floors.iter().filter(|_| self.floors.len() > 1);
        let findings = floors
            .flat_map(|it| self.findings_of(it))
            .chain(self.findings());
        findings.filter(|it| it.is_shortfall).collect()
    }

    /// How many of what to buy.
    pub fn parts(&self) -> Vec<(usize, &'static str)> {
        let (anchors, tags) = (self.anchors.len(), self.tags as usize);
        match &self.equipment {
            Equipment::Network(Network { uplink, .. }) => {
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
            Equipment::Kit(kit) => {
                let wired = kit.wired_anchors.len();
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
                parts.into_iter().filter(|part| part.0 > 0).collect()
            }
            Equipment::Scanners(_) => vec![
                (anchors, "ESP32 board of one make, within reach of Wi-Fi"),
                (anchors, "USB power supply, for a scanner"),
                (
                    tags,
                    "Bluetooth beacon, unless the tag is a phone or a watch",
                ),
            ],
        }
    }

    fn size(&self, area_m2: f64, anchors: usize) -> String {
        let origin = if self.proposed {
            "proposed"
        } else {
            "as placed"
        };
        format!("{area_m2:.0} m² with {anchors} anchors, {origin}")
    }

    fn totals(&self, floors: &[PlannedFloor]) -> Finding {
        let area_m2: f64 = floors.iter().map(|it| it.outline.area_m2()).sum();
        let weighted = floors
            .iter()
            .map(|it| it.error.mean_m * it.outline.area_m2() / area_m2);
        let text = format!(
            "{} floors and {}; the error is {:.2} m on average",
            floors.len(),
            self.size(area_m2, self.anchors.len()),
            weighted.sum::<f64>()
        );
        Finding::new("Site", text)
    }

    fn survey(&self) -> Finding {
        let minutes = (self.survey_s / 60.0).ceil();
        let time = if minutes < 120.0 {
            format!("{minutes} minutes")
        } else {
            format!("{:.0} hours", minutes / 60.0)
        };
        let need = match self.equipment {
            Equipment::Network(_) | Equipment::Scanners(_) => "",
            Equipment::Kit(_) => "; optional with UWB",
        };
        let points = self.survey_points();
        Finding::new("Survey", format!("{points} points, about {time}{need}"))
    }

    fn capacity(&self, kit: &KitBudget) -> Finding {
        let (device, tags, most_tags) = (kit.device, self.tags, kit.most_tags);
        let mut text = format!("`{device}` serves {most_tags} tag(s); ");
        text += &if tags <= most_tags {
            format!("each of yours can have {:.1} rounds a second", kit.rate_hz)
        } else {
            format!("your {tags} {NO_FIT}")
        };
        let anchors = self.anchors.len();
        let exceeded = kit.most_anchors.filter(|&most| anchors > most);
        if let Some(most) = exceeded {
            text += &format!(". It serves {most} anchors; your {anchors} {NO_FIT}");
        }
        Finding {
            is_shortfall: tags > most_tags || exceeded.is_some(),
            ..Finding::new("Capacity", text)
        }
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
            air.slots, air.channels, air.packets_per_level, air.listen_ms
        )
    }

    fn air_time(&self, air: &AirTime, uplink: &Uplink) -> Finding {
        let (tags, most_tags) = (self.tags, air.most_tags);
        if tags > MOST_TAG_IDS {
            let text = format!("a network has {MOST_TAG_IDS} ids for tags; your {tags} {NO_FIT}");
            return Finding::shortfall("Air time", text);
        }
        let sent = format!("{tags} tag(s) send {:.1} frames a second", air.frames_per_s);
        let room = format!("have room for {most_tags} tags that report in every window");
        if uplink.has_room() {
            return Finding::new("Air time", format!("{sent}; these receivers {room}"));
        }
        let text = format!(
            "{sent}, which {NO_FIT} with any number of receivers; these {room}. Let tags report \
             less often"
        );
        Finding::shortfall("Air time", text)
    }
}

fn receivers(uplink: &Uplink) -> String {
    format!(
        "{}; the busiest gets {:.1} messages a second, {:.0}% of what it can take (plans keep to {:.0}%)",
        uplink.receivers.len(),
        uplink.busiest_per_s,
        100.0 * uplink.load,
        100.0 * PLANNED_LOAD
    )
}

fn routes(uplink: &Uplink) -> Finding {
    let stranded = match uplink.stranded_anchors {
        0 if uplink.unserved_share <= MOST_UNSERVED_SHARE => {
            let hops = uplink.most_hops;
            let text = format!("about {hops} hop(s) from the furthest anchor to a receiver");
            return Finding::new("Routes", text);
        }
        0 => String::new(),
        anchors => format!("{anchors} anchor(s) and "),
    };
    let text = format!(
        "the anchors are TOO FAR APART: {stranded}{:.0}% of the floor would have no route to a \
         receiver. A hop is good for {:.1} m, so add anchors",
        100.0 * uplink.unserved_share,
        routes::reach_m(0.0)
    );
    Finding::shortfall("Routes", text)
}

/// Too few slots do no harm where every anchor reaches a receiver itself.
fn slots(air: &AirTime, uplink: &Uplink) -> Option<Finding> {
    let text = format!(
        "with {} slots some anchors CANNOT RELAY to each other; set slots = {RELAYING_SLOTS} in [radio]",
        air.slots
    );
    (!air.can_relay && uplink.most_hops > 1).then(|| Finding::shortfall("Slots", text))
}

fn battery(tags: &PlannedTags) -> Finding {
    let decimals = usize::from(tags.battery_days < 10.0);
    let text = format!(
        "about {:.decimals$} days from {BATTERY_MAH} mAh for {} tag(s) that report every {} s, at a Pico's assumed {:.1} mA, or {:.0} days with an nRF52840",
        tags.battery_days, tags.count, tags.period_s, tags.total_ma, tags.nrf52_battery_days
    );
    Finding::new("Battery", text)
}

fn reports(scanners: &ScannerBudget) -> Finding {
    let condition = match scanners.device {
        Device::Openmqttgateway => ", if it is set to scan without a pause",
        _ => "",
    };
    let text = format!(
        "each scanner reports a tag about every {} s{condition}; that is up to {:.1} messages a second",
        scanners.report_s, scanners.reports_per_s
    );
    Finding::new("Reports", text)
}

fn price(price: Price) -> Finding {
    let text = format!(
        "roughly ${} to ${} for the boards and their power",
        price.least_usd, price.most_usd
    );
    Finding::new("Price", text)
}
