//! The most that agents can do in a day, and its rise in a diff.

use mitr_solver::{diff, exposure};

use crate::compile;

fn policy(keys: &str, budget: &str) -> String {
    let budgets = if budget.is_empty() { String::new() } else { format!("budgets: {{cap: {{{budget}}}}}") };
    format!(
        "policy: p\nagent: {{role: {{enum: [clerk, boss]}}}}\ntables: {{most: {{clerk: 100, boss: 500}}}}\n{budgets}\n\
        tools:\n  read: {{tier: R3}}\n  pay: {{args: {{to: {{type: string}}, order_id: {{type: integer}}, \
        sum: {{type: integer, minimum: 5}}}}, {keys}}}"
    )
    .replace("cap: {", "cap: {tools: [pay], ")
}

fn lines(source: &str) -> String {
    exposure(&compile(source))
        .unwrap()
        .iter()
        .map(|it| it.to_string().replace("\n ", ""))
        .collect::<Vec<_>>()
        .join("\n")
}

#[test]
fn exposure_follows_the_rules_and_the_budgets() {
    let (small, open) = ("rules: {small: args.sum <= 70 || signed() >= 1}", "tier: R4");
    for (keys, budget, expected) in [
        (small, "window: day, spend: args.sum, limit: 1000", "calls: at most 200 args.sum: at most 1000"),
        (small, "window: hour, limit: 2", "calls: at most 48 args.sum: at most 3360"),
        (small, "window: 7h, spend: 2 * args.sum, limit: 1000", "calls: at most 400 args.sum: at most 2000"),
        ("rules: {person: confirmed() || signed() >= 1}", "", "calls: at most 0 args.sum: at most 0"),
        (
            open,
            "per: [agent.role], window: month, spend: args.sum, limit: 'tables.most[agent.role]'",
            "calls: at most 120   at most 100 for each agent.role args.sum: at most 600   at most 500 for each agent.role",
        ),
        (
            open,
            "window: day, limit: 3",
            "calls: at most 3 args.sum: unbounded, since what calls spend of budget `cap` does not bound it",
        ),
        (
            "tier: [{when: args.sum <= 50, is: R4}, {is: R3}], rules: {small: args.sum <= 900}",
            "window: day, limit: 3",
            "calls: at most 3 args.sum: at most 150",
        ),
    ] {
        assert_eq!(lines(&policy(keys, budget)), format!("pay {expected}"));
    }
    for (keys, budget, reason) in [
        (open, "", "no budget covers these calls"),
        (
            open,
            "per: [args.to], window: day, limit: 3",
            "budget `cap` starts again for each `args.to`   at most 3 for each args.to",
        ),
        (
            open,
            "window: session, limit: 3",
            "budget `cap` starts again after its window, `session`   at most 3 for each session",
        ),
        (open, "window: day, limit: args.order_id", "the limit of budget `cap` has no bound"),
        ("tier: R4, mode: shadow", "window: day, limit: 3", "in shadow mode"),
    ] {
        let found = lines(&policy(keys, budget));
        assert!(found.starts_with(&format!("pay calls: unbounded, since {reason}")), "{found}");
    }
}

#[test]
fn a_diff_says_how_far_the_exposure_rises() {
    let rises = |old: &str, new: &str| {
        let [old, new] = [old, new].map(|budget| compile(&policy("tier: R4", budget)));
        let rises = diff(&old, &new).tools.into_iter().flat_map(|tool| tool.exposure);
        rises
            .filter_map(|it| Some(it.strip_prefix("its exposure in a day rises from ")?.to_owned()))
            .collect::<Vec<_>>()
    };
    let daily = "window: day, spend: args.sum, limit: 100";
    assert_eq!(rises(daily, &daily.replace("100", "104")), ["100 to 104, in args.sum"]);
    assert_eq!(
        rises(daily, &daily.replace("day", "hour")),
        ["20 to 480, in calls", "100 to 2400, in args.sum"]
    );
    assert_eq!(rises(daily, ""), ["20 to unbounded, in calls", "100 to unbounded, in args.sum"]);
    assert_eq!(rises(&daily.replace("100", "104"), daily), [""; 0]);
    let keyed = format!("per: [args.to], {daily}");
    assert_eq!(rises(&keyed, &keyed.replace("100", "104")), ["100 to 104, in args.sum for each args.to"]);
}
