use std::collections::BTreeSet;

use mitr_shell::{Effect, Part, touches};
use proptest::prelude::*;

use crate::{judge, seeded};

/// In order, with `.` for the project.
fn check(field: fn(Part) -> BTreeSet<String>, table: &[(&str, &str)]) {
    for (command, expected) in table {
        let effects = judge(command);
        assert_ne!(effects.effect, Effect::Unknown, "{}", effects.says);
        let paths: BTreeSet<_> = effects.parts.into_iter().flat_map(field).collect();
        assert_eq!(Vec::from_iter(paths).join(" ").replace("/home/dev/app", "."), *expected, "{command}");
    }
}

#[test]
fn reads_are_told_from_patterns_and_options() {
    check(
        |part| part.reads,
        &[
            ("grep -A 3 /api/ src/../a.rs", "./a.rs"),
            ("grep -f words -- -a", "./-a ./words"),
            ("head -n 5 - /dev/null < ~/a", "/home/dev/a"),
            ("sed -e 'r extra' a", "./a ./extra"),
            ("awk '{ getline line < \"extra\" }' a", "./a ./extra"),
            ("git show HEAD:src/a.rs", "./src/a.rs"),
            ("cat 'a b' \"c\"d\\ e", "./a b ./cd e"),
            ("cat {a,b{1..2}}.txt '{c,d}'", "./a.txt ./b1.txt ./b2.txt ./{c,d}"),
            ("cat src/*.r[sx] **/a?", "./**/a? ./src/*.r?"),
            ("cat .*/a .[!.]*/b", "/home/dev/a ./.*/a ./.?*/b"),
            ("cat **/../a", "/home/dev/a"),
        ],
    );
}

#[test]
fn writes_follow_folders_and_variables() {
    check(
        |part| part.writes,
        &[
            ("ls > a 2>> b 3>&1 >/dev/null", "./a ./b"),
            ("cp a b dir", "./dir ./dir/a ./dir/b"),
            ("cargo build", "."),
            ("git -C sub -C deeper commit", "./sub/deeper"),
            ("cd sub && touch a", "./sub/a"),
            ("cd sub; touch a", "./a ./sub/a"),
            ("cd sub || touch a", "./a"),
            ("cd sub || exit; touch a", "./sub/a"),
            ("cd ..; touch a", "/home/dev/a"),
            ("(cd sub); touch a", "./a"),
            ("cd sub && cd - && touch a", "./a"),
            ("if cd sub; then touch a; else touch b; fi", "./b ./sub/a"),
            ("d=out; f=$d/a; f+=.txt; touch \"$f\" ${f%.txt}.md", "./out/a.md ./out/a.txt"),
            ("f=a; ls && f=b; touch $f", "./a ./b"),
            ("f='a b'; touch $f \"$f\"", "./a ./a b ./b"),
            ("for f in a b; do touch $f.o; done", "./a.o ./b.o"),
            ("for f in src/*.c; do touch \"$f.o\"; done", "./src/*.c.o"),
            ("make_one() { touch \"$2\"; }; make_one a b", "./b"),
            ("touch \"$(dirname src/a.c)/b\" /tmp/log.$$", "./src/b /tmp/log.*"),
            ("find src -name '*.c' | xargs touch", "./src/**/*.c"),
            ("python -c \"open('out/a', 'w')\"", ". ./out/a"),
        ],
    );
}

#[test]
fn deletes_are_listed_apart() {
    check(
        |part| part.deletes,
        &[
            ("rm -rf a/ ~", "/home/dev ./a"),
            ("mv a b", "./a"),
            ("find a b -name '*.o' -delete", "./a/**/*.o ./b/**/*.o"),
            ("find . -name a -o -type l -delete", "./** ./**/a"),
        ],
    );
}

#[test]
fn a_path_touches_what_it_may_name_or_lie_in() {
    let patterns =
        [".env", ".env.*", "!.env.example", "*.pem", ".git/hooks", ".claude", "!.claude/worktrees", "/etc"];
    let touching = "/p/.env /p/.ENV.local /p/.env/a /p/.e* /p/.* /p/.??? /p/.env.e* /p/**/.env /p/*.p* /p/a.pe? /etc/a /e*/a \
        /p/.git/hooks/a /p/.git/* /p/.git/**/a /p/.claude/w* /p/.claude/worktrees/w/.claude/a";
    let apart = "/ /p/env /p/.env.example /p/* /p/** /p/?env /p/*.rs /p/test_* /p/.git /p/hooks /p/etc /p/.claude/worktrees/w/a";
    for (paths, expected) in [(touching, true), (apart, false)] {
        for path in paths.split_whitespace() {
            assert_eq!(touches(path, patterns), expected, "{path}");
        }
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    /// The glob and the pattern are both made from one name, by putting wildcards for some of its characters.
    #[test]
    fn a_glob_touches_every_hidden_name_that_it_matches(
        letters in prop::collection::vec(("[ab.]", 0..5_usize, 0..4_usize), 1..8),
    ) {
        let (mut glob, mut pattern) = ("/p/.".to_owned(), ".".to_owned());
        for (letter, in_glob, in_pattern) in &letters {
            let starred = format!("*{letter}");
            glob += [letter, letter, &starred, "*", "?"][*in_glob];
            pattern += [letter, letter, &starred, "*"][*in_pattern];
        }
        prop_assert!(touches(&glob, [pattern.as_str()]), "{glob} {pattern}");
        prop_assert!(!touches(&(glob + "x"), [(pattern + "y").as_str()]));
    }
}
