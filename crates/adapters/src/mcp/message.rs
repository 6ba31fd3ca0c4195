//! Reads what a client sends. Whatever a server might read in another way is refused.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::json::{Object, canonical, items, quoted, well_formed};

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
pub(super) const INVALID_PARAMS: i32 = -32602;
const INTERNAL_ERROR: i32 = -32603;
pub(super) const HEADER_MISMATCH: i32 = -32020;

/// From 2026-07-28 on, each request names its version under this key of `_meta`.
pub(super) const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";

/// A client gives what its user wrote under this key of `_meta`.
const WORDS_KEY: &str = "dev.mitr/request";
const NOTICE_KEY: &str = "dev.mitr/notice";

/// Starts the ids and the `requestState` of the proxy's own questions.
pub(super) const OWN_STATE: &str = "mitr-question-";

/// The keys by which a call is judged.
const JUDGED_KEYS: [&str; 5] = ["id", "method", "params", "name", "arguments"];

/// A request or a notification; or, with no method, a response.
pub(super) struct Message<'a> {
    pub(super) id: Option<String>,
    pub(super) method: Option<String>,
    pub(super) params: Object<'a>,
    pub(super) result: Object<'a>,
}

/// A `tools/call` request.
pub(super) struct ToolCall {
    pub(super) text: String,
    pub(super) id: String,
    pub(super) name: String,
    /// JSON text.
    pub(super) args: String,
    /// What the user wrote. `text` no longer has it.
    pub(super) words: Option<String>,
    /// Set if there was no handshake.
    pub(super) version: Option<String>,
    /// Set if this is a later round trip of a call: its `requestState`, which may be empty.
    pub(super) state: Option<String>,
    /// From 2026-07-28 on, only the server decides on a task.
    pub(super) wants_task: bool,
}

pub(super) enum Incoming<'a> {
    Call(ToolCall),
    /// One message or a batch, with no call in it.
    Others(Vec<Message<'a>>),
}

/// The proxy's response, mostly a JSON-RPC error or a batch of them, in place of what was not relayed.
pub(super) struct Rejection(pub(super) String);

impl<'a> Incoming<'a> {
    pub(super) fn read(text: &'a str) -> Result<Self, Rejection> {
        if !text.trim_start().starts_with('[') {
            let message = Message::read(text)?;
            return Ok(if message.is_call() {
                Incoming::Call(ToolCall::new(text, message)?)
            } else {
                Incoming::Others(vec![message])
            });
        }
        let batch = items(text).ok_or_else(Rejection::no_json)?;
        let messages = batch.into_iter().map(Message::read).collect::<Result<Vec<_>, _>>()?;
        if !messages.iter().any(Message::is_call) {
            return Ok(Incoming::Others(messages));
        }
        let why = "a batch may hold no tools/call; send each call by itself";
        let errors: Vec<String> = messages
            .iter()
            .filter_map(Message::request_id)
            .map(|id| error(id, INVALID_REQUEST, why))
            .collect();
        Err(if errors.is_empty() {
            Rejection::invalid(None, why)
        } else {
            Rejection(format!("[{}]", errors.join(",")))
        })
    }
}

impl<'a> Message<'a> {
    fn read(text: &'a str) -> Result<Self, Rejection> {
        let object = Object::parse(text).ok_or_else(Rejection::no_json)?;
        let message = Message {
            id: id_of(&object, "id"),
            method: object.text("method"),
            params: object.object("params"),
            result: object.object("result"),
        };
        let reject = |why: &str| Rejection::invalid(message.id.as_deref(), why);
        if message.method.is_none() && object.raw("method").is_some() {
            return Err(reject("the method is no string"));
        }
        let unclear =
            unclear_key(&object).or_else(|| unclear_key(&message.params).filter(|_| message.is_call()));
        match unclear {
            Some(key) => {
                Err(reject(&format!("the key {key:?} is repeated, or differs from another only by case")))
            }
            None => Ok(message),
        }
    }

    fn is_call(&self) -> bool {
        self.method.as_ref().is_some_and(|method| folded(method.trim()) == "tools/call")
    }

    pub(super) fn request_id(&self) -> Option<&str> {
        self.method.as_ref().and(self.id.as_deref())
    }
}

impl ToolCall {
    fn new(text: &str, Message { id, params, .. }: Message) -> Result<Self, Rejection> {
        let id = id.ok_or_else(|| Rejection::invalid(None, "a tools/call needs an id"))?;
        let args = params.raw("arguments").unwrap_or("{}");
        let Some(name) = params.text("name").filter(|_| args.starts_with('{')) else {
            return Err(Rejection(error(
                &id,
                INVALID_PARAMS,
                "a tools/call needs a name, and an object as its arguments",
            )));
        };
        let meta = params.object("_meta");
        let words = meta.raw(WORDS_KEY).map(|words| serde_json::from_str(&well_formed(words))).transpose();
        let Ok(words) = words else {
            return Err(Rejection(error(&id, INVALID_PARAMS, &format!("{WORDS_KEY} must be a string"))));
        };
        let version = meta.text(VERSION_KEY);
        Ok(ToolCall {
            text: without_words(text).unwrap_or_else(|| text.to_owned()),
            words,
            id,
            name,
            args: args.to_owned(),
            wants_task: params.raw("task").is_some() && version.is_none(),
            version,
            state: params
                .text("requestState")
                .or_else(|| params.raw("inputResponses").map(|_| String::new())),
        })
    }

