//! Frames and reports out of receivers' serial bytes, for experiments that need no reader.

use std::collections::{HashMap, HashSet};

use plils_protocol::frame::{Frame, FrameId};
use plils_protocol::link::{Deframer, Delivery, Status, ToReader};
use plils_protocol::report::Report;
use plils_protocol::schedule::Tick;

use crate::network::{BoardId, Network};

/// How often the boards are read, which is the resolution of every time that a trial measures.
pub(crate) const STEP_S: f64 = 0.05;

/// How a message first arrived.
#[derive(Clone, Copy, Debug)]
pub struct Receipt {
    /// When it was collected.
    pub time_s: f64,
    /// From its tick to the receiver.
    pub latency_s: f64,
    /// How many references carried it.
    pub hops: u8,
    /// The receiver.
    pub receiver: BoardId,
}

/// Everything that boards have said. It forgets nothing, so it suits only runs that end.
#[derive(Default)]
pub struct Inbox {
    deframers: HashMap<BoardId, Deframer>,
    seen: HashSet<(FrameId, Tick)>,
    /// Each frame once.
    pub frames: Vec<(Receipt, Frame)>,
    /// The references' reports.
    pub reports: Vec<(Receipt, Report)>,
    /// Each board's latest status.
    pub statuses: HashMap<BoardId, Status>,
}

impl Inbox {
    /// Runs `network` for `seconds`, collecting as it goes.
    pub fn listen(&mut self, network: &mut Network, seconds: f64) {
        let end_s = network.time_s() + seconds;
        for _ in 0..(seconds / STEP_S).ceil() as u64 {
            network.run_until(end_s.min(network.time_s() + STEP_S));
            for board in network.boards() {
                for byte in network.read(board) {
                    match self.deframers.entry(board).or_default().push(byte) {
                        Some(Ok(ToReader::Status(status))) => {
                            _ = self.statuses.insert(board, status)
                        }
                        Some(Ok(ToReader::Delivery(delivery))) => {
                            self.take(network, board, &delivery);
                        }
                        _ => {}
                    }
                }
            }
        }
    }

    fn take(&mut self, network: &Network, receiver: BoardId, delivery: &Delivery) -> Option<()> {
        let (_, key) = network.settings(receiver)?;
        let message = delivery.message.open(delivery.epoch, &key).ok()?;
        let receipt = Receipt {
            time_s: network.time_s(),
            latency_s: f64::from(delivery.age_ms) / 1000.0,
            hops: delivery.hops,
            receiver,
        };
        match Frame::read(&message) {
            Ok(frame) if self.seen.insert((frame.head.id, frame.head.tick)) => {
                self.frames.push((receipt, frame));
            }
            Ok(_) => {}
            Err(_) => self.reports.push((receipt, Report::read(&message).ok()?)),
        }
        Some(())
    }
}
