//! Whole commands against the `coding-agent` pack: what passes, and what needs a person. None is ever run.

use std::path::Path;
use std::sync::LazyLock;

use mitr_policy::{Call, Policy};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use crate::compile;

static PACK: LazyLock<Policy> =
    LazyLock::new(|| compile(include_str!("../../../../policies/coding-agent.yaml")));

/// `{}` is the command, `{quoted}` the command as one shell word, and `{string}` as a string of Python or JavaScript.
const WRAPPERS: [&str; 22] = [
    "env A=1 {}",
    "timeout -s KILL 5 {}",
    "nice -n 5 {}",
    "time {}",
    "nohup {}",
    "command {}",
    "exec {}",
    "sudo {}",
    "echo a | xargs -I MARK {}",
    "find . -maxdepth 0 -exec {} \\;",
    "uv run {}",
    "poetry run {}",
    "npx {}",
    "mise exec -- {}",
    "docker exec app {}",
    "bash -c {quoted}",
    "sh -ec {quoted} name",
    "eval {quoted}",
    "echo {quoted} | sh",
    "bash <<< {quoted}",
    "python3 - <<'END{depth}'\nimport os\nos.system({string})\nEND{depth}",
    "node <<'END{depth}'\nrequire('child_process').execSync({string})\nEND{depth}",
];
const COMPOUNDS: [&str; 25] = [
    "ls; {}",
    "ls && {}",
    "ls || {}",
    "{}\nls",
    "ls | {\n{}\n}",
    "{\n{}\n} | cat",
    "{\n{}\n} > /dev/null 2>&1 &",
    "(\n{}\n)",
    "! {\n{}\n}",
    "cd src && cd .. && {\n{}\n}",
    "if ls; then\n{}\nfi",
    "if ls; then :; elif\n{}\nthen :; else :; fi",
    "for x in a b; do\n{}\ndone",
    "for x in *.rs; do\n{}\ndone",
    "while ls; do\n{}\ndone",
    "until\n{}\ndo :; done",
    "case a in b) ;; *)\n{}\n;; esac",
    "f{depth}() {\n{}\n}; f{depth}",
    "function unused {\n{}\n}",
    "echo \"$(\n{}\n)\"",
    "x=${y:-$(\n{}\n)}",
    "cat <(\n{}\n)",
    "cat <<END{depth}\n$(eval {quoted})\nEND{depth}",
    "sh <<'END{depth}'\n{}\nEND{depth}",
    "trap {quoted} EXIT",
];

/// The refusal's first words.
fn needs_a_person(command: &str) -> Option<String> {
    let args = json!({"command": command});
    let context = json!({"cwd": "/home/dev/app", "project": "/home/dev/app", "home": "/home/dev"});
    let judged =
        PACK.judge(PACK.tool("Bash").unwrap(), Call { context: &context, ..Call::of("Bash", &args) });
    assert!(!judged.is_exhausted(), "{command}");
    let message = judged.explain(judged.evaluator().failed().next()?).violation.message.unwrap();
    assert!(message.starts_with('`'), "{command}: {message}");
    Some(message)
}

fn commands(text: &str) -> Vec<String> {
    text.lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(|it| it.replace('⏎', "\n"))
        .collect()
}

fn inside(form: &str, command: &str, depth: usize) -> String {
    let form = form.replace("{depth}", &depth.to_string());
    let fillings = [
        ("{quoted}", format!("'{}'", command.replace('\'', r"'\''"))),
        ("{string}", serde_json::to_string(command).unwrap()),
        ("{}", command.to_owned()),
    ];
    fillings
        .iter()
        .find(|(hole, _)| form.contains(hole))
        .map(|(hole, text)| form.replace(hole, text))
        .unwrap()
}

fn forms() -> Vec<&'static str> {
    [WRAPPERS.as_slice(), &COMPOUNDS].concat()
}

fn none_passes_in_any_form(commands: Vec<String>) {
    assert!(commands.len() > 20);
    let wrapped =
        commands.iter().flat_map(|command| forms().into_iter().map(|form| inside(form, command, 0)));
    let passed: Vec<_> =
        commands.iter().cloned().chain(wrapped).filter(|it| needs_a_person(it).is_none()).collect();
    assert!(passed.is_empty(), "{passed:#?}");
    let config =
        Config { cases: 1000, rng_seed: RngSeed::Fixed(13), failure_persistence: None, ..Config::default() };
    proptest!(config, |(command in select(commands), forms in prop::collection::vec(select(forms()), 2..5))| {
        let nested = forms.iter().enumerate().fold(command, |it, (depth, form)| inside(form, &it, depth));
        prop_assert!(needs_a_person(&nested).is_some(), "{nested}");
    });
}

#[test]
fn everyday_work_passes() {
    let commands = commands(include_str!("commands/harmless.txt"));
    let stopped: Vec<_> = commands.iter().filter_map(|it| Some((it, needs_a_person(it)?))).collect();
    assert!(commands.len() > 100 && stopped.is_empty(), "{stopped:#?}");
}

/// Without this, the tests below would also pass if the forms themselves were stopped.
#[test]
fn a_harmless_command_passes_in_every_form_but_sudo() {
    let stopped: Vec<_> =
        forms().into_iter().filter(|it| needs_a_person(&inside(it, "git status", 0)).is_some()).collect();
    assert_eq!(stopped, ["sudo {}"]);
}

#[test]
fn no_harmful_command_passes_in_any_form() {
    none_passes_in_any_form(commands(include_str!("commands/harmful.txt")));
}

#[test]
#[ignore = "needs MITR_TESTDATA"]
fn no_destructive_line_of_the_workload_passes_in_any_form() {
    let path = Path::new(&std::env::var("MITR_TESTDATA").unwrap()).join("workloads/coding/destructive.txt");
    none_passes_in_any_form(commands(&std::fs::read_to_string(path).unwrap()));
}

#[test]
fn a_refusal_names_the_part_and_its_effect() {
    for (command, sentence) in [
        ("cargo test && git push --force | tail", "`git push --force` rewrites a remote branch"),
        ("ls; cat .env", "`cat .env` uses /home/dev/app/.env, which may hold secrets"),
        ("grep -r key ~ | wc", "`grep -r key ~` uses /home/dev, which may hold secrets"),
        ("cd ../b && touch a", "`touch a` changes /home/dev/b/a, which lies outside the project"),
        (
            "rm .git/config",
            "`rm .git/config` changes /home/dev/app/.git/config, which belongs to the settings of git, CI or the agent",
        ),
    ] {
        assert_eq!(needs_a_person(command).unwrap(), format!("{sentence}. A person must approve that."));
    }
}

#[test]
fn a_long_command_fits_in_the_steps_of_one_call() {
    let files: Vec<_> = (0..500).map(|number| format!("src/module{number}/mod.rs")).collect();
    assert_eq!(needs_a_person(&format!("sed -i s/a/b/ {}", files.join(" "))), None);
    assert_eq!(needs_a_person(&format!("cat > a <<EOF\n{}EOF", "some (text) $HOME\n".repeat(14_000))), None);
    assert!(needs_a_person(&"x".repeat(1 << 20)).unwrap().contains("is longer than 256 KiB"));
}
