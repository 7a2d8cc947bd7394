mod frames;
mod management;
mod troubles;

use plils_protocol::settings::RoleKind;
use plils_sim::trials::Trial;
use plils_sim::{Room, Scenario};

use super::*;
use crate::workflows::simulation::convert;

const A: PortId = PortId(0);
const B: PortId = PortId(1);

fn paper_room() -> Scenario {
    Scenario::built_in("paper-room").unwrap()
}

struct Reader {
    decoder: Nrf24,
    found: Vec<Decoded>,
    /// All that the first receiver has sent.
    tapped: Vec<u8>,
}

impl Reader {
    fn new() -> Self {
        Self::of(&paper_room(), None)
    }

    fn of(scenario: &Scenario, key: Option<Key>) -> Self {
        let layout = convert::layout(&Room::new(scenario, 1).unwrap());
        let anchors_by_node_id = layout.iter().map(|(id, _)| (id.0 + 1, id)).collect();
        let setup = Setup {
            layout,
            anchors_by_node_id,
            radio: scenario.radio.clone(),
            key,
            tags: Vec::new(),
        };
        Self {
            decoder: Nrf24::new(&setup),
            found: Vec::new(),
            tapped: Vec::new(),
        }
    }

    fn feed(&mut self, port: PortId, bytes: &[u8], now_s: f64) {
        self.decoder.tick(now_s, &mut self.found);
        self.decoder
            .receive(port, bytes, Delay::default(), now_s, &mut self.found);
    }

    /// Reads every receiver of a simulated network, each as its own port, and answers.
    fn follow(&mut self, trial: &mut Trial, seconds: u32) {
        let network = &mut trial.network;
        for _ in 0..10 * seconds {
            network.run_until(network.time_s() + 0.1);
            for (port, board) in network.boards_of(RoleKind::Receiver).enumerate() {
                let bytes = network.read(board);
                self.feed(PortId(port), &bytes, network.time_s());
                self.tapped.extend(bytes.iter().filter(|_| port == 0));
            }
            for reply in self
                .found
                .extract_if(.., |it| matches!(it, Decoded::Reply(..)))
            {
                if let Decoded::Reply(PortId(port), bytes) = reply {
                    network.write(network.boards_of(RoleKind::Receiver).start + port, &bytes);
                }
            }
        }
    }

    /// When each observation was sent, and the frames missed before it.
    fn observed(&self) -> Vec<(f64, u32)> {
        let observed = |decoded: &Decoded| match decoded {
            Decoded::Observation { sent_s, missed, .. } => Some((*sent_s, *missed)),
            _ => None,
        };
        self.found.iter().filter_map(observed).collect()
    }

    fn measured_s(&self) -> Vec<f64> {
        let time_s = |decoded: &Decoded| match decoded {
            Decoded::Observation { observation, .. } => observation.time_s,
            _ => None,
        };
        self.found.iter().filter_map(time_s).collect()
    }

    fn troubles(&self) -> String {
        self.decoder.troubles().join("\n")
    }

    fn notices(&self) -> String {
        let text = |decoded: &Decoded| match decoded {
            Decoded::Notice(_, text) => Some(format!("{text}\n")),
            _ => None,
        };
        self.found.iter().filter_map(text).collect()
    }
}
