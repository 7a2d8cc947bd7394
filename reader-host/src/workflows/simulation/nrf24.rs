//! A simulated nRF24 network behind one port.

use anyhow::{Result, ensure};
use plils_engine::Tag;
use plils_protocol::Key;
use plils_protocol::link::{Deframer, Framed, ToBoard, ToReader};
use plils_protocol::settings::RoleKind;
use plils_sim::network::BoardId;
use plils_sim::{Network, Point, Room, Scenario};

use super::bench::{Bench, Tags};
use super::convert;

/// The port is the first receiver's. What the others hear is passed on through it too, and they get
/// the reader's commands as well.
pub struct Nrf24Bench {
    network: Network,
    first_receiver: BoardId,
    first_target: BoardId,
    requests: Deframer,
}

impl Nrf24Bench {
    /// Switches on the boards of `room`.
    pub fn new(room: &Room) -> Result<Self> {
        let network = Network::new(room)?;
        let receivers = network.boards_of(RoleKind::Receiver);
        ensure!(
            !receivers.is_empty(),
            "scenario {} has no `receivers`",
            room.scenario().name
        );
        Ok(Self {
            first_receiver: receivers.start,
            first_target: network.boards_of(RoleKind::Target).start,
            requests: Deframer::default(),
            network,
        })
    }

    /// Gives every board `key`, as if each had been set up from the site that has it.
    pub fn rekey(&mut self, key: Key) {
        self.network
            .boards()
            .for_each(|board| self.network.rekey(board, key));
    }

    /// Where each tag was in the middle of the counting that a frame sent now would report.
    pub fn truths(&self) -> impl Iterator<Item = (Tag, plils_engine::Point)> {
        let schedule = self.network.room().schedule();
        let counted_ms = u32::from(schedule.counted_sweeps()) * schedule.plan().sweep_ticks();
        let time_s = self.network.time_s() - f64::from(counted_ms) / 2000.0;
        let targets = self.network.boards_of(RoleKind::Target).enumerate();
        targets.map(move |(index, board)| {
            let at = self.network.position(board, time_s);
            (self.tag_id(index).into(), convert::point(at))
        })
    }
}

impl Bench for Nrf24Bench {
    fn advance(&mut self, seconds: f64) -> Vec<u8> {
        self.network.run_until(self.network.time_s() + seconds);
        let mut bytes = self.network.read(self.first_receiver);
        for board in self.network.boards_of(RoleKind::Receiver).skip(1) {
            let mut deframer = Deframer::default();
            let messages = self
                .network
                .read(board)
                .into_iter()
                .filter_map(|byte| deframer.push(byte)?.ok());
            let heard = messages.filter(|message| !matches!(message, ToReader::Status(_)));
            bytes.extend(heard.flat_map(|message| message.encode()));
        }
        bytes
    }

    fn write(&mut self, bytes: &[u8]) {
        let requests: Vec<ToBoard> = bytes
            .iter()
            .filter_map(|&it| self.requests.push(it)?.ok())
            .collect();
        for request in requests {
            let mut receivers = self.network.boards_of(RoleKind::Receiver);
            match request {
                ToBoard::Command(_) | ToBoard::Prove(_) => {}
                ToBoard::Configure(_, key) => {
                    self.rekey(key);
                    receivers.end = receivers.start + 1;
                }
                _ => receivers.end = receivers.start + 1,
            }
            receivers.for_each(|board| self.network.write(board, &request.encode()));
        }
    }
}

impl Tags for Nrf24Bench {
    fn scenario(&self) -> &Scenario {
        self.network.room().scenario()
    }

    fn put(&mut self, index: usize, at: Point) {
        self.network.put(self.first_target + index, at);
    }

    fn tag_id(&self, index: usize) -> String {
        (index + 1).to_string()
    }
}
