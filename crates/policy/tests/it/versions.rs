//! What release 0.1 loads compiles as it did, and what it would refuse says so.

use std::process::Command;

use mitr_policy::{Bundle, Policy};
use sha2::{Digest, Sha256};

use crate::compile;

const RELEASE_0_1: &str = "6cf93f4";

#[track_caller]
fn assert_released(source: &str, hash: &str) {
    let bundle = Bundle::gather("p.yaml", source, |_| Some(include_str!("versions/tools.json").into()));
    let policy = Policy::compile(&bundle).unwrap_or_else(|errors| panic!("{errors}"));
    let matrix = serde_json::to_string(policy.matrix()).unwrap();
    assert_eq!(hex::encode(Sha256::digest(&matrix)), hash, "{}: {matrix}", policy.name());
    assert_eq!((policy.language(), policy.first_new_feature()), (1, None));
}

#[test]
fn a_policy_of_0_1_compiles_to_the_same_matrix() {
    let policies: Vec<_> = include_str!("versions/policies.yaml").split("---\n# ").skip(1).collect();
    assert_eq!(policies.len(), 7);
    for (hash, source) in policies.iter().map(|policy| policy.split_once('\n').unwrap()) {
        assert_released(source, hash);
    }
}

#[test]
fn the_packs_of_0_1_compile_to_the_same_matrices() {
    for (pack, hash) in [
        ("coding-agent", "8801b63374a343e914f627a950655c7e90a4425a6b8378aa95a6684aae0a43cb"),
        ("filesystem", "19ded35930c63b0629c6d2a72a8a965420c7194f0c4fa7f960627a0384f89da0"),
        ("finance", "9f28564e82c849fcf7285656f48975c9f35bc2420ed51a32174637adacb869bc"),
        ("github", "7d5e2c2f1b169a72fef7c364b7068a58438b42de7aeb0a3c08176858119c3f8f"),
        ("legal", "81f5843555c94b25a2d1ff45130864784130cbcf5044aba98940ca83c80a7537"),
        ("examples/airline", "6eb4f959327eab76e595bd44d244ad99bb76b000ad5779f636ab8e22ac6bd547"),
        ("examples/retail", "32e26b310c4b4efd929b0e16c4df5a172ed6fa9097b49a645e0aa98e3d7a8f7e"),
    ] {
        let file = format!("{RELEASE_0_1}:policies/{pack}.yaml");
        let shown = Command::new("git").args(["show", &file]).output().unwrap();
        assert!(shown.status.success(), "this test needs the git history, for {file}");
        assert_released(&String::from_utf8(shown.stdout).unwrap(), hash);
    }
}

#[test]
fn a_policy_that_0_1_refuses_is_version_2_and_names_its_first_new_feature() {
    for (keys, feature) in [
        (
            "budgets: {b: {window: day, limit: 1, refund_failures: result.declined}}",
            "`refund_failures` as an expression",
        ),
        (
            "budgets: {b: {window: day, limit: 1, refund_failures: 'true'}}",
            "`refund_failures` as an expression",
        ),
        ("rules: {r: confirmed()}", "`confirmed()`"),
    ] {
        let policy = compile(&format!("policy: p\n{keys}\ntools: {{t: {{}}}}"));
        assert_eq!((policy.language(), policy.first_new_feature()), (2, Some(feature)), "{keys}");
    }
    assert_eq!(compile("policy: p\ntools: {t: {halts: true}}").first_new_feature(), Some("`halts`"));
}
