//! Reading a resource or a prompt. The gate judges it as a call of a tool that is named after the method.

use serde_json::json;

use super::client::{Asked, Client};
use super::lists::Found;
use super::message::{Failure, Reply, listed, object, request, response, uncached};
use super::upstream::listing::Kind;
use crate::json::{Object, quoted};
use crate::mcp::message::{INVALID_PARAMS, Incoming, Rejection};

/// Outside the range that JSON-RPC and MCP keep for themselves.
const REFUSED: i32 = 403;
/// What a read passes on beside what is judged.
const UNJUDGED_KEYS: [&str; 3] = ["_meta", "requestState", "inputResponses"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Read {
    Resource,
    Prompt,
}

impl Read {
    pub(super) const ALL: [Read; 2] = [Read::Resource, Read::Prompt];

    pub(super) fn named(method: &str) -> Option<Read> {
        Read::ALL.into_iter().find(|read| read.method() == method)
    }

    pub(super) fn method(self) -> &'static str {
        match self {
            Read::Resource => "resources/read",
            Read::Prompt => "prompts/get",
        }
    }

    pub(super) fn kind(self) -> Kind {
        match self {
            Read::Resource => Kind::Resources,
            Read::Prompt => Kind::Prompts,
        }
    }

    /// The params for the server, from the arguments that were judged and the params that the client sent.
    pub(super) fn params(args: &str, sent: &Object) -> String {
        let passed = UNJUDGED_KEYS.into_iter().filter_map(|key| Some((key, sent.raw(key)?)));
        passed.fold(object(args), |params, (key, value)| params.with(key, value)).to_string()
    }

    /// Its result as a tool's: the policy gets all of it, and a model that resumed a hold its contents.
    pub(super) fn as_tool_result(self, result: &str) -> String {
        if !is_complete(result) {
            return result.to_owned();
        }
        let blocks: Vec<String> = match self {
            Read::Resource => {
                let contents = listed(&object(result), "contents").into_iter();
                contents.map(|resource| format!(r#"{{"type":"resource","resource":{resource}}}"#)).collect()
            }
            Read::Prompt => {
                let messages = listed(&object(result), "messages").into_iter();
                messages.filter_map(|message| object(message).raw("content").map(str::to_owned)).collect()
            }
        };
        format!(r#"{{"content":[{}],"structuredContent":{result}}}"#, blocks.join(","))
    }

    /// A client that kept a resource would later show it to its model unjudged.
    pub(super) fn for_client(self, asked: &Asked, result: String) -> String {
        if self == Read::Resource && asked.is_stateless && is_complete(&result) {
            uncached(&result)
        } else {
            result
        }
    }
}

fn is_complete(result: &str) -> bool {
    object(result).text("resultType").is_none_or(|kind| kind != "input_required")
}

/// The proxy's answer to a call, as the answer to a read. Only a tool's result can be an error for the model.
pub(super) fn refusal_as_error(id: &str, answer: String) -> String {
    let result = object(&answer).object("result");
    if result.raw("content").is_none() {
        return answer;
    }
    let texts: Vec<String> =
        listed(&result, "content").into_iter().filter_map(|it| object(it).text("text")).collect();
    let error = json!({"code": REFUSED, "message": texts.join("\n")}).to_string();
    let error = object(&error).with("data", result.raw("_meta").unwrap_or("{}")).to_string();
    response(id, &Err(Failure::Error(error)))
}

impl Client {
    /// The server, and the arguments as it is to get them.
    async fn locate(&self, asked: &Asked<'_>, read: Read) -> Result<Found, Failure> {
        if read == Read::Resource {
            let (server, uri) = self.find_resource(&asked.text("uri")?).await?;
            return Ok((server, json!({"uri": uri}).to_string()));
        }
        let (server, name) = self.find(Kind::Prompts, &asked.text("name")?).await?;
        let arguments = asked.params.raw("arguments").unwrap_or("{}");
        if !arguments.starts_with('{') {
            return Err(Failure::error(INVALID_PARAMS, "a prompt's arguments must be an object"));
        }
        Ok((server, Object::default().with("name", &quoted(&name)).with("arguments", arguments).to_string()))
    }

    pub(super) async fn judged_read(&self, asked: &Asked<'_>, read: Read) -> Option<String> {
        let as_call = async {
            let (server, args) = self.locate(asked, read).await?;
            let name = quoted(&server.names().in_policy(read.method()));
            let call = Object::default().with("name", &name).with("arguments", &args).to_string();
            match Incoming::read(&request(&asked.id, "tools/call", &Read::params(&call, &asked.params))) {
                Ok(Incoming::Call(call)) => Ok(call),
                Ok(Incoming::Others(_)) => Err(Failure::Unsent("the request could not be judged".into())),
                Err(Rejection(error)) => Err(Failure::Error(object(&error).object("error").to_string())),
            }
        };
        match asked.unless_cancelled(as_call).await {
            Some(Ok(call)) => self.judge_and_run(asked, &call, None).await,
            stopped => self.conclude(asked, stopped.and_then(Result::err).map(Err)).await,
        }
    }

    pub(super) async fn unjudged_read(&self, asked: &Asked<'_>, read: Read) -> Reply {
        let (server, args) = self.locate(asked, read).await?;
        let result =
            self.relay(asked, &server, read.method(), &Read::params(&args, &asked.params), None).await?;
        Ok(read.for_client(asked, result))
    }
}
