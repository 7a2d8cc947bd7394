//! An emulated nRF52840 tag in a simulated site of nRF24 boards.

use plils_protocol::packet::{Packet, address};
use plils_protocol::radio_config::RadioConfig;
use plils_protocol::settings::RoleKind;
use plils_protocol::{Level, RadioKind};
use plils_sim::trials::{Trial, with_resting_tags};
use plils_sim::{Inbox, Network, Room, Scenario};
use plils_site::{Site, key};
use serde::Deserialize;
use serde_json::{Value, json};

use super::emulator::{Emulator, Nrf52Report};

/// Shorter than a packet.
const TURN_NS: u64 = 300_000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Turn {
    now_ns: u64,
    sent: Vec<Sent>,
}

#[derive(Deserialize)]
struct Sent {
    start: f64,
    channel: u8,
    dbm: i8,
    payload: Packet,
}

pub struct Guest {
    pub emulator: Emulator,
    pub network: Network,
    pub inbox: Inbox,
    /// The packets of the tag's that an nRF24 could read.
    pub readable: Vec<Packet>,
    now_ns: u64,
}

impl Guest {
    /// A tag that `plils node` has set up with `options`, and that has these `parts`. It is switched on
    /// once the site has settled.
    pub fn start(scenario: &str, options: &str, parts: Value) -> Self {
        let mut scenario = with_resting_tags(Scenario::built_in(scenario).unwrap(), 1);
        scenario.tags[0].radio = RadioKind::Nrf52;
        let room = Room::new(&scenario, 1).unwrap();
        let anchors = Vec::from_iter(room.anchors().iter().map(|it| (&*it.name, it.at.into())));
        let radio = toml::to_string(&RadioConfig::exactly(room.schedule().plan())).unwrap();
        let mut emulator = Emulator::start(&anchors, &format!("[radio]\n{radio}"));
        let model = ("xiao", "S140 version 7.3.0");
        emulator.set_up_nrf52("tag", model, &format!("--role target {options}"));

        let mut trial = Trial {
            network: Network::new(&room).unwrap(),
            inbox: Inbox::default(),
        };
        let network = &mut trial.network;
        network.host_guest(network.boards_of(RoleKind::Target).start);
        let key = key::read(&Site::unread(emulator.site.path())).unwrap();
        (network.boards()).for_each(|board| network.rekey(board, key.unwrap()));
        trial.settle();
        let Trial { mut network, inbox } = trial;
        network.take_arrived();
        let settled_ms = (1000.0 * network.time_s()).ceil() as u32;
        emulator.run(settled_ms);
        emulator.power_on_nrf52("tag", parts);
        Self {
            emulator,
            network,
            inbox,
            readable: Vec::new(),
            now_ns: 1_000_000 * u64::from(settled_ms),
        }
    }

    pub fn report(&mut self) -> Nrf52Report {
        self.emulator.on("tag", "report")
    }

    pub fn set_switch(&mut self, is_closed: bool) {
        (self.emulator).ask(json!({ "do": "setSwitch", "board": "tag", "isClosed": is_closed }))
    }

    /// Lets `seconds` pass, and gives the number of the tag's frames that arrived.
    pub fn wait(&mut self, seconds: f64) -> usize {
        let (end_ns, before) = (
            self.now_ns + (1e9 * seconds) as u64,
            self.inbox.frames.len(),
        );
        let address = address(self.network.room().schedule().plan().network);
        while self.now_ns < end_ns {
            let until_ns = self.now_ns + TURN_NS;
            self.network.run_until(until_ns as f64 / 1e9);
            let arrived = Vec::from_iter(self.network.take_arrived().iter().map(|it| {
                json!({ "startNs": it.start_ns, "channel": it.channel, "dbm": it.dbm, "payload": it.packet })
            }));
            let turn: Turn = self.emulator.ask(json!({
                "do": "visit", "board": "tag", "address": address, "arrived": arrived,
                "untilNs": until_ns, "limitNs": end_ns,
            }));
            // It has slept on, and misses all until now.
            if turn.now_ns > until_ns + TURN_NS / 100 {
                self.listen_until(turn.now_ns);
                self.network.take_arrived();
            }
            for sent in turn.sent {
                let is_sent_at = |level: &Level| RadioKind::Nrf52.dbm(*level) == sent.dbm;
                let signal = (
                    sent.channel,
                    Level::ALL.into_iter().find(is_sent_at).unwrap(),
                );
                (self.network).send_for_guest(sent.start as u64, signal, sent.payload);
                self.readable.push(sent.payload);
            }
            self.now_ns = turn.now_ns;
        }
        self.listen_until(self.now_ns + 1);
        self.inbox.frames.len() - before
    }

    /// Seconds until the tag's next frame arrives, which must be within `most_s`.
    pub fn await_frame(&mut self, most_s: u32) -> f64 {
        let tenths = (1..=10 * most_s).find(|_| self.wait(0.1) > 0);
        0.1 * f64::from(tenths.expect("no frame came"))
    }

    fn listen_until(&mut self, time_ns: u64) {
        let seconds = time_ns as f64 / 1e9 - self.network.time_s();
        self.inbox.listen(&mut self.network, seconds);
    }
}
