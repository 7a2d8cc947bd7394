//! How long a tag's battery lasts. No current here has been measured on a board.

use plils_protocol::schedule::Schedule;
use plils_protocol::settings::Pace;

/// From the nRF24L01+'s datasheet, at 1 Mbit/s.
pub const RECEIVING_MA: f64 = 13.1;
/// Assumed for a Pico at 48 MHz, running or in light sleep.
pub const PICO_AWAKE_MA: f64 = 12.0;
/// Assumed too: users report 1 to 1.6 mA for MicroPython's `lightsleep`, which stops the same clocks.
pub const PICO_DOZING_MA: f64 = 1.5;
/// About what AA cells or one lithium cell give.
pub const BATTERY_MAH: f64 = 2000.0;

/// What an nRF52840 draws at 3 V, in the terms of its product specification's chapter "Current
/// consumption". All but the first two include the 32 MHz crystal.
#[derive(Clone, Copy, Debug)]
pub struct Nrf52Currents {
    /// I<sub>ON_RAMON_RTC</sub>.
    pub dozing_ma: f64,
    /// Assumed.
    pub led_ma: f64,
    /// I<sub>TIMER2</sub>, which is given only without the converter.
    pub idle_ma: f64,
    /// I<sub>CPU</sub>.
    pub running_ma: f64,
    /// I<sub>RADIO_RX</sub>.
    pub receiving_ma: f64,
    /// I<sub>RADIO_TX</sub> at 0 dBm.
    pub sending_ma: f64,
}

impl Nrf52Currents {
    /// With the DC/DC converter if the board `has_coils` for it, and else with the linear regulator.
    pub const fn of(has_coils: bool) -> Self {
        let [running_ma, receiving_ma, sending_ma] = match has_coils {
            true => [3.3, 6.26, 6.4],
            false => [6.3, 10.1, 10.8],
        };
        Self {
            dozing_ma: 0.003_16,
            led_ma: 2.0,
            idle_ma: 0.646,
            running_ma,
            receiving_ma,
            sending_ma,
        }
    }
}

/// Assumed for the rest of an nRF52840's board. A XIAO's flash chip is reported to draw 18 µA.
pub const NRF52_BOARD_MA: f64 = 0.02;
/// The share of the time for which an LED that shows no fault is lit.
const LIT_SHARE: f64 = 0.0024;
/// In the emulator, an nRF52840's processor runs for at most about this share of its listening.
const RUNNING_SHARE: f64 = 0.1;

/// A try to hand a frame over keeps the radio on for about 2 ms, and every other frame needs two.
const HANDOVER_MS: f64 = 3.0;
/// The firmware allows for its clock drifting by this share of the time that it has slept, with a
/// crystal and without.
const DRIFT: f64 = 1.0 / 4096.0;
const RC_DRIFT: f64 = 1.0 / 1024.0;
/// If that is more than a tick, it first waits for a beacon to set the clock by. One comes within about
/// this share of a round.
const MOST_DRIFT_MS: f64 = 1.0;
const SETTING_ROUNDS: f64 = 0.2;

/// The share of the time for which a tag that keeps `pace` listens, within reach of the network.
fn listening_share(schedule: &Schedule, pace: Pace, drift: f64) -> f64 {
    let plan = schedule.plan();
    let period_ms = f64::from(pace.period_ms(plan));
    let counting_ms = f64::from(pace.counted_sweeps(schedule)) * f64::from(plan.sweep_ticks());
    let drift_ms = drift * (period_ms - counting_ms);
    let setting_ms = if drift_ms > MOST_DRIFT_MS {
        SETTING_ROUNDS * f64::from(plan.slots)
    } else {
        0.0
    };
    (drift_ms + setting_ms + counting_ms + HANDOVER_MS) / period_ms
}

/// The mean current of the nRF24 of such a tag.
pub(super) fn radio_ma(schedule: &Schedule, pace: Pace) -> f64 {
    RECEIVING_MA * listening_share(schedule, pace, DRIFT)
}

/// The mean current of a whole such tag with an nRF52840, which may lack the slow crystal.
pub fn nrf52_ma(schedule: &Schedule, pace: Pace, has_coils: bool) -> f64 {
    let chip = Nrf52Currents::of(has_coils);
    let listening_ma = chip.receiving_ma + RUNNING_SHARE * chip.running_ma;
    let resting_ma = chip.dozing_ma + LIT_SHARE * chip.led_ma + NRF52_BOARD_MA;
    resting_ma + listening_share(schedule, pace, RC_DRIFT) * listening_ma
}

/// The mean current of a whole Pico tag whose radio draws `radio_ma`. The Pico dozes whenever its radio
/// is off, and the radio is listening whenever it is on.
pub fn tag_ma(radio_ma: f64) -> f64 {
    let awake = (radio_ma / RECEIVING_MA).min(1.0);
    radio_ma + awake * PICO_AWAKE_MA + (1.0 - awake) * PICO_DOZING_MA
}

/// How long the battery of a tag that draws `tag_ma` lasts.
pub fn life_days(tag_ma: f64) -> f64 {
    BATTERY_MAH / tag_ma / 24.0
}
