use mitr_policy::{Bundle, Policy};

#[test]
fn the_acceptance_policy_loads() {
    let Ok(data) = std::env::var("MITR_TESTDATA") else {
        return eprintln!("skipped: MITR_TESTDATA is not set");
    };
    let source = std::fs::read_to_string(format!("{data}/acceptance/treasury.yaml")).unwrap();
    let policy =
        Policy::compile(&Bundle::new("treasury.yaml", &source)).unwrap_or_else(|errors| panic!("{errors}"));
    let rules = &policy.matrix_of(policy.tool("wire_transfer").unwrap()).rules;
    let names: Vec<_> = rules.iter().map(|rule| rule.name.as_str()).collect();
    assert_eq!(
        names,
        ["schema", "own_account", "single_signature", "injection.tainted", "budget.daily_payouts"]
    );
}
