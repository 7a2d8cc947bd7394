//! Judges real boards by what their receiver passes on: do they keep the schedule, and lose nothing?

use std::collections::BTreeMap;

use plils_protocol::frame::{Frame, Head};
use plils_protocol::link::ToReader;
use plils_protocol::report::{Report, Workload};
use plils_protocol::{Key, Level, ReferenceId, TagId};

/// Beacons in neighbouring slots have about twice this between them.
const MOST_OFFSET_US: u16 = 100;
/// Of the packets at full power, a metre away. Wi-Fi next door may take the rest.
const LEAST_BEACON_SHARE: f64 = 0.98;
/// Of frames, and of the first tries to hand them over.
const LEAST_FRAME_SHARE: f64 = 0.99;
const LEAST_FIRST_TRY_SHARE: f64 = 0.8;

/// One thing that was tested.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    /// What.
    pub name: &'static str,
    /// What was measured, and what it should be.
    pub outcome: String,
    /// What to look at, if it failed.
    pub advice: Option<&'static str>,
}

/// What has come of one tag since its first frame.
struct Tag {
    first: Head,
    last: Head,
    frames: u32,
    first_tries: u32,
    /// Packets heard at full power from each reference, and those listened for.
    heard: BTreeMap<ReferenceId, u32>,
    sent: u32,
}

/// Gathers a receiver's messages. It tells the time by its statuses, which come once a second.
pub struct SelfTest {
    key: Key,
    seconds: u32,
    worst_offset_us: u16,
    seconds_out_of_step: u32,
    /// The receiver's count of radio restarts, first and last.
    recoveries: Option<[u16; 2]>,
    tags: BTreeMap<TagId, Tag>,
    reports: Vec<Workload>,
}

impl SelfTest {
    /// For the boards that have `key`.
    pub fn new(key: Key) -> Self {
        Self {
            key,
            seconds: 0,
            worst_offset_us: 0,
            seconds_out_of_step: 0,
            recoveries: None,
            tags: BTreeMap::new(),
            reports: Vec::new(),
        }
    }

    /// How long it has been running, which is since the first frame.
    pub fn seconds(&self) -> u32 {
        self.seconds
    }

    /// Takes the receiver's next message.
    pub fn take(&mut self, message: &ToReader) {
        match message {
            ToReader::Status(status) if !self.tags.is_empty() => {
                self.seconds += 1;
                self.recoveries.get_or_insert([status.recoveries; 2])[1] = status.recoveries;
                match status.receiver {
                    // The first status tells of the time before the test.
                    Some(_) if self.seconds == 1 => {}
                    Some(it) => self.worst_offset_us = self.worst_offset_us.max(it.worst_offset_us),
                    None => self.seconds_out_of_step += 1,
                }
            }
            ToReader::Status(_) => {}
            ToReader::Delivery(delivery) => {
                let Ok(message) = delivery.message.open(delivery.epoch, &self.key) else {
                    return;
                };
                if let Ok(frame) = Frame::read(&message) {
                    self.take_frame(&frame);
                } else if let Ok(report) = Report::read(&message) {
                    self.reports.push(report.health.workload);
                }
            }
        }
    }

    fn take_frame(&mut self, Frame { head, entries }: &Frame) {
        let tag = self.tags.entry(head.id.tag).or_insert_with(|| Tag {
            first: *head,
            last: *head,
            frames: 0,
            first_tries: 0,
            heard: BTreeMap::new(),
            sent: 0,
        });
        if head.tick == tag.last.tick {
            return;
        }
        (tag.last, tag.frames) = (*head, tag.frames + 1);
        tag.first_tries += u32::from(head.retries == 0);
        tag.sent += u32::from(head.sent);
        for entry in entries {
            *tag.heard.entry(entry.reference).or_default() +=
                u32::from(entry.heard[Level::Zero.index()]);
        }
    }

    /// The verdicts. With several tags, each is that of the worst.
    pub fn findings(&self) -> Vec<Finding> {
        let worst = |part_and_whole: fn(&Tag) -> (u32, u32)| {
            let share = |(part, whole)| f64::from(part) / f64::from(u32::max(whole, 1));
            let tags = self.tags.values().map(part_and_whole);
            let worst = tags
                .min_by(|&a, &b| share(a).total_cmp(&share(b)))
                .unwrap_or_default();
            (worst.0, worst.1, share(worst))
        };
        let share =
            |name, what: &str, (part, whole, share): (u32, u32, f64), least: f64, advice| Finding {
                name,
                outcome: format!("{part} of {whole} {what} (at least {:.0}%)", 100.0 * least),
                advice: (share < least).then_some(advice),
            };
        let beacons = worst(|tag| (tag.heard.values().copied().max().unwrap_or(0), tag.sent));
        let frames = worst(|tag| {
            (
                tag.frames,
                tag.last
                    .id
                    .sequence
                    .wrapping_sub(tag.first.id.sequence)
                    .into(),
            )
        });
        let first_tries = worst(|tag| (tag.first_tries, tag.frames));
        let total = |count: fn(&Workload) -> u16| {
            self.reports
                .iter()
                .map(|it| u32::from(count(it)))
                .sum::<u32>()
        };
        let late = total(|it| it.late_beacons);
        let restarts = total(|it| it.recoveries)
            + self
                .recoveries
                .map_or(0, |[first, last]| last.wrapping_sub(first).into())
            + (self
                .tags
                .values()
                .map(|it| u32::from(it.last.recoveries.wrapping_sub(it.first.recoveries))))
            .sum::<u32>();
        vec![
            Finding {
                name: "Schedule",
                outcome: format!(
                    "beacons came within {} µs of their time (at most {MOST_OFFSET_US}), and the receiver was out of step for {} s",
                    self.worst_offset_us, self.seconds_out_of_step
                ),
                advice: (self.worst_offset_us > MOST_OFFSET_US || self.seconds_out_of_step > 0)
                    .then_some("a crystal is off by more than 60 ppm, or a processor is too slow"),
            },
            Finding {
                name: "Reference",
                outcome: format!(
                    "{} report(s) came, which tell of {late} beacon(s) left out as late",
                    self.reports.len()
                ),
                advice: match (self.reports.len(), late) {
                    (0, _) => Some("the reference cannot reach the receiver; bring them nearer"),
                    (_, 0) => None,
                    _ => Some("the reference's processor or SPI bus is too slow"),
                },
            },
            share(
                "Beacons",
                "packets at full power were heard",
                beacons,
                LEAST_BEACON_SHARE,
                "check the supply and capacitors of the reference and the target, and keep them a metre apart",
            ),
            share(
                "Frames",
                "arrived",
                frames,
                LEAST_FRAME_SHARE,
                "check the supply and capacitors of the target and the receiver",
            ),
            share(
                "Hops",
                "frames were acknowledged at the first try",
                first_tries,
                LEAST_FIRST_TRY_SHARE,
                "the receiver answers too late, or Wi-Fi covers the uplink channels",
            ),
            Finding {
                name: "Radios",
                outcome: format!("{restarts} restart(s)"),
                advice: (restarts > 0)
                    .then_some("a module loses its settings; check its supply and wires"),
            },
        ]
    }
}
