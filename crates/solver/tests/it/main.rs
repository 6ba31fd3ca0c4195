//! The solver, on policies that the real compiler read.

#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod decisions;
mod diff;
mod exhaustive;
mod exposure;
mod generate;
mod guarantees;
mod numbers;
mod orders;
mod schemas;
mod sequences;
mod tables;
mod totals;
mod warnings;

use mitr_policy::{Bundle, Policy};

fn compile(source: &str) -> Policy {
    Policy::compile(&Bundle::new("policy.yaml", source)).unwrap_or_else(|errors| panic!("{errors}\n{source}"))
}

/// A policy whose one tool, `act`, has these keys.
fn with_tool(keys: &str) -> String {
    format!("policy: test\ntools:\n  act: {{{keys}}}\n")
}

/// The acceptance policy.
fn treasury() -> String {
    let data = std::env::var("MITR_TESTDATA").unwrap();
    std::fs::read_to_string(format!("{data}/acceptance/treasury.yaml")).unwrap()
}

/// `MITR_TEST_SEEDS` multiplies the usual number of seeds.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..usual * std::env::var("MITR_TEST_SEEDS").map_or(1, |factor| factor.parse().unwrap())
}

#[test]
fn the_z3_that_was_asked_for_is_the_one_loaded() {
    let loaded = mitr_solver::z3_version().to_string();
    match std::env::var("MITR_EXPECT_Z3") {
        Ok(expected) => assert_eq!(loaded, expected),
        Err(_) => assert!(!loaded.starts_with("0."), "{loaded}"),
    }
}
