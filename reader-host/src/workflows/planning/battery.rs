//! How long a tag's battery lasts. No current here has been measured on a board.

use plils_protocol::schedule::Schedule;
use plils_protocol::settings::Pace;

/// From the nRF24L01+'s datasheet, at 1 Mbit/s.
pub const RECEIVING_MA: f64 = 13.1;
/// Assumed for a Pico at 48 MHz, running or in light sleep.
pub const PICO_AWAKE_MA: f64 = 12.0;
/// Assumed too: users report 1 to 1.6 mA for MicroPython's `lightsleep`, which stops the same clocks.
pub const PICO_DOZING_MA: f64 = 1.5;
/// About what three AA cells or one lithium cell give.
pub const BATTERY_MAH: f64 = 2000.0;

/// A try to hand a frame over keeps the radio on for about 2 ms, and every other frame needs two.
const HANDOVER_MS: f64 = 3.0;
/// The firmware allows for its clock drifting by this share of the time that it has slept.
const DRIFT: f64 = 1.0 / 4096.0;
/// If that is more than a tick, it listens for one more sweep to set the clock first.
const MOST_DRIFT_MS: f64 = 1.0;

/// The mean current of the radio of a tag that keeps `pace` within reach of the network.
pub(super) fn radio_ma(schedule: &Schedule, pace: Pace) -> f64 {
    let period_ms = f64::from(pace.period_ms(schedule.plan()));
    let sweep_ms = f64::from(schedule.plan().sweep_ticks());
    let counting_ms = f64::from(pace.counted_sweeps(schedule)) * sweep_ms;
    let drift_ms = DRIFT * (period_ms - counting_ms);
    let setting_ms = if drift_ms > MOST_DRIFT_MS {
        sweep_ms
    } else {
        0.0
    };
    RECEIVING_MA * (drift_ms + setting_ms + counting_ms + HANDOVER_MS) / period_ms
}

/// The mean current of a whole tag whose radio draws `radio_ma`. The Pico dozes whenever its radio
/// is off, and the radio is listening whenever it is on.
pub fn tag_ma(radio_ma: f64) -> f64 {
    let awake = (radio_ma / RECEIVING_MA).min(1.0);
    radio_ma + awake * PICO_AWAKE_MA + (1.0 - awake) * PICO_DOZING_MA
}

/// How long the battery of a tag that draws `tag_ma` lasts.
pub fn life_days(tag_ma: f64) -> f64 {
    BATTERY_MAH / tag_ma / 24.0
}
