//! The serial port of a UWB kit in a simulated room.

use std::fmt::Write;

use super::room::{Ranged, UwbRoom};
use crate::scenario::Tag;
use crate::{Point, Route, SimRng};

const DWM1001_BANNER: &str =
    "\r\n DWM1001 TWR Real Time Location System\r\n\r\n Help      :  ? or help\r\n\r\n";
const DWM1001_PROMPT: &str = "dwm> ";
/// What a DWM1001 answers to text while its shell is closed.
const DWM1001_REFUSAL: &str = "\x40\x01\x01";
/// Longer than any command.
const MAX_TYPED: usize = 64;

/// What a board runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Firmware {
    /// A DWM1001 tag. It is silent until its shell is opened and told `lec`.
    Dwm1001,
    /// A DWM3001CDK tag that starts as the initiator.
    Dwm3001,
    /// A TREK1000 anchor, or a clone's with eight ranges.
    Trek1000,
    /// An arduino-dw1000 tag.
    Arduino,
    /// A MaUWB anchor.
    Mauwb,
}

impl Firmware {
    /// Whether the port tells of every tag by number, rather than of the first alone.
    pub fn names_tags(self) -> bool {
        matches!(self, Self::Trek1000 | Self::Mauwb)
    }

    /// The highest id that an anchor can have.
    pub fn max_anchor_id(self) -> u16 {
        if self == Self::Trek1000 { 7 } else { u16::MAX }
    }

    /// How many anchors a round has room for. The nearest are chosen.
    fn slots(self) -> usize {
        match self {
            Self::Dwm1001 | Self::Arduino => 4,
            Self::Dwm3001 | Self::Trek1000 | Self::Mauwb => 8,
        }
    }
}

/// The state of a DWM1001's shell.
#[derive(Debug, Default)]
struct Shell {
    is_open: bool,
    is_streaming: bool,
    typed: String,
    last_byte: u8,
}

/// The board that is plugged in.
#[derive(Debug)]
pub struct Board {
    room: UwbRoom,
    firmware: Firmware,
    anchor_ids: Vec<u16>,
    routes: Vec<Route>,
    rng: SimRng,
    time_s: f64,
    rounds: u32,
    shell: Shell,
    output: String,
}

impl Board {
    /// Switches on a kit whose anchors have these ids, in the room's order.
    ///
    /// # Panics
    /// If there is not one id for each anchor, at most [`Firmware::max_anchor_id`].
    pub fn new(room: UwbRoom, firmware: Firmware, anchor_ids: Vec<u16>) -> Self {
        assert_eq!(anchor_ids.len(), room.anchors().len());
        assert!(anchor_ids.iter().all(|&id| id <= firmware.max_anchor_id()));
        let mut rng = room.rng(0);
        let route = |tag: &Tag| room.scenario().route_of(tag, &mut rng);
        let heard = if firmware.names_tags() { usize::MAX } else { 1 };
        let routes = room.scenario().tags.iter().take(heard).map(route).collect();
        Self {
            room,
            firmware,
            anchor_ids,
            routes,
            rng,
            time_s: 0.0,
            rounds: 0,
            shell: Shell::default(),
            output: String::new(),
        }
    }

    /// Carries a tag to `at` and leaves it there. One that the port does not tell of is ignored.
    pub fn put(&mut self, tag: usize, at: Point) {
        if let Some(route) = self.routes.get_mut(tag) {
            *route = Route::rest(at);
        }
    }

    /// Lets `seconds` pass, and gives what the board has printed since the last call.
    pub fn advance(&mut self, seconds: f64) -> Vec<u8> {
        self.time_s += seconds;
        while self.round_s() <= self.time_s {
            for tag in 0..self.routes.len() {
                let ranges = self.range(tag);
                // Writing to a string cannot fail.
                _ = self.print(tag, &ranges);
            }
            self.rounds += 1;
        }
        std::mem::take(&mut self.output).into_bytes()
    }

    /// Takes bytes from the computer. Only a DWM1001 heeds them.
    pub fn write(&mut self, bytes: &[u8]) {
        if self.firmware != Firmware::Dwm1001 {
            return;
        }
        let (shell, output) = (&mut self.shell, &mut self.output);
        for &byte in bytes {
            match (shell.is_open, byte) {
                (false, b'\r') if shell.last_byte == b'\r' => {
                    shell.is_open = true;
                    output.extend([DWM1001_BANNER, DWM1001_PROMPT]);
                }
                (false, b'\r') => {}
                (false, _) => output.push_str(DWM1001_REFUSAL),
                (true, b'\r') => {
                    let command = std::mem::take(&mut shell.typed);
                    shell.is_streaming ^= command == "lec";
                    shell.is_open = command != "quit";
                    output.extend([&command, "\r\n", DWM1001_PROMPT]);
                }
                (true, _) if shell.typed.len() < MAX_TYPED => shell.typed.push(byte.into()),
                (true, _) => {}
            }
            shell.last_byte = byte;
        }
    }

