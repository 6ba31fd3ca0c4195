//! Cuts an event stream into events and keeps their bytes.
//! The format is that of <https://html.spec.whatwg.org/multipage/server-sent-events.html>.

use bytes::{Bytes, BytesMut};
use memchr::memchr2;

pub(in crate::mcp) struct Events {
    response: reqwest::Response,
    cutter: Cutter,
}

const BOM: &[u8] = "\u{feff}".as_bytes();

pub(in crate::mcp) struct Event {
    pub(in crate::mcp) bytes: Bytes,
    /// A client skips a byte-order mark only at the start of the stream.
    is_first: bool,
}

#[derive(Default)]
struct Cutter {
    buffer: BytesMut,
    line_start: usize,
    scanned: usize,
    has_begun: bool,
}

impl Events {
    /// Gives the response back if it is no event stream.
    pub(in crate::mcp) fn of(response: reqwest::Response) -> Result<Events, Box<reqwest::Response>> {
        let kind = response
            .headers()
            .get(http::header::CONTENT_TYPE)
            .map(|kind| kind.as_bytes().to_ascii_lowercase());
        if kind.is_some_and(|kind| kind.starts_with(b"text/event-stream")) {
            Ok(Events { response, cutter: Cutter::default() })
        } else {
            Err(Box::new(response))
        }
    }

    /// An event that the stream's end cuts short is dropped, as a client would drop it.
    pub(in crate::mcp) async fn next(&mut self) -> reqwest::Result<Option<Event>> {
        loop {
            if let Some(event) = self.cutter.next(false) {
                return Ok(Some(event));
            }
            match self.response.chunk().await? {
                Some(chunk) => self.cutter.buffer.extend_from_slice(&chunk),
                None => return Ok(self.cutter.next(true)),
            }
        }
    }
}

impl Cutter {
    fn next(&mut self, has_ended: bool) -> Option<Event> {
        loop {
            let Some(found) = memchr2(b'\r', b'\n', self.buffer.get(self.scanned..)?) else {
                self.scanned = self.buffer.len();
                return None;
            };
            let at = self.scanned + found;
            let end = match self.buffer.get(at..)? {
                // A line feed may follow.
                [b'\r'] if !has_ended => return None,
                [b'\r', b'\n', ..] => at + 2,
                _ => at + 1,
            };
            let is_keep_alive = self.line_start == 0 && self.buffer.starts_with(b":");
            if at == self.line_start || is_keep_alive {
                (self.line_start, self.scanned) = (0, 0);
                let is_first = !std::mem::replace(&mut self.has_begun, true);
                return Some(Event { bytes: self.buffer.split_to(end).freeze(), is_first });
            }
            (self.line_start, self.scanned) = (end, end);
        }
    }
}

impl Event {
    pub(in crate::mcp) fn of(data: &str) -> Event {
        Event { bytes: Bytes::from_static(b"event: message\n\n"), is_first: false }.with_data(data)
    }

    pub(in crate::mcp) fn data(&self) -> String {
        let lines: Vec<&[u8]> = self.lines().filter_map(|line| line.strip_prefix(b"data:")).collect();
        String::from_utf8_lossy(&lines.join(&b'\n')).into_owned()
    }

    /// With an id, a client can ask for the rest of the stream later.
    pub(in crate::mcp) fn id(&self) -> Option<&[u8]> {
        self.lines().filter_map(|line| line.strip_prefix(b"id:")).last().map(<[u8]>::trim_ascii_start)
    }

    pub(super) fn with_data(&self, data: &str) -> Event {
        let data = format!("data: {}\n\n", crate::json::one_line(data));
        let kept = self.lines().filter(|line| !line.starts_with(b"data:") && !line.starts_with(BOM));
        Event {
            bytes: kept.chain([data.as_bytes()]).collect::<Vec<_>>().join(&b'\n').into(),
            is_first: false,
        }
    }

    fn lines(&self) -> impl Iterator<Item = &[u8]> {
        let bytes = self.bytes.strip_prefix(BOM).filter(|_| self.is_first).unwrap_or(&self.bytes);
        bytes.split(|byte| matches!(byte, b'\r' | b'\n')).filter(|line| !line.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_streams_first_byte_order_mark_is_skipped() {
        let mut cutter = Cutter::default();
        cutter.buffer.extend_from_slice("\u{feff}data:1\n\n\u{feff}data:2\n\n".as_bytes());
        let data: Vec<_> = std::iter::from_fn(|| cutter.next(true)).map(|event| event.data()).collect();
        assert_eq!(data, ["1", ""]);
    }

    #[test]
    fn events_keep_their_bytes_with_any_line_end_and_any_chunks() {
        for line_end in ["\n", "\r\n", "\r"] {
            let stream = ": ping\nid: 7\ndata: [1,\ndata:2]\n\ndata: 3\n\n".replace('\n', line_end);
            for size in 1..stream.len() {
                let (mut cutter, mut events) = (Cutter::default(), Vec::new());
                for chunk in stream.as_bytes().chunks(size) {
                    cutter.buffer.extend_from_slice(chunk);
                    events.extend(std::iter::from_fn(|| cutter.next(false)));
                }
                events.extend(cutter.next(true));
                assert_eq!(events.iter().map(Event::data).collect::<Vec<_>>(), ["", " [1,\n2]", " 3"]);
                assert_eq!(
                    events.iter().flat_map(|event| event.bytes.clone()).collect::<Vec<_>>(),
                    stream.as_bytes()
                );
                assert_eq!(events[1].with_data("{}").bytes, "id: 7\ndata: {}\n\n");
            }
        }
    }
}
