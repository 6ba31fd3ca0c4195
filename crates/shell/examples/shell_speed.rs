//! Times loading the catalogue, judging everyday commands, and judging hostile ones of growing size.

use std::hint::black_box;
use std::time::Instant;

use mitr_shell::{Catalogue, Place};

const PLACE: Place = Place { cwd: "/home/dev/app", home: "/home/dev", project: "/home/dev/app" };
const COMMANDS: [&str; 5] = [
    "git status",
    "sed -n 1,80p src/main.rs",
    "cd web && npm test 2>&1 | tail -20",
    "git add -A && git commit -m \"$(cat <<'EOF'\nFix the parser\nEOF\n)\"",
    "python3 - <<'EOF'\nfrom pathlib import Path\np = Path('a.py')\np.write_text(p.read_text().replace('a', 'b'))\nEOF",
];
/// A start, a piece that is repeated up to the size, and an end.
const HOSTILE: [(&str, &str, &str); 16] = [
    ("", "ls a|", "ls"),
    ("", "cd a||", "ls"),
    ("", "x=$x.;", ""),
    ("", "f(){ :;};", ""),
    ("", "echo $(", ""),
    ("git log", " -abc --xyz", ""),
    ("cp", " a", ""),
    ("cat ", "[", ""),
    ("cat ", "{}", ""),
    ("cat", " <<E", "\n"),
    ("find .", " -name a -delete", ""),
    ("sed '", "s/[[:a:]]/b/;", "'"),
    ("python -c '", "open(", "'"),
    ("python -c '", "a.b(a).", "'"),
    ("python -c '", "\"\"\"a\" ", "'"),
    ("perl -e '", "a ", "'"),
];

/// In microseconds, the least of several runs.
fn time<T>(runs: u32, work: impl Fn() -> T) -> f64 {
    let timings = (0..runs).map(|_| {
        let start = Instant::now();
        black_box(work());
        start.elapsed()
    });
    timings.min().unwrap_or_default().as_secs_f64() * 1e6
}

fn main() -> Result<(), String> {
    let pack = include_str!("../../../policies/coding-agent.yaml");
    let programs = pack.split_once("\nprograms: |").unwrap_or_default().1.replace("\n  ", "\n");
    let load = || Catalogue::default().extend(&programs);
    let catalogue = load().map_err(|mistakes| format!("{mistakes:?}"))?;
    println!("{:7.1} µs  loading the catalogue", time(100, load));
    for command in COMMANDS {
        println!("{:7.1} µs  {command:?}", time(2000, || catalogue.judge(command, PLACE)));
    }
    println!("\nms at 16, 64 and 255 KiB");
    for (start, piece, end) in HOSTILE {
        let milliseconds = [16 << 10, 64 << 10, 255 << 10].map(|size| {
            let command = [start, &piece.repeat(size / piece.len()), end].concat();
            time(3, || catalogue.judge(&command, PLACE)) / 1e3
        });
        println!("{milliseconds:6.1?}  {start}{piece}…");
    }
    Ok(())
}
