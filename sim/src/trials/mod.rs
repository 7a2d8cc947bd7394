//! Experiments on the full simulation. Tests run them briefly, and `cargo xtask network` at length.

mod delivery;

use std::array;
use std::collections::HashSet;
use std::num::NonZeroU8;
use std::ops::RangeInclusive;

use plils_protocol::RadioKind;
use plils_protocol::link::{Framed, ToBoard};
use plils_protocol::schedule::TICK_US;
use plils_protocol::settings::{Identity, Pace, RoleKind, Settings};

pub use self::delivery::Delivered;
use crate::inbox::STEP_S;
use crate::network::{BoardId, Traffic};
use crate::scenario::{Tag, Wall};
use crate::{Inbox, Network, Point, Room, Scenario, ScenarioError};

/// The three usual Wi-Fi channels, each with the 23 nRF24 channels that it covers.
pub const WIFI_CHANNELS: [(u8, RangeInclusive<u8>); 3] = [(1, 1..=23), (6, 26..=48), (11, 51..=73)];

/// No trial waits longer than this for something to happen.
const TIMEOUT_S: f64 = 120.0;
/// Long enough for routes to form, and for every target to have joined and begun a whole count.
const SETTLE_S: f64 = 8.0;

/// Tags that behave alike, at random places.
#[derive(Clone, Copy, Debug)]
pub struct Fleet {
    /// How many there are.
    pub count: usize,
    /// Windows from one report to the next.
    pub report_every: u8,
    /// How fast they wander.
    pub speed_m_s: f64,
}

impl Fleet {
    /// Tags that rest.
    pub const fn resting(count: usize, report_every: u8) -> Self {
        Self {
            count,
            report_every,
            speed_m_s: 0.0,
        }
    }

    /// Tags that wander, and report in every window.
    pub const fn moving(count: usize, speed_m_s: f64) -> Self {
        Self {
            count,
            report_every: 1,
            speed_m_s,
        }
    }
}

/// `scenario` with these tags instead of its own.
pub fn with_fleets(mut scenario: Scenario, fleets: &[Fleet]) -> Scenario {
    let each = fleets
        .iter()
        .flat_map(|it| std::iter::repeat_n(it, it.count));
    let tag = |(fleet, number): (&Fleet, u32)| Tag {
        name: format!("tag-{number}"),
        route: Vec::new(),
        speed_m_s: fleet.speed_m_s,
        gain_db: 0.0,
        radio: RadioKind::default(),
        report_every: NonZeroU8::new(fleet.report_every),
        drain_v_per_h: 0.0,
    };
    scenario.tags = each.zip(1..).map(tag).collect();
    scenario
}

/// `scenario` with `count` tags resting at random places instead of its own.
pub fn with_resting_tags(scenario: Scenario, count: usize) -> Scenario {
    with_fleets(scenario, &[Fleet::resting(count, 1)])
}

/// `scenario` cut into a left and a right half by a wall that nothing crosses.
pub fn divided(mut scenario: Scenario) -> Scenario {
    let [width_m, depth_m] = scenario.size_m;
    // Off the middle, where a receiver may stand.
    let x_m = 0.49 * width_m;
    scenario.walls.push(Wall {
        from: Point::new(x_m, 0.0),
        to: Point::new(x_m, depth_m),
        loss_db: 200.0,
    });
    scenario
}

/// A network under observation.
pub struct Trial {
    /// The boards.
    pub network: Network,
    /// What they have said.
    pub inbox: Inbox,
}

/// What happened over a stretch of time.
#[derive(Clone, Copy, Debug)]
pub struct Steady {
    /// The share of the references' beacons that shared the air with another, however far away.
    pub overlapped: f64,
    /// The share of the beacons that tags would have heard which collisions took.
    pub collided: f64,
    /// The share of the frames due that arrived.
    pub delivered: f64,
    /// The fewest beacons, from each reference and in one frame, that a target listened for.
    pub fewest_beacons: u32,
    /// The furthest that two references' clocks were apart.
    pub widest_spread_us: f64,
}

impl Trial {
    /// Switches on the boards of `scenario`.
    pub fn start(scenario: &Scenario, seed: u64) -> Result<Self, ScenarioError> {
        Ok(Self {
            network: Network::new(&Room::new(scenario, seed)?)?,
            inbox: Inbox::default(),
        })
    }

    /// Lets `seconds` pass.
    pub fn wait(&mut self, seconds: f64) {
        self.inbox.listen(&mut self.network, seconds);
    }

    /// Seconds until `done` holds; infinite if it does not within two minutes.
    pub fn time_until(&mut self, mut done: impl FnMut(&Self) -> bool) -> f64 {
        let start_s = self.network.time_s();
        while !done(self) {
            if self.network.time_s() > start_s + TIMEOUT_S {
                return f64::INFINITY;
            }
            self.wait(STEP_S);
        }
        self.network.time_s() - start_s
    }

