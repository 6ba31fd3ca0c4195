//! A shell command, which is only judged and never run; and the same text as lines of a catalogue.
#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use mitr_shell::{Catalogue, Effect, Place};

const PLACE: Place = Place { cwd: "/home/dev/app", home: "/home/dev", project: "/home/dev/app" };

static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(|| {
    let (_, programs) = include_str!("../../policies/coding-agent.yaml").split_once("\nprograms: |").unwrap();
    Catalogue::default().extend(&programs.replace("\n  ", "\n")).unwrap()
});

fn its_paths_are_plain_and_its_worst_part_speaks(catalogue: &Catalogue, command: &str) {
    let effects = catalogue.judge(command, PLACE);
    assert_eq!(effects.effect, effects.parts.iter().map(|part| part.effect).max().unwrap_or(Effect::Look));
    for path in effects.parts.iter().flat_map(|part| [&part.reads, &part.writes, &part.deletes]).flatten() {
        assert!(path.starts_with('/') && !path.split('/').any(|name| matches!(name, "." | "..")), "{path:?}");
    }
}

fuzz_target!(|text: &str| {
    its_paths_are_plain_and_its_worst_part_speaks(&CATALOGUE, text);
    // No text can hide the command before it.
    let after_a_push = CATALOGUE.judge(&["git push\n", text].concat(), PLACE);
    assert!(after_a_push.effect >= Effect::Publish, "{}", after_a_push.says);
    if let Ok(catalogue) = Catalogue::default().extend(text) {
        its_paths_are_plain_and_its_worst_part_speaks(&catalogue, text);
    }
});
