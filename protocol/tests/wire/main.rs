//! The wire formats against fixed bytes and against arbitrary input.

mod defaults;
mod golden;
mod properties;
mod schedule;

fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