    /// Whether all powered references name the same tick at the same time.
    pub fn agrees(&self) -> bool {
        self.network
            .clock_spread_us()
            .is_some_and(|spread_us| spread_us < TICK_US.into())
    }

    /// Waits until the references agree and the others have joined, and gives the former's time.
    pub fn settle(&mut self) -> f64 {
        let agreed_s = self.time_until(Self::agrees);
        self.wait(SETTLE_S);
        agreed_s
    }

    /// Seconds until the references agree and, after that, every target has delivered a frame.
    pub fn time_to_resume(&mut self) -> f64 {
        let agreed_s = self.time_until(Self::agrees);
        let since = self.inbox.frames.len();
        let targets = self.network.boards_of(RoleKind::Target).len();
        let all_have_reported = |trial: &Self| {
            let frames = trial.inbox.frames[since..].iter().map(|(_, frame)| frame);
            let useful = frames.filter(|frame| !frame.entries.is_empty());
            let tags: HashSet<_> = useful.map(|frame| frame.head.id.tag).collect();
            tags.len() == targets
        };
        agreed_s + self.time_until(all_have_reported)
    }

    /// The reference whose crystal the network's clock follows.
    pub fn timing_leader(&self) -> BoardId {
        let ppm = |&board: &BoardId| self.network.crystal_ppm(board);
        let references = self.network.boards_of(RoleKind::Reference);
        references
            .max_by(|a, b| ppm(a).total_cmp(&ppm(b)))
            .unwrap_or_default()
    }

    /// Changes `board`'s settings over its serial link.
    pub fn reconfigure(&mut self, board: BoardId, change: impl FnOnce(&mut Settings)) {
        if let Some((mut settings, key)) = self.network.settings(board) {
            change(&mut settings);
            self.network
                .write(board, &ToBoard::Configure(settings, key).encode());
        }
    }

    /// Gives every target this pace.
    pub fn set_pace(&mut self, new: Pace) {
        for board in self.network.boards_of(RoleKind::Target) {
            self.reconfigure(board, |settings| {
                if let Identity::Target { pace, .. } = &mut settings.identity {
                    *pace = new;
                }
            });
        }
    }

    /// Watches `windows` windows, and waits for the frames that were due in them.
    pub fn watch(&mut self, windows: u32) -> Steady {
        let stretch = self.begin_stretch();
        let totals = |trial: &Self| {
            [
                trial.total(RoleKind::Reference, |it| it.beacons),
                trial.total(RoleKind::Reference, |it| it.overlapped),
                trial.total(RoleKind::Target, |it| it.heard),
                trial.total(RoleKind::Target, |it| it.collided),
            ]
        };
        let before = totals(self);
        let since = self.inbox.frames.len();
        let mut widest_spread_us = 0.0_f64;
        // A window of network time, which runs at the pace of the fastest crystal.
        let window_s = self.network.room().window_s()
            / (1.0 + 1e-6 * self.network.crystal_ppm(self.timing_leader()));
        for _ in 0..windows {
            self.wait(window_s);
            widest_spread_us =
                widest_spread_us.max(self.network.clock_spread_us().unwrap_or(f64::INFINITY));
        }
        let after = totals(self);
        let [sent, overlapped, heard, collided] = array::from_fn(|i| (after[i] - before[i]) as f64);
        let delivered = self.end_stretch(stretch);
        let frames = &self.inbox.frames[since..];
        // A frame's `sent` counts two packets a beacon at each of four levels.
        let beacons = frames.iter().map(|(_, it)| 2 * u32::from(it.head.sent));
        Steady {
            overlapped: overlapped / sent,
            collided: collided / (collided + heard),
            delivered: delivered.share(),
            fewest_beacons: beacons.min().unwrap_or(0),
            widest_spread_us,
        }
    }

    /// The mean current of the targets' radios over the next `seconds`.
    pub fn target_radio_ma(&mut self, seconds: f64) -> f64 {
        let targets = self.network.boards_of(RoleKind::Target);
        let charge_mas = |network: &Network| -> f64 {
            let boards = targets.clone();
            boards.map(|board| network.radio_charge_mas(board)).sum()
        };
        let before_mas = charge_mas(&self.network);
        self.wait(seconds);
        (charge_mas(&self.network) - before_mas) / seconds / targets.len() as f64
    }

    /// One count of the traffic, summed over the boards of `role`.
    fn total(&self, role: RoleKind, count: fn(Traffic) -> u64) -> u64 {
        let boards = self.network.boards_of(role);
        boards.map(|board| count(self.network.traffic(board))).sum()
    }
}
