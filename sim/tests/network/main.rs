//! The real firmware on simulated radios. `cargo xtask network` runs the same trials at length.

mod boards;
mod faults;
mod healing;
mod intruder;
mod relaying;
mod steady;

use plils_sim::Scenario;
use plils_sim::trials::Trial;

fn scenario(name: &str) -> Scenario {
    Scenario::built_in(name).unwrap()
}

/// A network that has settled.
fn running(scenario: &Scenario, seed: u64) -> Trial {
    let mut trial = Trial::start(scenario, seed).unwrap();
    assert!(trial.settle().is_finite());
    trial
}
