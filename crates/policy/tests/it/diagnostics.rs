//! Each mistake's message, the text that it marks, and its help.

use mitr_policy::{Bundle, Diagnostics, Limits, Policy};

const HEAD: &str = "\
policy: p
agent: {role: {type: string}}
context: {cwd: {type: string}}
tables: {limit: {a: 1}}
tools:
  read: {tier: R0, remember: [{into: orders, key: args.id, value: result}]}
  t:
    args: {amount: {type: number}, note: {type: string}, ids: {type: array, items: {type: string}}}
";

fn errors(bundle: &Bundle) -> Diagnostics {
    Policy::compile(bundle).err().unwrap_or_else(|| panic!("this loads:\n{}", bundle.source))
}

fn shown(errors: &Diagnostics) -> String {
    let line =
        |it: &mitr_policy::Diagnostic| format!("{} | {} | {}", errors.text(it.span), it.message, it.help);
    errors.list().iter().map(line).collect::<Vec<_>>().join("\n")
}

/// Cases are split by blank lines. The last line of each is what it must give, and `wrap` makes a policy of the rest.
fn check(cases: &str, wrap: impl Fn(&str) -> String) {
    let mut wrong = Vec::new();
    for case in cases.trim().split("\n\n") {
        let (source, expected) = case.rsplit_once('\n').unwrap();
        let found = shown(&errors(&Bundle::new("test.yaml", &wrap(source))));
        if found != expected {
            wrong.push(format!("{source}\n{found}"));
        }
    }
    assert!(wrong.is_empty(), "these give something else:\n\n{}", wrong.join("\n\n"));
}

#[test]
fn mistakes_in_expressions() {
    check(include_str!("diagnostics/expressions.txt"), |rule| {
        format!("{HEAD}    rules:\n      r: |-\n        {rule}\n")
    });
}

#[test]
fn mistakes_in_a_tool() {
    check(include_str!("diagnostics/tool.txt"), |keys| {
        format!("{HEAD}    {}\n", keys.replace('\n', "\n    "))
    });
}

#[test]
fn mistakes_in_the_file() {
    check(include_str!("diagnostics/file.txt"), str::to_owned);
}

#[test]
fn all_mistakes_come_at_once_with_file_line_and_column() {
    let source = "\u{feff}policy: п\r\ntools:\r\n  платёж:\r\n    args: {сумма: {}}\r\n    teir: R1\r\n    rules: {лимит: args.сума < 5}\r\n";
    let errors = errors(&Bundle::new("оплата.yaml", source));
    let places: Vec<_> = errors.list().iter().map(|it| errors.position(it.span)).collect();
    assert_eq!(places, [(5, 5), (6, 25)]);
    assert!(errors.to_string().contains("оплата.yaml:6:25"), "{errors}");
    assert!(errors.to_string().contains("did you mean `сумма`?"), "{errors}");
}

#[test]
fn mistakes_in_schema_files() {
    let listing = r#"{"tools": [{"name": "t", "inputSchema": {"type": "object"}}]}"#;
    for (text, expected) in [
        (
            "{}",
            r#"b.json | `b.json` is no `tools/list` result | expected `{"tools": [{"name": …, "inputSchema": …}]}`"#,
        ),
        (listing, "b.json | `t` is listed in `a.json` already | keep one schema for it, or write its `args`"),
        (
            r#"{"tools": [{"name": "u", "inputSchema": {"minimum": "1"}}]}"#,
            r#"b.json | the schema of `u` in `b.json` is not valid | "1" is not of type "number""#,
        ),
    ] {
        let read = |name: &str| Some(if name == "a.json" { listing } else { text }.to_owned());
        let bundle = Bundle::gather(
            "test.yaml",
            "policy: p\nschemas: [a.json, b.json]\ntools: {'*': {tier: R0}}",
            read,
        );
        assert_eq!(shown(&errors(&bundle)), expected);
    }
}

