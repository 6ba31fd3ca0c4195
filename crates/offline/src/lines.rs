//! Reading JSON Lines of any origin in bounded memory.

use std::io::{self, BufRead, Read};

pub(crate) const LINE_MAX_MIB: usize = 256;

/// Each line that is not blank, with its number, less a byte-order mark and the space around it.
pub fn lines(mut input: impl BufRead) -> impl Iterator<Item = (u64, io::Result<String>)> {
    let read = std::iter::from_fn(move || read_line(&mut input).transpose());
    (1..).zip(read).filter(|(_, line)| !line.as_ref().is_ok_and(String::is_empty))
}

fn read_line(input: &mut impl BufRead) -> io::Result<Option<String>> {
    let (mut line, most) = (Vec::new(), LINE_MAX_MIB << 20);
    if input.take(most as u64).read_until(b'\n', &mut line)? == 0 {
        return Ok(None);
    }
    if line.len() == most && !line.ends_with(b"\n") {
        return Err(io::Error::other(format!("it is longer than the limit of {LINE_MAX_MIB} MiB")));
    }
    let line = str::from_utf8(&line).map_err(io::Error::other)?;
    Ok(Some(line.trim_start_matches('\u{feff}').trim().to_owned()))
}
