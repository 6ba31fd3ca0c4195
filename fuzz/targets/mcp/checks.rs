#[path = "../../../crates/adapters/src/mcp/http/events.rs"]
mod events;
#[path = "../../../crates/adapters/src/mcp/message.rs"]
mod message;

use bytes::Bytes;
use futures_util::{FutureExt, stream};
use mitr_policy::json::{NESTING_MAX, parse};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use self::events::{Event, Events};
use self::message::{Incoming, Rejection, garbled_ids};
use crate::json::well_formed;

fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// The call that is judged is the one that a strict reader sees, and no call passes for something else.
fn a_message_is_read_as_a_server_reads_it(text: &str) {
    let strict = parse(text, NESTING_MAX);
    match Incoming::read(text) {
        Err(Rejection(answer)) => assert!(is_json(&answer), "{answer}"),
        Ok(Incoming::Others(messages)) => {
            assert!(is_json(text));
            let Ok(strict) = strict else { return };
            let strict = strict.as_array().cloned().unwrap_or_else(|| vec![strict]);
            assert_eq!(strict.len(), messages.len());
            assert!(strict.iter().all(|message| message["method"] != "tools/call"));
        }
        Ok(Incoming::Call(call)) => {
            assert!(is_json(text) && is_json(&call.id));
            let Ok(mut strict) = strict else { return };
            let args = Some(&strict["params"]["arguments"]).filter(|args| !args.is_null());
            assert_eq!(&parse(&call.args, NESTING_MAX).unwrap(), args.unwrap_or(&json!({})));
            assert_eq!(strict["params"]["name"], call.name);
            (strict["params"]["name"], strict["params"]["arguments"]) = (json!("\""), json!({"a": 1}));
            assert_eq!(parse(&call.rewritten("\"", r#"{"a":1}"#), NESTING_MAX + 1), Ok(strict));
        }
    }
}

fn mending_spoils_nothing(text: &str) {
    let mended = well_formed(text);
    assert_eq!(is_json(&mended), is_json(text));
    assert!(serde_json::from_str::<Value>(text).is_err() || mended == text);
    if is_json(text) && text.starts_with('"') {
        serde_json::from_str::<String>(&mended).unwrap();
    }
}

fn events(bytes: &[u8], chunk_bytes: usize) -> Vec<Event> {
    let chunks = bytes.chunks(chunk_bytes).map(Bytes::copy_from_slice).map(Ok::<_, std::io::Error>);
    let body = reqwest::Body::wrap_stream(stream::iter(chunks.collect::<Vec<_>>()));
    let response = http::Response::builder().header("content-type", "text/event-stream").body(body);
    let mut events = Events::of(response.unwrap().into()).unwrap();
    std::iter::from_fn(|| events.next().now_or_never().unwrap().unwrap()).collect()
}

/// The data of each event that a client dispatches, by the steps of the HTML standard.
fn dispatched(stream: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(stream).replace("\r\n", "\n").replace('\r', "\n");
    let (mut events, mut data) = (Vec::new(), String::new());
    for line in text.strip_prefix('\u{feff}').unwrap_or(&text).split_inclusive('\n') {
        match line.strip_suffix('\n').map(|line| line.split_once(':').unwrap_or((line, ""))) {
            _ if line == "\n" => events.push(std::mem::take(&mut data)),
            Some(("data", value)) => data = data + value + "\n",
            _ => {}
        }
    }
    events
}

/// Each line of each event that has any, less the spacing that JSON ignores.
fn said(events: impl IntoIterator<Item = String>) -> Vec<Vec<String>> {
    let lines = |data: String| data.split_whitespace().map(str::to_owned).collect::<Vec<_>>();
    events.into_iter().map(lines).filter(|lines| !lines.is_empty()).collect()
}

fn a_stream_is_read_as_a_client_reads_it(bytes: &[u8]) {
    let whole = events(bytes, usize::MAX);
    assert!(bytes.starts_with(&whole.iter().flat_map(|event| event.bytes.clone()).collect::<Vec<_>>()));
    assert!(events(bytes, 1).iter().map(|event| &event.bytes).eq(whole.iter().map(|event| &event.bytes)));
    assert_eq!(said(whole.iter().map(Event::data)), said(dispatched(bytes)));
    for event in whole {
        assert_eq!(said(dispatched(&event.with_data("{}").bytes)), [["{}"]]);
    }
}

pub fn check(bytes: &[u8]) {
    a_stream_is_read_as_a_client_reads_it(bytes);
    let Ok(text) = crate::json::without_bom(bytes) else { return };
    a_message_is_read_as_a_server_reads_it(text);
    mending_spoils_nothing(text);
    assert!(garbled_ids(text).iter().all(|id| is_json(id)));
}
