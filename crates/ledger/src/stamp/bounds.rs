//! A pass over a proof before the `opentimestamps` crate reads it. That crate allocates whatever length a proof
//! claims, bounds neither results nor numbers, and stops at Keccak. The limits are the reference client's.

const MESSAGE_MAX_BYTES: u64 = 4096;
const ATTESTATION_MAX_BYTES: u64 = 8192;
const DEPTH_MAX: u32 = 256;
const ATTESTATIONS_MAX: u32 = 256;

const ATTESTATION: u8 = 0x00;
const FORK: u8 = 0xff;
const KECCAK: u8 = 0x67;
const BITCOIN: &[u8] = b"\x05\x88\x96\x0d\x73\xd7\x19\x01";
const PENDING: &[u8] = b"\x83\xdf\xe3\x0d\x2e\xf9\x0c\x8e";

type Checked<T> = Result<T, &'static str>;

/// Checks a bare timestamp of a message of this length. Returns it less its Keccak branches, which serve Ethereum.
pub(super) fn check(bytes: &[u8], message_bytes: usize) -> Checked<Vec<u8>> {
    let mut reader = Reader { rest: bytes, attestations: 0 };
    let kept = reader.timestamp(message_bytes as u64, 0)?;
    reader.end()?;
    if kept.is_empty() { Err("it needs Keccak") } else { Ok(kept) }
}

struct Reader<'a> {
    rest: &'a [u8],
    attestations: u32,
}

impl<'a> Reader<'a> {
    fn timestamp(&mut self, message_bytes: u64, depth: u32) -> Checked<Vec<u8>> {
        if depth >= DEPTH_MAX {
            return Err("it is nested too deeply");
        }
        let mut branches = Vec::new();
        while let Some(rest) = self.rest.strip_prefix(&[FORK]) {
            self.rest = rest;
            branches.push(self.branch(message_bytes, depth)?);
        }
        branches.push(self.branch(message_bytes, depth)?);
        branches.retain(|branch| !branch.is_empty());
        let last = branches.pop().unwrap_or_default();
        Ok(branches.into_iter().flat_map(|branch| [FORK].into_iter().chain(branch)).chain(last).collect())
    }

    fn branch(&mut self, message_bytes: u64, depth: u32) -> Checked<Vec<u8>> {
        let start = self.rest;
        let read = |reader: &Self| start.split_at(start.len() - reader.rest.len()).0.to_vec();
        let tag = self.byte()?;
        let result_bytes = match tag {
            ATTESTATION => return self.attestation().map(|()| read(self)),
            0x02 | 0x03 => 20,
            0x08 | KECCAK => 32,
            0xf0 | 0xf1 => message_bytes + self.sized(MESSAGE_MAX_BYTES)?.len() as u64,
            0xf2 => message_bytes,
            0xf3 => message_bytes * 2,
            _ => return Err("it has an unknown operation"),
        };
        if result_bytes > MESSAGE_MAX_BYTES {
            return Err("a message in it is too long");
        }
        let (operation, rest) = (read(self), self.timestamp(result_bytes, depth + 1)?);
        Ok(if tag == KECCAK || rest.is_empty() { Vec::new() } else { [operation, rest].concat() })
    }

    /// The crate ignores the length of the payloads that it knows, so they must fill it exactly.
    fn attestation(&mut self) -> Checked<()> {
        self.attestations += 1;
        if self.attestations > ATTESTATIONS_MAX {
            return Err("it has too many attestations");
        }
        let tag = self.bytes(8)?;
        let mut payload = Reader { rest: self.sized(ATTESTATION_MAX_BYTES)?, attestations: 0 };
        match tag {
            BITCOIN => payload.number().and_then(|_| payload.end()),
            PENDING => payload.sized(ATTESTATION_MAX_BYTES).and_then(|_| payload.end()),
            _ => Ok(()),
        }
    }

    fn sized(&mut self, max_bytes: u64) -> Checked<&'a [u8]> {
        match self.number()? {
            length if length > max_bytes => Err("a length in it is too large"),
            length => self.bytes(length as usize),
        }
    }

    fn number(&mut self) -> Checked<u64> {
        let mut number = 0;
        for shift in (0..63).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err("a number in it is too large")
    }

    fn byte(&mut self) -> Checked<u8> {
        self.rest.split_off_first().copied().ok_or("it ends too early")
    }

    fn bytes(&mut self, length: usize) -> Checked<&'a [u8]> {
        self.rest.split_off(..length).ok_or("it ends too early")
    }

    fn end(&self) -> Checked<()> {
        if self.rest.is_empty() { Ok(()) } else { Err("bytes follow its end") }
    }
}
