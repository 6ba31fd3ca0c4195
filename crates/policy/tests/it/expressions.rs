//! What expressions come to, in three values.

use mitr_policy::Call;
use serde_json::Value as Json;

use crate::{compile, json, truth};

const ARGS: &str = r#"{"five": 5.0, "tenth": 0.1, "huge": 1e30, "fine": 1e-19, "cost": 2.1000000000000002e-05, "costs": [2.1000000000000002e-05, 1e-30, 1], "zero": 0,
    "body": "{\"n\": 7, \"l\": [1e-20], \"Force\": true, \"a\": 1, \"A\": 2}", "zone": "+05:30", "text": " Привет, World ", "nil": null, "yes": true,
    "list": [3, 1, 2, 1], "mixed": [1, "a"], "empty": [], "nested": [[1, 2], 3, [[4]]], "map": {"b": 2, "a": 1, "c": null}}"#;

/// Each line of `lines` must come to `expected`.
pub(crate) fn check(expected: Option<bool>, lines: &str) {
    let args = json(ARGS);
    let signers = [Some("director".to_owned()), None];
    let call = Call {
        now: "2026-03-01T22:30:00Z".parse().unwrap(),
        signers: &signers,
        agent: "bot",
        session: "s-1",
        ..Call::of("pay", &args)
    };
    let is_wrong = |line: &&str| {
        let head = "policy: p\ntimezone: Europe/Moscow\ntables: {limit: {a: 1, b: 2}, by_number: {5: five}}";
        let policy =
            compile(&format!("{head}\ntools: {{pay: {{tier: R2, rules: {{r: {}}}}}}}", Json::from(*line)));
        truth(&policy, call, "r") != expected
    };
    let wrong: Vec<_> = lines.lines().map(str::trim).filter(is_wrong).collect();
    assert!(wrong.is_empty(), "these are not {expected:?}: {wrong:#?}");
}

#[test]
fn numbers_are_exact() {
    check(
        Some(true),
        "args.five == 5 && args.five == 5e0 && -args.five < 0
        args.tenth + 0.2 == 0.3 && args.tenth * args.tenth == 0.01
        args.five + 999999999999999999.000000000000000001 > 1000000000000000004
        number('12.50') == 12.5 && string(args.five) == '5'
        tables.by_number[args.five] == 'five'
        has(args.huge)",
    );
    check(None, "args.huge > 0\nargs.fine > 0\nargs.five * 99999999999999999999 > 0\nnumber(args.text) > 0");
}

#[test]
fn unknown_spreads_unless_the_other_side_decides() {
    check(
        Some(true),
        "args.gone > 1 || true\nargs.yes || args.gone\nargs.mixed.exists(x, x == 'a')\nargs.empty.all(x, args.gone)",
    );
    check(
        Some(false),
        "args.gone && !args.yes\n!args.yes && args.gone\nargs.mixed.all(x, x == 'b')\nargs.empty.exists(x, true)",
    );
    check(
        None,
        "args.gone > 1
        !args.gone
        args.gone != 'a'
        args.nil != 5
        args.five != 'a'
        args.text > 1
        args.yes && args.gone
        args.gone ? true : true
        args.mixed.all(x, x == 1)
        args.mixed.exists_one(x, x == 1)
        size(args.mixed.filter(x, x == 1)) > 0
        args.mixed.sum() > 0
        args.empty.max() > 0
        args.list[9] == 1
        args.list[-1] == 1
        tables.limit[args.text] > 0
        args.gone in ['a']
        !has(args.gone.deeper)",
    );
}

#[test]
fn null_is_missing() {
    check(
        Some(true),
        "!has(args.nil) && args.nil == null && args.gone == null && args.five != null
        args.?nil.orValue(7) == 7 && args.?gone.deeper.orValue(7) == 7 && args.?five.orValue(7) == 5
        !('c' in args.map) && !('z' in args.map) && 'a' in args.map && size(args.map) == 2
        tables.limit[?args.text].orValue(0) == 0",
    );
}

