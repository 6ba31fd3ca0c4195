//! Questions about large tables stay within Z3's count of work.

use mitr_solver::{Change, Outcome, diff, guarantees, warnings};

use crate::compile;

const ROWS: u32 = 2500;

/// Every row's `cap` is 10 or more, and its `most` is 5 more than that.
fn policy(cap: impl Fn(u32) -> u32, more: &str) -> mitr_policy::Policy {
    let rows: Vec<_> =
        (0..ROWS).map(|n| format!("k{n}: {{cap: {}, most: {}}}", cap(n), cap(n) + 5)).collect();
    compile(&format!(
        "policy: p\ntables: {{t: {{{}}}}}\ntools:\n  pay:\n    tier: R2
    args: {{k: {{type: string}}, n: {{type: integer}}}}
    rules:\n      cap: args.n <= tables.t[args.k].cap\n{more}",
        rows.join(", ")
    ))
}

/// Distinct, and in no order.
fn scattered(row: u32) -> u32 {
    10 + row * 7919 % ROWS
}

#[test]
fn guarantees_and_warnings_see_every_row() {
    let never = |name, never| format!("  {name}: {{tool: pay, never: '{never}'}}\n");
    let nevers = [
        never("a", "args.n > 2509"),
        never("b", "args.n > tables.t[args.k].most"),
        never("c", "args.n > 2508"),
    ];
    let policy = policy(scattered, &format!("      wide: args.n < 6000\nguarantees:\n{}", nevers.concat()));
    let outcomes: Vec<_> = guarantees(&policy).into_iter().map(|it| it.outcome).collect();
    let [Outcome::Proved, Outcome::Proved, Outcome::Refuted { example }] = outcomes.as_slice() else {
        panic!("{outcomes:?}")
    };
    assert_eq!(example.args["n"], 2509);
    let messages: Vec<_> = warnings(&policy).into_iter().map(|it| it.message).collect();
    assert_eq!(messages, ["rule `wide` is implied by `cap`"]);
}

#[test]
fn diff_finds_the_one_row_that_was_changed_or_added() {
    let old = policy(scattered, "");
    let lowered = policy(|row| scattered(row) - u32::from(row == 1234), "");
    let longer = compile(&old.bundle().source.replace("k9: ", "new: {cap: 1}, k9: "));
    for (new, change, key) in [(lowered, Change::Stricter, "k1234"), (longer, Change::Looser, "new")] {
        let found = diff(&old, &new);
        let [finding] = found.tools[0].findings.as_slice() else { panic!("{found}") };
        assert_eq!(
            (finding.change, finding.example.as_ref().unwrap().args["k"].as_str()),
            (change, Some(key))
        );
    }
}
