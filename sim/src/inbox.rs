//! Frames out of receivers' serial bytes, for experiments that need no reader.

use std::collections::HashMap;

use plils_protocol::frame::{Assembly, Frame, FrameId, Part};
use plils_protocol::link::{Deframer, Status, ToReader};
use plils_protocol::roll::Roll;

use crate::network::{BoardId, Network};

/// How often the boards are read, which is the resolution of every time that a trial measures.
pub(crate) const STEP_S: f64 = 0.05;

/// Everything that boards have said. It forgets nothing, so it suits only runs that end.
#[derive(Default)]
pub struct Inbox {
    deframers: HashMap<BoardId, Deframer>,
    assemblies: HashMap<FrameId, Assembly>,
    /// Each frame once, with the time at which it was collected.
    pub frames: Vec<(f64, Frame)>,
    /// Each board's latest status.
    pub statuses: HashMap<BoardId, Status>,
    /// Each receiver's latest roll call.
    pub rolls: HashMap<BoardId, Roll>,
}

impl Inbox {
    /// Runs `network` for `seconds`, collecting as it goes.
    pub fn listen(&mut self, network: &mut Network, seconds: f64) {
        let end_s = network.time_s() + seconds;
        for _ in 0..(seconds / STEP_S).ceil() as u64 {
            network.run_until(end_s.min(network.time_s() + STEP_S));
            for board in network.boards() {
                for byte in network.read(board) {
                    if let Some(Ok(message)) = self.deframers.entry(board).or_default().push(byte) {
                        self.take(board, message, network.time_s());
                    }
                }
            }
        }
    }

    fn take(&mut self, board: BoardId, message: ToReader, time_s: f64) {
        match message {
            ToReader::Status(status) => drop(self.statuses.insert(board, status)),
            ToReader::Roll { present, .. } => drop(self.rolls.insert(board, present)),
            ToReader::Part { packet, .. } => {
                let Ok(part) = Part::decode(&packet) else {
                    return;
                };
                let assembly = self.assemblies.entry(part.frame).or_default();
                let frame = assembly.add(part, &packet).and_then(Result::ok);
                self.frames.extend(frame.map(|frame| (time_s, frame)));
            }
        }
    }
}
