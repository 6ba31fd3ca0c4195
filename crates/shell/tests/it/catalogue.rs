use mitr_shell::{Catalogue, Effect};

use crate::{CATALOGUE, PLACE, judge};

#[test]
fn one_line_extends_or_overrides() {
    for (line, command, before, after) in [
        ("mytool: run", "mytool --all", Effect::Unknown, Effect::Run),
        ("mytool: <command>", "mytool git push", Effect::Unknown, Effect::Publish),
        ("k: = kubectl", "k get pods", Effect::Unknown, Effect::Fetch),
        ("git wip: edit", "git wip", Effect::Unknown, Effect::Edit),
        ("git push: run", "git push", Effect::Publish, Effect::Run),
        ("git push: run", "git push -f", Effect::Publish, Effect::Publish),
        ("git commit --no-verify: discard", "git commit --no-verify", Effect::Edit, Effect::Discard),
        ("npm run db:seed: run", "npm run db:seed", Effect::Discard, Effect::Run),
        ("make release: run", "make release deploy", Effect::Publish, Effect::Publish),
        ("manage.py migrate: run", "python manage.py migrate", Effect::Discard, Effect::Run),
        ("reset.sh: run", "./scripts/reset.sh", Effect::Discard, Effect::Run),
        ("@task publish: golive", "just goLive golive", Effect::Run, Effect::Publish),
        ("@disposable: generated", "rm -r generated", Effect::Discard, Effect::Edit),
        ("@disposable: !out", "rm -r out", Effect::Edit, Effect::Discard),
        ("$PATH: look", "PATH=bin ls", Effect::Unknown, Effect::Look),
        ("fabric.*(): publish", "python -c 'fabric.Connection(1)'", Effect::Run, Effect::Publish),
    ] {
        let extended = CATALOGUE.clone().extend(line).unwrap();
        assert_eq!((judge(command).effect, extended.judge(command, PLACE).effect), (before, after), "{line}");
    }
}

#[test]
fn the_line_offered_for_an_unknown_program_makes_it_known() {
    let command = "frob a | timeout 1 nicate; git wip now; docker compose watch; 'odd: name'";
    let unknown = judge(command).unknown;
    assert_eq!(Vec::from_iter(unknown.keys()), ["docker compose watch", "frob", "git wip", "nicate"]);
    let extended = CATALOGUE.clone().extend(&Vec::from_iter(unknown.into_values()).join("\n")).unwrap();
    assert_eq!(extended.judge(command, PLACE).says, "`'odd: name'` is not in the catalogue of programs");
}

#[test]
fn an_empty_catalogue_knows_no_program() {
    assert_eq!(Catalogue::default().judge("ls", PLACE).effect, Effect::Unknown);
}

#[test]
fn a_file_from_windows_reads_the_same() {
    let catalogue =
        Catalogue::default().extend("\u{feff}# Ours\r\n\r\nship:\r\n\tpublish \"ships it\" \r\n").unwrap();
    assert_eq!(catalogue.judge("ship", PLACE).says, "`ship` ships it");
}

#[test]
fn every_mistake_is_reported_with_its_line() {
    let table = [
        ("& push: run", "expected a program's name before the colon"),
        ("tool run", "expected an entry such as `mytool build: run`"),
        ("tool: runs", "unknown effect `runs`; expected one of look, edit, run,"),
        ("tool: run look", "`look` is a second effect"),
        ("tool: <reed>", "unknown role `reed`; expected an effect, or one of text, arg,"),
        ("tool: <@cobol>", "unknown language `cobol`"),
        ("tool: -o=write", "expected a role such as `<read>`, not `write`"),
        ("tool: -o,output=<write>", "the option `output` must start with `-`"),
        ("tool: <read>... <write>...", "only one operand may follow `...`"),
        ("tool: >json", "unknown output `json`"),
        ("tool: run \"open", "the sentence must come last"),
        ("tool: \"does it\"", "a sentence needs an effect"),
        ("tool, other: run", "`tool,` has an empty name"),
        ("tool -f push: run", "the subcommand `push` must come before the options"),
        ("tool -f: = other", "an entry with `=` cannot depend on an option"),
        ("$NAME -f: run", "`$NAME` takes no subcommands or options"),
        ("@tasks: a", "expected `@version`, `@disposable`"),
        ("@version: 2", "this release reads only version 1"),
    ];
    let mistakes = Catalogue::default().extend(&table.map(|(line, _)| line).join("\n")).unwrap_err();
    assert_eq!(mistakes.len(), table.len());
    for ((line, (_, message)), mistake) in (1..).zip(table).zip(mistakes) {
        assert!(mistake.to_string().starts_with(&format!("line {line}: {message}")), "{mistake}");
    }
}
