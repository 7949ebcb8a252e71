use proptest::test_runner::{Config, RngSeed};

/// Returns a config that generates the same cases on every run.
pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default() }
}