    /// When the next round is.
    fn round_s(&self) -> f64 {
        f64::from(self.rounds) / self.room.config().rate_hz
    }

    fn range(&mut self, tag: usize) -> Vec<Ranged> {
        let links = self.room.links(self.routes[tag].position(self.round_s()));
        let mut ranges = self.room.round(&links, &mut self.rng);
        ranges.sort_by(|a, b| links[a.0].distance_m.total_cmp(&links[b.0].distance_m));
        ranges.truncate(self.firmware.slots());
        ranges.sort_by_key(|&(anchor, _)| anchor);
        ranges
    }

    fn print(&mut self, tag: usize, ranges: &[Ranged]) -> std::fmt::Result {
        let (sequence, clock_ms) = (self.rounds as u8, (self.round_s() * 1000.0).round() as u32);
        let (out, ids) = (&mut self.output, &self.anchor_ids);
        match self.firmware {
            Firmware::Dwm1001 if self.shell.is_open && self.shell.is_streaming => {
                write!(out, "DIST,{}", ranges.len())?;
                for (slot, &(index, range_m)) in ranges.iter().enumerate() {
                    let anchor = &self.room.anchors()[index];
                    let (id, Point { x_m, y_m, .. }, z_m) = (ids[index], anchor.at, anchor.z_m);
                    write!(
                        out,
                        ",AN{slot},{id:04X},{x_m:.2},{y_m:.2},{z_m:.2},{range_m:.2}"
                    )?;
                }
                write!(out, "\r\n")
            }
            Firmware::Dwm1001 => Ok(()),
            Firmware::Dwm3001 => {
                let (block, count) = (self.rounds, ids.len());
                write!(
                    out,
                    "SESSION_INFO_NTF: {{session_handle=1, sequence_number={block}, \
                     block_index={block}, n_measurements={count}"
                )?;
                for (index, id) in ids.iter().enumerate() {
                    let end = if index + 1 == count { '}' } else { ';' };
                    write!(out, "\r\n [mac_address=0x{id:04x}, status=")?;
                    match ranges.iter().find(|range| range.0 == index) {
                        Some((_, range_m)) => write!(
                            out,
                            "\"SUCCESS\", distance[cm]={:.0}]{end}",
                            range_m * 100.0
                        )?,
                        None => write!(out, "\"RX_TIMEOUT\"]{end}")?,
                    }
                }
                write!(out, "\r\n")
            }
            Firmware::Trek1000 => {
                let slots = if ids.iter().all(|&id| id < 4) { 4 } else { 8 };
                let (mut mask, mut ranges_mm) = (0_u8, vec![0; slots]);
                for &(index, range_m) in ranges.iter().filter(|range| range.1 > 0.0) {
                    mask |= 1 << ids[index];
                    ranges_mm[usize::from(ids[index])] = (range_m * 1000.0).round() as u32;
                }
                write!(out, "mc {mask:02x}")?;
                for range_mm in ranges_mm {
                    write!(out, " {range_mm:08x}")?;
                }
                let count = self.rounds as u16;
                write!(
                    out,
                    " {count:04x} {sequence:02x} {clock_ms:08x} a{tag}:0\r\n"
                )
            }
            Firmware::Arduino => ranges.iter().try_for_each(|&(index, range_m)| {
                let (id, power_dbm) = (ids[index], -60.0 - 20.0 * range_m.max(1.0).log10());
                write!(
                    out,
                    "from: {id:X}\t Range: {range_m:.2} m\t RX power: {power_dbm:.2} dBm\r\n"
                )
            }),
            Firmware::Mauwb => {
                let list = |value: &dyn Fn(&Ranged) -> i32, empty| {
                    let slot = |slot| ranges.get(slot).map_or(empty, value).to_string();
                    (0..8).map(slot).collect::<Vec<_>>().join(",")
                };
                write!(
                    out,
                    "AT+RANGE=tid:{tag},mask:{:02X},seq:{sequence},range:({}),ancid:({})\r\n",
                    (1_u16 << ranges.len()) - 1,
                    list(&|range| (range.1 * 100.0).round() as i32, 0),
                    list(&|range| ids[range.0].into(), -1),
                )
            }
        }
    }
}
