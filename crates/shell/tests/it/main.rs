//! The commands in these tests are only judged. None is ever run.
#![cfg(test)]

mod catalogue;
mod effects;
mod hostile;
mod paths;

use std::sync::LazyLock;

use mitr_shell::{Catalogue, Effects, Place};
use proptest::test_runner::{Config, RngSeed};

const PLACE: Place = Place { cwd: "/home/dev/app", home: "/home/dev", project: "/home/dev/app" };

static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(|| {
    let (_, programs) =
        include_str!("../../../../policies/coding-agent.yaml").split_once("\nprograms: |").unwrap();
    Catalogue::default().extend(&programs.replace("\n  ", "\n")).unwrap()
});

fn judge(command: &str) -> Effects {
    CATALOGUE.judge(command, PLACE)
}

/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` replace the count and the seed.
fn seeded(cases: u32) -> Config {
    let config =
        Config { cases, rng_seed: RngSeed::Fixed(13), failure_persistence: None, ..Config::default() };
    proptest::test_runner::contextualize_config(config)
}
