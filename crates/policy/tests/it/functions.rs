//! The arithmetic, dates and text functions of version 2.

use mitr_policy::{Bundle, Call, Policy, Window};

use crate::expressions::check;
use crate::{compile, failed, json};

#[test]
fn a_quotient_is_cut_after_18_places_and_a_remainder_has_the_dividends_sign() {
    check(
        Some(true),
        "args.five / 2 == 2.5 && 12 / args.five == 2.4 && 20 / args.five / 2 == 2 && 1 + args.five / 5 * 3 == 4
        args.five / 3 == 1.666666666666666666 && -args.five / 3 == -1.666666666666666666 && args.five / -0.5 == -10
        args.five / 3 * 0.5 == 0.833333333333333333 && args.five / 3 * 0.1 > 0.166666666666666666
        args.five % 3 == 2 && -args.five % 3 == -2 && args.five % -3 == 2 && args.five % 0.3 == 0.2 && 12 % args.five == 2
        int(-args.five / 3) * 3 + -args.five % 3 == -5 && args.list[size(args.list) / 2] == 2
        99999999999999999999 / (args.five - 4) == 99999999999999999999 && args.five / 5 in [1, 2]",
    );
    check(
        None,
        "args.five / args.zero > 0
        !(args.five / args.zero > 0)
        args.zero / args.zero == 0
        args.five % args.zero != 1
        double(args.five) % args.zero != 1
        duration('1h') / args.zero > duration('0')
        (now - now) / (now - now) > 0
        99999999999999999999 / args.tenth > 0
        args.text / 2 > 0
        args.cost / 2 > 0",
    );
}

#[test]
fn rounding() {
    check(
        Some(true),
        "abs(-args.five) == 5 && abs(args.tenth) == 0.1 && abs(now - (now + duration('1h'))) == duration('1h')
        round(args.five / 2) == 3 && round(-args.five / 2) == -3 && round(args.five / 3, 2) == 1.67 && round(args.tenth) == 0
        ceil(args.tenth) == 1 && ceil(-args.tenth) == 0 && floor(-args.tenth) == -1 && trunc(-args.five / 3, 1) == -1.6
        int(args.five / 3) == 1 && int(-args.five / 3) == -1 && int('-' + string(args.five)) == -5 && int(now) == 1772404200
        round(args.cost, 6) == 0.000021 && ceil(args.cost, 6) == 0.000022 && int(args.cost) == 0 && ceil(args.fine) == 1
        round(args.five / 3, args.five) == 1.66667 && round(double(args.fine) * 5, 18) == 1e-18",
    );
    check(
        None,
        "round(args.huge) > 0
        int(string(args.tenth)) == 0
        round(args.five, args.tenth) == 5
        round(args.five, -args.five) == 0
        ceil(99999999999999999999 + args.tenth) > 0
        abs(args.text) > 0",
    );
}

#[test]
fn a_double_keeps_every_digit() {
    check(
        Some(true),
        "double(args.cost) > 0.000021 && double(args.cost) < 0.000021000000000001 && double(args.cost) != 0.000021
        double(args.cost) == double(args.costs[0]) && double(args.cost) == double('2.1000000000000002e-05')
        double(args.fine) > 0 && -double(args.fine) < 0 && double(args.fine) * 10 == 1e-18 && double(args.five) == 5
        args.costs.map(c, double(c)).sum() - 1 - double(args.cost) == double('1e-30')
        string(double(args.cost) * -1) == '-0.000021000000000000002' && !(double(args.fine) in [0, 1e-18])
        max(double(args.cost), 0.000021) > 0.000021 && double(args.?gone.orValue(2)) == 2 && double(args.?fine.orValue(2)) < 1",
    );
    check(
        None,
        "args.cost < 1\nargs.costs.sum() > 0\ndouble(args.huge) > 0\ndouble(args.text) > 0\ndouble(args.nil) > 0",
    );
}

