//! Writing a snapshot with rests. In one stretch it would keep a core from the calls for as long as it took.

use std::io::{self, Write};
use std::time::Duration;

const BYTES_BETWEEN_RESTS: u64 = 256 << 10;
/// About twice as long as those bytes take to encode.
const REST: Duration = Duration::from_millis(4);
/// The log grows meanwhile and other nodes wait their turn, so a large snapshot goes on without rests after these.
const RESTS_MAX: u64 = 750;

pub(crate) struct Paced<'a> {
    out: &'a mut dyn Write,
    bytes: u64,
    sleep: &'a mut dyn FnMut(Duration),
}

impl<'a> Paced<'a> {
    pub fn new(out: &'a mut dyn Write, sleep: &'a mut dyn FnMut(Duration)) -> Paced<'a> {
        Paced { out, bytes: 0, sleep }
    }

    fn rests_due(&self) -> u64 {
        RESTS_MAX.min(self.bytes / BYTES_BETWEEN_RESTS)
    }
}

impl Write for Paced<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (taken, written) = (self.rests_due(), self.out.write(bytes)?);
        self.bytes += written as u64;
        (taken..self.rests_due()).for_each(|_| (self.sleep)(REST));
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rests_follow_the_bytes_and_end_at_three_seconds() {
        for (piece, pieces, rested_ms) in
            [(1000, 262, 0), (1000, 263, 4), (4 << 20, 1, 64), (4 << 20, 256, 3000)]
        {
            let (mut out, mut rested, piece) = (io::sink(), Duration::ZERO, vec![0; piece]);
            let mut sleep = |rest| rested += rest;
            let mut paced = Paced::new(&mut out, &mut sleep);
            (0..pieces).for_each(|_| paced.write_all(&piece).unwrap());
            assert_eq!(rested, Duration::from_millis(rested_ms));
        }
    }
}