    pub(super) fn params(&self) -> Object<'_> {
        Object::parse(&self.text).unwrap_or_default().object("params")
    }

    /// The same text for each round trip of one call.
    pub(super) fn tool_and_args(&self) -> String {
        format!("{:?}{}", self.name, canonical(&self.args))
    }

    pub(super) fn answers_the_proxy(&self) -> bool {
        self.state.as_ref().is_some_and(|state| state.starts_with(OWN_STATE))
    }

    /// The same request for this tool and these arguments, less what was meant for the proxy.
    pub(super) fn rewritten(&self, name: &str, args: &str) -> String {
        let (message, name) = (Object::parse(&self.text).unwrap_or_default(), quoted(name));
        let mut params = message.object("params").with("name", &name).with("arguments", args);
        if self.answers_the_proxy() {
            params = params.without("requestState").without("inputResponses");
        }
        message.with("params", &params.to_string()).to_string()
    }
}

impl Rejection {
    pub(super) fn no_json() -> Rejection {
        Rejection(error("null", PARSE_ERROR, "a message must be a JSON object in UTF-8"))
    }

    pub(super) fn invalid(id: Option<&str>, why: &str) -> Rejection {
        Rejection(error(id.unwrap_or("null"), INVALID_REQUEST, why))
    }
}

/// A request's id as JSON text, spelt as it will be after a server has read and written it.
pub(super) fn id_of(object: &Object, key: &str) -> Option<String> {
    spelt(serde_json::from_str(object.raw(key)?).ok()?)
}

/// The ids of the requests that `text` may answer, although it is no JSON. Some clients read `NaN`, for one.
pub(super) fn garbled_ids(text: &str) -> Vec<String> {
    let id = |rest: &str| {
        let value = rest.trim_start().strip_prefix(':')?;
        spelt(serde_json::Deserializer::from_str(value).into_iter().next()?.ok()?)
    };
    let is_result = text.trim_start().starts_with(['{', '[']) && text.contains(r#""result""#);
    text.split(r#""id""#).skip(1).filter(|_| is_result).filter_map(id).collect()
}

fn spelt(id: Value) -> Option<String> {
    match id {
        Value::Number(number) if number.as_str().contains(['.', 'e', 'E']) => {
            Some(number.as_f64()?.to_string())
        }
        id @ (Value::Number(_) | Value::String(_)) => Some(id.to_string()),
        _ => None,
    }
}

pub(super) fn error(id: &str, code: i32, why: &str) -> String {
    response(id, "error", &json!({"code": code, "message": format!("mitr: {why}")}))
}

/// The answer to a request that the server will not answer.
pub(super) fn cut_off(id: &str, why: &str) -> String {
    error(id, INTERNAL_ERROR, why)
}

pub(super) fn response(id: &str, key: &str, value: &Value) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"{key}":{value}}}"#)
}

/// `response` with these items, each JSON text, as its result's list `key`.
pub(super) fn with_list<'a>(
    response: &Object,
    key: &str,
    mut listed: Vec<&'a str>,
    added: &'a [String],
) -> String {
    listed.extend(added.iter().map(String::as_str));
    let list = format!("[{}]", listed.join(","));
    let result = response.object("result").with(key, &list).to_string();
    response.clone().with("result", &result).to_string()
}

/// A message or a batch less the user's words, which no server may see, if it has any.
pub(super) fn without_words(text: &str) -> Option<String> {
    if !text.contains("dev.mitr") {
        return None;
    }
    edited(text, |text| {
        let message = Object::parse(text)?;
        let params = message.object("params");
        let meta = Some(params.object("_meta")).filter(|meta| meta.keys().any(|key| key == WORDS_KEY))?;
        let params = params.with("_meta", &meta.without(WORDS_KEY).to_string()).to_string();
        Some(message.with("params", &params).to_string())
    })
}

/// A message or a batch with what `edit` gives in place of each message, if it gives anything.
pub(super) fn edited(text: &str, mut edit: impl FnMut(&str) -> Option<String>) -> Option<String> {
    let Some(batch) = items(text) else { return edit(text) };
    let new: Vec<_> = batch.iter().map(|text| edit(text)).collect();
    let texts = batch.iter().zip(&new).map(|(old, new)| new.as_deref().unwrap_or(old));
    new.iter().any(Option::is_some).then(|| format!("[{}]", texts.collect::<Vec<_>>().join(",")))
}

/// `holder` with `notice` as the last text of the tool's result, which lies under the keys of `path`.
pub(super) fn with_notice(holder: &Object, path: &[&str], notice: &str) -> Option<String> {
    if let [key, rest @ ..] = path {
        let inner = with_notice(&Object::parse(holder.raw(key)?)?, rest, notice)?;
        return Some(holder.clone().with(key, &inner).to_string());
    }
    let (block, text) = (json!({"type": "text", "text": notice}).to_string(), quoted(notice));
    let blocks = [items(holder.raw("content").unwrap_or("[]"))?, vec![&block]].concat();
    let (content, meta) = (format!("[{}]", blocks.join(",")), holder.object("_meta").with(NOTICE_KEY, &text));
    Some(holder.clone().with("content", &content).with("_meta", &meta.to_string()).to_string())
}

/// Go's decoder, for one, takes `Method` and `paramſ` for the keys that they resemble.
fn unclear_key<'a>(object: &'a Object) -> Option<&'a str> {
    let mut seen = HashSet::new();
    object.keys().find(|key| {
        let folded = folded(key);
        (folded != *key && JUDGED_KEYS.contains(&folded.as_str())) || !seen.insert(folded)
    })
}

fn folded(text: &str) -> String {
    text.to_uppercase().to_lowercase()
}
