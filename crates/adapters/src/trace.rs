//! Writes calls as `mitr policy replay` reads them: a session on each line.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use memchr::{memchr, memmem};

use crate::json::{one_line, quoted};

/// A session whose line starts further back than this gets a new line, so that a long file costs no more.
const LOOK_BACK_BYTES: u64 = 16 << 20;
const LINE_END: &[u8] = b"]}\n";

pub(crate) fn open(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
}

/// Adds `call`, a JSON object, to its session's line. Other processes may write to the same file.
pub(crate) fn append(path: &Path, session: &str, call: &str) -> io::Result<()> {
    let mut file = open(path)?;
    file.lock()?;
    let start = file.metadata()?.len().saturating_sub(LOOK_BACK_BYTES);
    file.seek(SeekFrom::Start(start))?;
    let mut tail = Vec::new();
    file.read_to_end(&mut tail)?;

    let head = format!(r#"{{"id":{},"calls":["#, quoted(session));
    let (at, lead, rest) = match end_of_line(&tail, head.as_bytes()) {
        Some(end) => (end - LINE_END.len(), ",".to_owned(), tail.split_at(end).1),
        None if tail.last().is_some_and(|last| *last != b'\n') => (tail.len(), format!("\n{head}"), &[][..]),
        None => (tail.len(), head, &[][..]),
    };
    let written = [lead.as_bytes(), one_line(call).as_bytes(), LINE_END, rest].concat();
    file.write_all_at(&written, start + at as u64).inspect_err(|_| {
        // A full disk must not cost the calls that were there.
        let _ = file.set_len(start + tail.len() as u64);
        let _ = file.write_all_at(tail.split_at(at).1, start + at as u64);
    })
}

/// Where the last whole line that starts with `head` ends.
fn end_of_line(text: &[u8], head: &[u8]) -> Option<usize> {
    let start = match memmem::rfind(text, &[b"\n", head].concat()) {
        Some(line_end) => line_end + 1,
        None => text.starts_with(head).then_some(0)?,
    };
    let end = start + memchr(b'\n', text.get(start..)?)? + 1;
    text.get(..end)?.ends_with(LINE_END).then_some(end)
}

#[cfg(test)]
mod tests {
    use super::append;

    #[test]
    fn interleaved_sessions_keep_a_line_each_and_a_torn_line_is_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("traces.jsonl");
        let torn = r#"{"id":"a","calls":[{"n"#;
        std::fs::write(&path, torn).unwrap();
        for (session, call) in [("a", "{\"n\":\n1}"), ("б", r#"{"n":2}"#), ("a", r#"{"n":3}"#)] {
            append(&path, session, call).unwrap();
        }
        let lines = [torn, r#"{"id":"a","calls":[{"n": 1},{"n":3}]}"#, r#"{"id":"б","calls":[{"n":2}]}"#, ""];
        assert_eq!(std::fs::read_to_string(&path).unwrap(), lines.join("\n"));
    }
}
