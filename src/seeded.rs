//! The settings of every property test, in the library and in `tests/`.
//!
//! The seed is fixed, so a run tries the same inputs on every machine, and a failure is never a matter of luck. Set
//! `PROPTEST_RNG_SEED` to try others.

use proptest::test_runner::{Config, RngSeed};

pub(crate) fn config(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        // The seed brings a failure back, so no file needs to be written beside the test.
        failure_persistence: None,
        ..Config::default()
    }
}