#[test]
fn a_policy_past_a_limit_is_refused_by_its_name() {
    let bundle = Bundle::new("test.yaml", "policy: p\nrules: {a: true, b: true}");
    let refusal = |limits| shown(&Policy::compile_within(&bundle, limits).err().unwrap());
    assert_eq!(
        refusal(Limits { rules: 1, ..Limits::default() }),
        "b | the policy passes the limit policy_rules of 1 | move what rules differ in to a table"
    );
    assert_eq!(
        refusal(Limits { policy_bytes: 10, ..Limits::default() }),
        " | the policy passes the limit policy_bytes of 10 | shorten its tables or its `schemas` files"
    );
}

#[test]
fn a_policy_that_a_cluster_has_stored_loads_past_the_limits() {
    let small =
        Limits { constant_bytes: 1 << 20, pattern_bytes: 1 << 20, table_rows: 2, ..Limits::default() };
    for (keys, limit) in [
        (
            format!("rules: {{r: \"args.s != '{}'\"}}", "x".repeat(1 << 20)),
            "1 MiB of constants, written out for each use",
        ),
        ("rules: {r: \"args.s.matches('[a-z]{200}{200}')\"}".to_owned(), "1 MiB of compiled patterns"),
        (r"args: {s: {pattern: '\p{L}{3,60}'}}".to_owned(), "1 MiB of compiled patterns"),
        ("rules: {r: 'tables.caps[args.s] > 0'}".to_owned(), "2 rows for a look-up, in `tables.caps`"),
    ] {
        let source = format!("policy: p\ntables: {{caps: {{a: 1, b: 2, c: 3}}}}\ntools: {{t: {{{keys}}}}}");
        let bundle = Bundle::new("test.yaml", &source);
        let errors = Policy::compile_within(&bundle, small).err().expect(limit);
        let messages: Vec<_> = errors.list().iter().map(|error| error.message.clone()).collect();
        assert_eq!(messages, [format!("the policy passes the limit of {limit}")]);
        assert!(Policy::compile_within(&bundle, Limits::NONE).is_ok());
    }
}

#[test]
fn a_few_lines_cannot_grow_without_bound() {
    let doubled = |line: fn(usize) -> String| (1..40).map(line).collect::<String>();
    let aliases = doubled(|n| format!("  a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
    let lets = doubled(|n| format!("  a{n}: a{0} + a{0}\n", n - 1));
    for (source, message, help) in [
        (
            format!("tables:\n  a0: &a0 x\n{aliases}"),
            "aliases expand past the limit of 32 MiB",
            "share values through `tables` or `let`",
        ),
        (
            format!("let:\n  a0: args.a\n{lets}tools: {{t: {{rules: {{r: a28 > 0}}}}}}"),
            "the policy passes the limit of 2000000 terms, written out for each tool",
            "use a `let` fewer times, or share a rule among fewer tools",
        ),
        (
            format!(
                "let:\n  a0: \"'{}'\"\n{lets}tools: {{t: {{rules: {{r: args.s == a16}}}}}}",
                "x".repeat(1000)
            ),
            "the policy passes the limit of 128 MiB of constants, written out for each use",
            "join or repeat long texts and lists fewer times; a table is held only once",
        ),
        (
            format!(
                "let:\n  a0: args.s + '{}'\n{lets}tools: {{t: {{rules: {{r: args.s == a16}}}}}}",
                "x".repeat(100_000)
            ),
            "the policy passes the limit of 128 MiB of constants, written out for each use",
            "join or repeat long texts and lists fewer times; a table is held only once",
        ),
        (
            format!("tables: {}{}", "[".repeat(90), "]".repeat(90)),
            "nesting passes the limit of 80",
            "flatten this part",
        ),
        (
            format!("rules: {{r: {}true{}}}", "(".repeat(5000), ")".repeat(5000)),
            "this expression passes the limit of 64 levels",
            "split it into several rules, or add up a list with `sum`",
        ),
    ] {
        let errors = errors(&Bundle::new("test.yaml", &format!("policy: p\n{source}")));
        let [error] = errors.list() else { panic!("{errors}") };
        assert_eq!((error.message.as_str(), error.help.as_str()), (message, help));
        assert!(!errors.text(error.span).is_empty());
    }
}