#[test]
fn a_double_is_spent_rounded_up_from_a_limit_that_is_rounded_down() {
    let policy = compile(
        "policy: p\ntools: {t: {tier: R0}}
budgets: {b: {window: day, spend: double(args.cost), limit: double(args.most)}}",
    );
    let args = json(r#"{"cost": 2.1000000000000002e-05, "most": 1.0000000000000000009}"#);
    let judged = policy.judge(&policy.tools()[0], Call::of("t", &args));
    let charges: Vec<_> = judged.charges().map(|it| format!("{} of {}", it.spend, it.limit)).collect();
    assert_eq!(charges, ["0.000021000000000001 of 1"]);
    assert_eq!(failed(&policy, "t", r#"{"cost": 1e-300, "most": 0}"#), ["budget.b"]);
}

/// `now` is 01:30 on Monday, 2 March 2026, in the policy's zone.
#[test]
fn the_parts_of_a_time_are_counted_as_in_cel() {
    check(
        Some(true),
        "now.getFullYear() == 2026 && now.getMonth() == 2 && now.getDate() == 2 && now.getDayOfMonth() == 1
        now.getDayOfYear() == 60 && now.getMinutes() == 30 && now.getSeconds() == 0
        now.getDate('UTC') == 1 && now.getDayOfYear('America/New_York') == 59 && now.getMinutes(args.zone) == 0
        now.getHours('+05:30') == 4 && now.getHours('-02:30') == 20 && now.getDayOfWeek('02:00') == 1
        (now + duration('1.25s')).getMilliseconds() == 250 && (now + duration('61s')).getSeconds() == 1
        (now - date(now)).getHours() == 1 && (now - date(now)).getMinutes() == 90 && (date(now) - now).getHours() == -1
        duration('61.234s').getSeconds() == 61 && duration('61.234s').getMilliseconds() == 234",
    );
    check(None, "now.getMonth(args.text) == 2\nargs.five.getMonth() == 0");
}

#[test]
fn months_and_years_follow_the_calendar() {
    check(
        Some(true),
        "now.addMonths(1) == timestamp('2026-04-02T01:30:00') && now.addMonths(-args.five) == timestamp('2025-10-02T01:30:00')
        timestamp('2026-01-31').addMonths(1) == timestamp('2026-02-28') && timestamp('2024-02-29').addYears(1) == timestamp('2025-02-28')
        now.addYears(-18) == timestamp('2008-03-02T01:30:00+03:00') && now.addMonths(0) == now
        now.addMonths(1, 'America/New_York') == timestamp('2026-04-01T17:30:00-04:00')
        timestamp('2026-11-01T01:30:00-05:00').addMonths(0, 'America/New_York') == timestamp('2026-11-01T01:30:00-05:00')",
    );
    check(
        None,
        "now.addMonths(args.tenth) > now\nnow.addYears(args.five * 2000) > now\nnow.addYears(args.five * 1e18) > now",
    );
}

#[test]
fn a_duration_is_scaled_by_a_number() {
    check(
        Some(true),
        "duration('1d') * args.five == duration('120h') && args.tenth * duration('1m') == duration('6s')
        (now - date(now)) * 2 == duration('3h') && (now - date(now)) / 3 == duration('30m') && now + duration('1h') * args.five > now
        (now - date(now)) / duration('1h') == 1.5 && (now - date(now)) % duration('1h') == duration('30m')
        duration('1h') * (args.five / 2) == duration('150m') && duration('0.5s') * (args.five / 3) < duration('1s')",
    );
}

#[test]
fn what_was_unknown_in_version_1_still_is() {
    check(
        None,
        "args.list.all(x, string((args.yes ? duration('1h') : 1) * x) != '')
        (args.yes ? duration('1h') : 1).getHours() == 1
        now.getHours(args.zone) == 4
        args.costs.exists(c, c < 1)
        args.costs == args.costs",
    );
}

#[test]
fn texts_are_cut_by_characters() {
    check(
        Some(true),
        "args.text.substring(1, 7) == 'Привет' && args.text.substring(9) == 'World ' && args.text.substring(15) == ''
        args.text.upperAscii() == ' Привет, WORLD ' && args.text.substring(args.five, args.five) == ''
        args.text.replace(' ', '') == 'Привет,World' && args.text.replace(' ', '_', 2) == '_Привет,_World '
        args.text.replace(' ', '', 0) == args.text && args.text.replace(' ', '', -1) == 'Привет,World'
        args.zone.substring(0, 2).replace('', '.') == '.+.0.'",
    );
    check(
        None,
        "args.text.substring(16) == ''
        args.text.substring(3, 2) == ''
        args.text.substring(-1) == ''
        args.text.substring(args.tenth) == ''
        args.five.replace('5', '') == ''",
    );
}

#[test]
fn a_text_that_replace_would_blow_up_runs_out_of_steps() {
    let policy = compile("policy: p\ntools: {t: {rules: {r: \"size(args.s.replace('', args.s)) > 0\"}}}");
    let args = serde_json::json!({"s": "x".repeat(500_000)});
    assert!(policy.judge(&policy.tools()[0], Call::of("t", &args)).is_exhausted());
}

#[test]
fn json_is_read_strictly_and_a_key_in_another_case_is_unknown() {
    check(
        Some(true),
        "json(args.body).n == 7 && json(args.body).Force && !has(json(args.body).gone) && size(json(args.body)) == 5
        double(json(args.body).l[0]) > 0 && json(string(args.five)) == 5 && json('{\"a\": [1]}').a == [1]",
    );
    check(
        None,
        r#"json(args.text) == 1
        json(args.body + ' 1').n == 7
        json(args.body.replace('"l"', '"n"')).Force
        !has(json(args.body).force)
        json(args.body).?force.orValue(false)
        'force' in json(args.body)
        [json(args.body)].all(body, body.a == 1)"#,
    );
}

#[test]
fn a_week_starts_on_monday_and_a_year_in_january() {
    let zone = compile("policy: p\ntimezone: Europe/Berlin").zone().clone();
    for (window, now, start, end) in [
        (Window::Week, "2026-03-29T21:59:59Z", "2026-03-22T23:00:00Z", "2026-03-29T22:00:00Z"),
        (Window::Week, "2026-03-29T22:00:00Z", "2026-03-29T22:00:00Z", "2026-04-05T22:00:00Z"),
        (Window::Week, "2027-01-01T12:00:00Z", "2026-12-27T23:00:00Z", "2027-01-03T23:00:00Z"),
        (Window::Year, "2027-12-31T23:00:00Z", "2027-12-31T23:00:00Z", "2028-12-31T23:00:00Z"),
    ] {
        let time = |text: &str| text.parse().unwrap();
        assert_eq!(window.edges(time(now), &zone), Some((time(start), time(end))), "{now}");
    }
}

#[test]
fn each_needs_version_2() {
    let feature = |keys: &str| {
        compile(&format!("policy: p\ntools: {{t: {{}}}}\n{keys}")).first_new_feature().map(str::to_owned)
    };
    for (rule, words) in [
        ("args.n / 2 > 1", "the operator `/`"),
        ("args.n > 7 % 2", "the operator `%`"),
        ("now + duration('1h') * 2 > now", "a duration times a number"),
        ("now.getHours('+03:00') > 1", "an offset as a time zone"),
        ("(now - now).getHours() > 1", "`getHours` of a duration"),
        ("now.getMonth() > 1", "the function `getMonth`"),
        ("double(args.n) > 1", "the function `double`"),
        ("'a'.upperAscii() == args.s", "the function `upperAscii`"),
    ] {
        assert_eq!(feature(&format!("rules: {{r: \"{rule}\"}}")).as_deref(), Some(words));
    }
    assert_eq!(feature("budgets: {b: {window: week, limit: 1}}").as_deref(), Some("the window `week`"));
}

#[test]
fn what_can_have_no_value_is_a_mistake() {
    for (rule, message) in [
        ("args.n / 0 > 1", "divides by zero"),
        ("args.n % (1 - 1) > 1", "divides by zero"),
        ("round(args.n, 19) > 1", "always unknown"),
        ("json('{') == args.n", "always unknown"),
        ("now.getMonth('+25:00') > 1", "unknown time zone"),
        ("duration('1h').getMonth() > 1", "cannot take these arguments"),
        ("now * 2 > now", "cannot take a time and a number"),
        ("2 / duration('1h') > 1", "cannot take a number and a duration"),
    ] {
        let source = format!("policy: p\ntools: {{t: {{rules: {{r: \"{rule}\"}}}}}}");
        let errors = Policy::compile(&Bundle::new("", &source)).err().unwrap();
        assert!(errors.list()[0].message.contains(message), "{errors}");
    }
}

#[test]
fn nullable_adds_null_to_a_type() {
    let schema = r#"{"type": "object", "required": ["a", "b"], "properties": {"a": {"type": "string", "nullable": true},
        "b": {"type": "array", "nullable": false, "items": {"type": "integer", "nullable": true}}}}"#;
    let own =
        compile(&format!("policy: p\ntools: {{t: {{tier: R0, args: {}}}}}", json(schema)["properties"]));
    let imported = |key: &str| {
        let source = format!("policy: p\nschemas: [t.json]\ntools: {{t: {{tier: R0}}}}\n{key}");
        let list = format!(r#"{{"tools": [{{"name": "t", "inputSchema": {schema}}}]}}"#);
        Policy::compile(&Bundle::gather("p.yaml", &source, |_| Some(list.clone()))).unwrap()
    };
    for policy in [own, imported("nullable: true")] {
        assert_eq!((policy.language(), policy.warnings().len()), (2, 0));
        assert_eq!(failed(&policy, "t", r#"{"a": null, "b": [1, null]}"#), [""; 0]);
        for args in [r#"{"b": []}"#, r#"{"a": 1, "b": []}"#, r#"{"a": "", "b": null}"#] {
            assert_eq!(failed(&policy, "t", args), ["schema"], "{args}");
        }
    }
    let as_released = imported("");
    assert_eq!(failed(&as_released, "t", r#"{"a": null, "b": []}"#), ["schema"]);
    assert_eq!(as_released.warnings()[0].warning, Some(mitr_policy::Warning::IgnoredNullable));
}
