//! A whole cluster in one thread: the real engine, state, journal, log and openraft, on simulated time, network and disk.
//!
//! All that happens follows from a seed. `MITR_SEED` sets the first, and `MITR_RUNS` how many are run.
#![cfg(test)]

mod archive;
mod cluster;
mod disk;
mod faults;
mod invariants;
mod network;
mod process;
mod run;
mod succession;
mod workload;
mod world;

use std::collections::BTreeMap;

const FAULTS_A_RUN: usize = 20;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

#[test]
#[cfg_attr(not(tokio_unstable), ignore = "needs the flags of .cargo/config.toml")]
fn the_invariants_hold_under_faults() {
    let (first, mut totals) = (setting("MITR_SEED", 1), BTreeMap::new());
    for seed in (first..).take(setting("MITR_RUNS", 1) as usize) {
        let run = std::panic::catch_unwind(|| run::run(seed, FAULTS_A_RUN));
        let run = run
            .unwrap_or_else(|_| panic!("to repeat this failure: MITR_SEED={seed} MITR_RUNS=1 make simulate"));
        run.counts.into_iter().for_each(|(what, count)| *totals.entry(what).or_insert(0) += count);
    }
    totals.iter().for_each(|(what, count)| println!("{count:>9} {what}"));
}

#[test]
#[cfg_attr(not(tokio_unstable), ignore = "needs the flags of .cargo/config.toml")]
fn an_erasure_ends_on_a_node_whose_log_is_empty() {
    // With this seed, a node is left so once the load has stopped.
    run::run(53, FAULTS_A_RUN);
}

#[test]
#[cfg_attr(not(tokio_unstable), ignore = "needs the flags of .cargo/config.toml")]
fn one_seed_gives_the_same_journal_twice() {
    let seed = setting("MITR_SEED", 1) + 1000;
    let [once, again] = [seed; 2].map(|seed| run::run(seed, FAULTS_A_RUN / 2).journal);
    assert!(once.len() > 100_000, "little happened");
    assert!(once == again, "two runs of seed {seed} differ");
}
