//! A stored policy keeps its meaning, or decides nothing.

use mitr_engine::NewPolicy;
use mitr_format::{CallerKind, Change, Compiled, StoredPolicy, Version};
use mitr_gate::ToolCall;

use crate::{Desk, load};

const STRICT: &str = "policy: p\ntools: {pay: {tier: R5, rules: {small: args.amount < 5}}}";
const CALL: &str = r#"{"amount": 1}"#;

#[test]
fn a_policy_that_compiles_otherwise_than_it_did_decides_nothing_and_can_be_replaced() {
    let (stored, _) = load(STRICT).stored(Version::LATEST);
    let compiled = stored.compiled.unwrap();
    let accepted_as = |compiled| StoredPolicy { compiled: Some(compiled), ..stored.clone() };
    for (broken, why) in [
        (accepted_as(Compiled { matrix_sha256: [0xab; 32], ..compiled }), "with the matrix abab"),
        (accepted_as(Compiled { language: 99, ..compiled }), "accepted as language 99"),
        (
            StoredPolicy { bundle: stored.bundle.replace("< 5", "< 9"), ..stored.clone() },
            "this release makes",
        ),
        (StoredPolicy { bundle: stored.bundle.replace("R5", "R9"), ..stored.clone() }, "R9"),
    ] {
        let mut desk = Desk::new(STRICT);
        assert_eq!(desk.call("pay", CALL).gist(), "allow");
        desk.change(Change::Policy(broken));
        let call = ToolCall { tool: "pay".into(), args: CALL.into(), ..ToolCall::default() };
        let refusal = desk.send(call).err().unwrap();
        assert_eq!(refusal.code().1, "bad_policy");
        assert!(refusal.to_string().contains(why), "{refusal}");

        desk.sandbox.admit("root", CallerKind::Admin, "{}").unwrap();
        let admin = desk.sandbox.caller("root").unwrap();
        let source = STRICT.replace("< 5", "< 50");
        let looser = NewPolicy {
            source,
            files: [].into(),
            allow_looser: false,
            dry_run: false,
            origin: Default::default(),
        };
        let applied = desk.sandbox.run(async |engine| engine.apply_policy(&admin, looser).await).unwrap();
        assert!(applied.seq.is_some() && applied.diff.is_err_and(|cause| cause.contains(why)));
        assert_eq!(desk.call("pay", r#"{"amount": 20}"#).gist(), "allow");
    }
}
