//! A device that advertises, and what the scanners hear and say of it.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::identity::Identity;
use super::{Message, ScannerRoom, Track, Truth};
use crate::wearer::Wearer;
use crate::{Point, Route, SimRng};

/// Bluetooth's advertising channels 37, 38 and 39, in MHz above 2400.
const CHANNELS: [u8; 3] = [2, 26, 80];
/// Bluetooth puts off each advertisement by up to this, so that two devices do not keep colliding.
const ADVERT_DELAY_S: f64 = 0.01;

/// A device's radio, on its way.
#[derive(Clone, Debug)]
pub(super) struct Advertiser {
    route: Route,
    /// When it was at the start of its route.
    start_s: f64,
    /// Its `module` has the device's whole gain.
    wearer: Wearer,
    /// The scanner that it is, if it is one. That is not worn, and does not hear itself.
    scanner: Option<usize>,
    next_s: f64,
    /// The second for which each link's drift was drawn, and that drift.
    drift_db: (Option<i64>, Vec<f64>),
    /// At rest, each link's strength on each channel.
    resting_dbm: Vec<[f64; 3]>,
    rng: SimRng,
}

impl Advertiser {
    /// It sets out on `route` at `start_s`, and has been advertising for `head_start_s` by then.
    pub fn new(
        room: &ScannerRoom,
        (route, wearer): (Route, Wearer),
        [start_s, head_start_s]: [f64; 2],
        mut rng: SimRng,
    ) -> Self {
        Self {
            route,
            start_s,
            wearer,
            scanner: None,
            next_s: start_s - head_start_s + room.config().advert_s * rng.random::<f64>(),
            drift_db: (None, Vec::new()),
            resting_dbm: Vec::new(),
            rng,
        }
    }

    /// The beacon that the scanner number `anchor` sends itself.
    pub fn of_scanner(room: &ScannerRoom, anchor: usize, rng: SimRng) -> Self {
        let wearer = Wearer {
            module: room.room.modules[anchor],
            resting_rad: 0.0,
        };
        let route = Route::rest(room.room.anchors()[anchor].at);
        Self {
            scanner: Some(anchor),
            ..Self::new(room, (route, wearer), [0.0; 2], rng)
        }
    }

    pub fn position(&self, time_s: f64) -> Point {
        self.route.position(time_s - self.start_s)
    }

    pub fn put(&mut self, at: Point) {
        (self.route, self.resting_dbm) = (Route::rest(at), Vec::new());
    }

    /// Sends the next advertisement if it comes before `end_s`. Gives its time, and each scanner
    /// that heard it with the strength in whole dBm.
    pub fn advertise(
        &mut self,
        room: &ScannerRoom,
        end_s: f64,
    ) -> Option<(f64, Vec<(usize, f64)>)> {
        let time_s = Some(self.next_s).filter(|&next_s| next_s < end_s)?;
        let (config, model) = (room.config(), &room.room.scenario().channel);
        let scanners = 0..room.names().len();
        self.next_s += config.advert_s + ADVERT_DELAY_S * self.rng.random::<f64>();
        let second = Some(time_s.floor() as i64);
        if self.drift_db.0 != second {
            let draw = |_| model.drift_db * self.rng.sample::<f64, _>(StandardNormal);
            self.drift_db = (second, scanners.clone().map(draw).collect());
        }
        if self.route.speed_m_s() == 0.0 && self.resting_dbm.is_empty() {
            let link = |anchor| CHANNELS.map(|it| self.strength_dbm(room, anchor, time_s, it));
            self.resting_dbm = scanners.clone().map(link).collect();
        }
        let mut heard = Vec::new();
        for anchor in scanners {
            if self.scanner == Some(anchor) || self.rng.random_bool(config.lost_share) {
                continue;
            }
            // A scanner changes channel several times from one advertisement to the next.
            let tuned = self.rng.random_range(0..CHANNELS.len());
            let dbm = self.drift_db.1[anchor]
                + match self.resting_dbm.get(anchor) {
                    Some(link) => link[tuned],
                    None => self.strength_dbm(room, anchor, time_s, CHANNELS[tuned]),
                };
            if (self.rng).random_bool(model.hearing_probability(dbm - config.sensitivity_dbm)) {
                let noise_db = config.noise_db * self.rng.sample::<f64, _>(StandardNormal);
                heard.push((anchor, (dbm + noise_db).round().min(-1.0)));
            }
        }
        Some((time_s, heard))
    }

    fn strength_dbm(&self, room: &ScannerRoom, anchor: usize, time_s: f64, channel: u8) -> f64 {
        let (at, model) = (self.position(time_s), &room.room.scenario().channel);
        let body_db = match self.scanner {
            Some(_) => 0.0,
            None => {
                let facing_rad = self.wearer.facing_rad(&self.route, time_s - self.start_s);
                model.wearer_loss_db(at, facing_rad, room.room.anchors()[anchor].at)
            }
        };
        room.strength_dbm(anchor, at, channel) + self.wearer.module.transmit_db - body_db
    }
}

/// A device, with each scanner's memory of it.
pub(super) struct Followed {
    pub advertiser: Advertiser,
    identity: Identity,
    /// Its index among the site's tags, if it is one.
    tag: Option<usize>,
    tracks: Vec<Box<dyn Track + Send>>,
}

impl Followed {
    pub fn new(
        room: &ScannerRoom,
        advertiser: Advertiser,
        identity: Identity,
        tag: Option<usize>,
    ) -> Self {
        Self {
            advertiser,
            identity,
            tag,
            tracks: room.tracks(),
        }
    }

    /// Lets time pass up to `end_s`, and adds the scanners' reports to `messages`, in no order.
    pub fn run_until(&mut self, room: &ScannerRoom, end_s: f64, messages: &mut Vec<Message>) {
        while let Some((time_s, heard)) = self.advertiser.advertise(room, end_s) {
            for (anchor, rssi_dbm) in heard {
                messages.extend(self.report_before(room, anchor, time_s));
                self.tracks[anchor].hear(time_s, rssi_dbm);
            }
        }
        messages
            .extend((0..self.tracks.len()).filter_map(|it| self.report_before(room, it, end_s)));
    }

    fn report_before(&mut self, room: &ScannerRoom, anchor: usize, end_s: f64) -> Option<Message> {
        let track = &mut self.tracks[anchor];
        let time_s = track.due_s().filter(|&due_s| due_s < end_s)?;
        let report = track.report(time_s, &self.identity)?;
        Some(Message {
            time_s,
            topic: room.topic(anchor, &self.identity),
            payload: report.json,
            is_retained: false,
            truth: self.tag.map(|tag| Truth {
                tag,
                anchor,
                at: self.advertiser.position(time_s),
                rssi_dbm: report.rssi_dbm,
            }),
        })
    }
}

/// A tag with a gain of its own, beside that of its module and `gain_db`.
pub(super) fn draw_tag(room: &ScannerRoom, gain_db: f64, rng: &mut SimRng) -> Wearer {
    let mut wearer = Wearer::draw(&room.room.scenario().channel, rng);
    let own_db = room.config().tag_gain_db * rng.sample::<f64, _>(StandardNormal);
    wearer.module.transmit_db += gain_db + own_db;
    wearer
}
