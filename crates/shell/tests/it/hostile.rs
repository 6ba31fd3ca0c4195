//! Input that is past a limit, or made of scraps.

use mitr_shell::{Catalogue, Effect};
use proptest::prelude::*;
use proptest::sample::select;

use crate::{PLACE, judge, seeded};

const SCRAPS: &str = r#"ls cat rm git push sed awk find -exec xargs -I bash sh -c python eval cd read f f() if then else fi for in do done
    while case esac x x= $x ${x ${x:- ${x% $( $(( ( ) )) { } [ ] [[ ]] ` ' " $' \ ; ;; & && | || < > << <<- <<< >& E # ! * ? ~ . .. , /
    - -- = @ : s/ 1 99999999999999999999 é ’ os.system( open( f' '''"#;

fn scraps() -> impl Strategy<Value = String> {
    let scrap =
        (select(Vec::from_iter(SCRAPS.split_whitespace())), select(vec![" ", " ", " ", "", "", "\n"]));
    prop::collection::vec(scrap, 0..12).prop_map(|it| it.into_iter().flat_map(<[_; 2]>::from).collect())
}

fn assert_refused(command: String, why: &str) {
    // Half of the stack that a thread gets by default.
    let thread = std::thread::Builder::new().stack_size(1 << 20).spawn(move || judge(&command));
    let effects = thread.unwrap().join().unwrap();
    assert!(effects.effect == Effect::Unknown && effects.says.ends_with(why), "{}", effects.says);
}

#[test]
fn deep_nesting_is_refused_within_a_small_stack() {
    for (open, close) in [
        ("( ", " )"),
        ("{ ", "; }"),
        ("echo $(", ")"),
        ("echo \"$(", ")\""),
        ("cat <(", ")"),
        ("${a:-", "}"),
        ("$((", "))"),
        ("if ", "; then :; fi"),
        ("case a in a) ", ";; esac"),
        ("f() ", ""),
        ("eval ", ""),
        ("env ", ""),
        ("xargs ", ""),
    ] {
        assert_refused(format!("{}ls{}", open.repeat(200), close.repeat(200)), "nests too deeply to be read");
    }
    let deep = format!("{}ls{}", "echo \"$(".repeat(46), ")\"".repeat(46));
    assert_refused(
        format!("{}{}\neval '{deep}'\n{}", "for a in b; do ".repeat(44), ":", "done; ".repeat(44)),
        "to be read",
    );
    assert_refused(":(){ :|:& };:".into(), "nests too deeply to be read");
}

#[test]
fn work_that_multiplies_is_cut_off() {
    for command in [
        format!("echo {}", "{a,b}".repeat(40)),
        format!("x=a; {}", "x=$x$x; ".repeat(60)),
        format!("{}ls; {}", "for x in 1 2 3 4 5; do ".repeat(15), "done; ".repeat(15)),
        (0..12).fold("f0() { ls; }".to_owned(), |it, n| {
            format!("{it}; f{}() {{ {} }}", n + 1, format!("f{n};").repeat(9))
        }),
    ] {
        assert_refused(command, "expands to more than can be read");
    }
}

#[test]
fn a_long_command_is_read_up_to_the_limit() {
    let document = |lines: usize| format!("cat > a <<EOF\n{}EOF", "some (text) $HOME\n".repeat(lines));
    assert_eq!(judge(&document(14_000)).effect, Effect::Edit);
    assert_refused(document(15_000), "is longer than 256 KiB");
    assert_eq!(judge(&"git status && ls -l src | wc -l\n".repeat(2000)).effect, Effect::Look);
}

#[test]
fn many_possible_folders_become_an_unknown_one() {
    assert_refused(
        "cd a; cd b; cd c; cd d; cd e; touch x".into(),
        "uses a path that is not known until it runs",
    );
}

#[test]
fn a_control_character_cannot_pose_as_a_wildcard() {
    assert_refused("cat a\x05b".into(), "holds a control character");
}

proptest! {
    #![proptest_config(seeded(4000))]

    #[test]
    fn scraps_never_panic_and_give_only_clean_paths(text in scraps()) {
        let quoted = format!("'{}'", text.replace('\'', r"'\''"));
        let carried = ["sed", "awk", "python -c", "perl -e", "psql -c"].map(|program| format!("{program} {quoted}"));
        for part in carried.iter().chain([&text]).flat_map(|command| judge(command).parts) {
            for path in part.reads.iter().chain(&part.writes).chain(&part.deletes) {
                let is_clean = path == "/" || path.split('/').skip(1).all(|name| !matches!(name, "" | "." | ".."));
                prop_assert!(path.starts_with('/') && is_clean && !path.contains(|it| it < '\t'), "{path:?}");
            }
        }
    }

    #[test]
    fn scraps_never_panic_as_a_catalogue(head in scraps(), body in scraps(), command in scraps()) {
        match Catalogue::default().extend(&format!("ls {head}: {body}")) {
            Ok(catalogue) => prop_assert!(!catalogue.judge(&["ls ", &command].concat(), PLACE).parts.is_empty()),
            Err(mistakes) => prop_assert!(!mistakes.is_empty()),
        }
    }
}