#[test]
fn lists_and_maps() {
    check(
        Some(true),
        "args.list.sum() == 7 && args.list.min() == 1 && args.list.max() == 3 && max(args.five, 6) == 6 && args.empty.sum() == 0
        args.list.sort() == [1, 1, 2, 3] && args.list.distinct() == [3, 1, 2]
        args.nested.flatten()[2] == 3 && size(args.nested.flatten()) == 4 && args.nested.flatten()[3] == [4]
        args.list.filter(x, x > 1).map(x, 2 * x) == [6, 4] && args.list.exists_one(x, x == 2) && !args.list.exists_one(x, x == 1)
        args.map.map(k, k) == ['a', 'b'] && args.map.all(k, v, tables.limit[k] == v)
        args.list.transformList(i, x, i * x) == [0, 1, 4, 3] && args.list.exists(i, x, i == x)
        args.list + [9] == [3, 1, 2, 1, 9] && {'a': args.five}.a == 5 && args.map == {'a': 1, 'b': 2}
        args.list.all(x, args.list.exists(y, y >= x))",
    );
}

#[test]
fn texts() {
    check(
        Some(true),
        r"args.text.trim().startsWith('Привет') && args.text.endsWith('d ') && args.text.contains(', ') && size(args.text) == 15
        args.text.trim().lowerAscii().split(', ') == ['Привет', 'world']
        args.text.matches(r'W\w+') && !args.text.matches('^W')
        'a' + string(args.yes) == 'atrue' && args.text < 'a'
        tool == 'pay' && tier == 'R2' && agent.id == 'bot' && session.id == 's-1' && !session.tainted
        signed() == 2 && signed('director') == 1 && signed('clerk') == 0",
    );
}

#[test]
fn times_follow_the_policys_zone() {
    check(
        Some(true),
        "now == timestamp('2026-03-02T01:30:00') && now == timestamp('2026-03-01T17:30:00-05:00')
        date(now) == timestamp('2026-03-02') && now - date(now) == duration('1h30m')
        now.getHours() == 1 && now.getDayOfWeek() == 1 && now.getHours('UTC') == 22 && now.getDayOfWeek('UTC') == 0
        now + duration('24h') > now && duration('90s') < duration('2m')",
    );
    check(None, "timestamp(args.text) < now\nnow > args.five");
}

#[test]
fn places_that_could_be_read_two_ways_are_unknown() {
    let of = |function: &str, text: &str| {
        function.replace('_', &format!("(args.yes ? {} : '')", Json::from(text)))
    };
    for (function, text, expected) in [
        ("within(_, '/a/b')", "/a/./b//c/../d", Some(true)),
        ("within(_, '/a/b')", "/a/b", Some(true)),
        ("within(_, '/a/b')", "/a/b/../c", Some(false)),
        ("within(_, '/a/b')", "/a/bc", Some(false)),
        ("within(_, '/a/b')", "a/b/c", None),
        ("host(_) == 'example.com'", "https://user@EXAMPLE.com.:8443/a", Some(true)),
        ("host(_) == 'example.com'", "https://example.com@example.net/", Some(false)),
        ("host(_) == 'example.com'", "https://example.com\\@example.net/", None),
        ("host(_) == 'example.com'", "https://user@example.net@example.com/", None),
        ("host(_) == 'example.com'", "example.com/a", None),
        ("argv(_) == ['ls', 'a b', '$c']", "ls \"a b\" '$c'", Some(true)),
    ] {
        check(expected, &of(function, text));
    }
    for command in [
        "ls; id",
        "ls | wc",
        "ls > a",
        "ls $(id)",
        "ls \"$a\"",
        "ls *",
        "A=1 ls",
        "ls\nid",
        "ls {a,b}",
        "ls 'a",
        "ls ~",
        "",
    ] {
        check(None, &of("size(argv(_)) > 0", command));
    }
}
