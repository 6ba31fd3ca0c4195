//! Takes a client's request to its server, and what the server asks meanwhile to the client.
//!
//! Up to 2025-11-25 a server asks by a request of its own. From 2026-07-28 on it answers `input_required`, and the
//! client sends its request again. Where the two sides differ, one is turned into the other here.

use std::collections::HashMap;
use std::sync::Arc;

use mitr_client::fresh_id;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::calls::Wanted;
use super::client::{Asked, Client};
use super::lists::unsent;
use super::message::{Failure, LOG_LEVEL_KEY, Reply, object, reply_in, request, response, with_task_ids};
use super::news::for_client;
use super::reads::Read;
use super::upstream::connection::Connection;
use super::upstream::link::{Exchange, Heard};
use super::upstream::listing::Kind;
use super::upstream::server::Server;
use crate::json::{Object, canonical, quoted};
use crate::mcp::message::id_of;
use crate::mcp::questions::ANSWER_WAIT;

const ROUNDS_MAX: usize = 32;
const PARKED_MAX: usize = 256;
/// Starts the ids and the `requestState` that are made here.
const OWN_ROUND: &str = "mitr-round-";
const INPUT_NAME: &str = "input";

#[derive(Default)]
pub(super) struct Rounds {
    /// By `requestState`: requests that stay open at their server until the client comes back with its input.
    parked: Mutex<HashMap<String, Parked>>,
    /// By id: inputs that the client has been asked for.
    awaited: Mutex<HashMap<String, oneshot::Sender<Reply>>>,
}

struct Parked {
    exchange: Exchange,
    /// The id of the server's own request.
    question: String,
    /// What the client must send again.
    subject: String,
}

/// A request as its server is to get it.
struct Outgoing<'a> {
    server: &'a Arc<Server>,
    method: &'a str,
    params: Object<'a>,
}

impl Outgoing<'_> {
    fn subject(&self) -> String {
        let parts = ["name", "uri", "arguments"].map(|key| self.params.raw(key).map(canonical));
        format!("{:?}{:?}{parts:?}", self.server.names().server, self.method)
    }
}

impl Client {
    pub(super) async fn relay(
        &self,
        asked: &Asked<'_>,
        server: &Arc<Server>,
        method: &str,
        params: &str,
        wanted: Option<Wanted<'_>>,
    ) -> Reply {
        let (outgoing, names) = (Outgoing { server, method, params: object(params) }, server.names());
        let reply = match outgoing.params.text("requestState").filter(|state| state.starts_with(OWN_ROUND)) {
            Some(state) => self.follow(asked, &outgoing, self.unpark(&outgoing, &state)?).await,
            None => {
                let connection = server.connected().await.map_err(|failure| unsent(server, &failure))?;
                match self.send(asked, &outgoing, &connection, wanted).await {
                    // A session over HTTP is found to have ended only when it is used.
                    Err(Failure::Unsent(_)) if connection.link.has_ended() => {
                        let connection =
                            server.connected().await.map_err(|failure| unsent(server, &failure))?;
                        self.send(asked, &outgoing, &connection, wanted).await
                    }
                    reply => reply,
                }
            }
        };
        match reply {
            Ok(result) => Ok(with_task_ids(&result, &|id| names.tagged(id))),
            Err(Failure::Unsent(why)) => Err(Failure::Unsent(names.about(&why))),
            Err(Failure::Lost(why)) => Err(Failure::Lost(names.about(&why))),
            error => error,
        }
    }

    async fn send(
        &self,
        asked: &Asked<'_>,
        outgoing: &Outgoing<'_>,
        connection: &Arc<Connection>,
        wanted: Option<Wanted<'_>>,
    ) -> Reply {
        let mut tool = None;
        if let Some(wanted) = wanted {
            let tools = connection
                .list(Kind::Tools, false)
                .await
                .map_err(|failure| Failure::Unsent(failure.why()))?;
            let listed = tools.iter().find(|item| item.own == wanted.tool);
            wanted.check(listed.map(|item| &*item.pin))?;
            tool = listed.filter(|_| connection.is_stateless).map(|item| item.text.clone());
        }
        let relay = |params: &Object| connection.relay(outgoing.method, params, tool.as_deref());
        let mut reply = self.follow(asked, outgoing, relay(&outgoing.params)).await;
        if asked.is_stateless || !connection.is_stateless {
            return reply;
        }
        for _ in 0..ROUNDS_MAX {
            let result = reply.as_deref().map(object).unwrap_or_default();
            if result.text("resultType").is_none_or(|kind| kind != "input_required") {
                return reply;
            }
            let inputs = self.gather(asked, &result.object("inputRequests")).await?;
            let mut params = outgoing.params.clone().with("inputResponses", &inputs);
            if let Some(state) = result.raw("requestState") {
                params = params.with("requestState", state);
            }
            let exchange = relay(&params);
            reply = match self.follow(asked, outgoing, exchange).await {
                Err(Failure::Unsent(why)) => Err(Failure::Lost(why)),
                reply => reply,
            };
        }
        Err(Failure::Lost(format!("the server asked for input more than {ROUNDS_MAX} times")))
    }

    /// Passes on what the server sends until it answers, or until it asks a client that made no handshake.
    async fn follow(&self, asked: &Asked<'_>, outgoing: &Outgoing<'_>, mut exchange: Exchange) -> Reply {
        let may_pause = outgoing.method == "tools/call" || Read::named(outgoing.method).is_some();
        loop {
            let aside = match exchange.next().await {
                Heard::Reply(reply) => return reply,
                Heard::Aside(aside) => aside,
            };
            let message = object(&aside);
            let is_wanted = match (message.raw("id"), message.text("method").as_deref()) {
                _ if !asked.is_stateless => true,
                (Some(id), _) if may_pause && self.rounds.parked.lock().len() < PARKED_MAX => {
                    return Ok(self.park(
                        Parked { exchange, question: id.to_owned(), subject: outgoing.subject() },
                        &message,
                    ));
                }
                (Some(id), _) => {
                    exchange.link.decline(id);
                    false
                }
                (None, Some("notifications/message")) => {
                    asked.params.object("_meta").raw(LOG_LEVEL_KEY).is_some()
                }
                (None, method) => method == Some("notifications/progress"),
            };
            if is_wanted {
                self.tell(asked, for_client(outgoing.server.names(), &message)).await;
            }
        }
    }

    /// A client that has closed the request's stream may still listen on its own.
    async fn tell(&self, asked: &Asked<'_>, message: String) {
        if let Err(unsent) = asked.to_client.send(message).await {
            self.news.send(unsent.0);
        }
    }

    /// Gives the result that asks the client what `question` asks.
    fn park(&self, parked: Parked, question: &Object) -> String {
        let (state, rounds) = (format!("{OWN_ROUND}{}", fresh_id()), Arc::downgrade(&self.rounds));
        let input = question.clone().without("jsonrpc").without("id");
        let result = format!(
            r#"{{"resultType":"input_required","inputRequests":{{"{INPUT_NAME}":{input}}},"requestState":"{state}"}}"#
        );
        self.rounds.parked.lock().insert(state.clone(), parked);
        tokio::spawn(async move {
            sleep(ANSWER_WAIT).await;
            rounds.upgrade().map(|rounds| rounds.parked.lock().remove(&state))
        });
        result
    }

    fn unpark(&self, outgoing: &Outgoing, state: &str) -> Result<Exchange, Failure> {
        let parked =
            self.rounds.parked.lock().remove(state).filter(|parked| parked.subject == outgoing.subject());
        let Parked { exchange, question, .. } =
            parked.ok_or_else(|| Failure::Unsent("no such request waits for input; send it anew".into()))?;
        match outgoing.params.object("inputResponses").raw(INPUT_NAME) {
            Some(input) => exchange.link.tell(response(&question, &Ok(input.to_owned()))),
            None => exchange.link.decline(&question),
        }
        Ok(exchange)
    }

    /// Asks a client that made a handshake for each of these inputs, and gives the `inputResponses`.
    async fn gather(&self, asked: &Asked<'_>, requests: &Object<'_>) -> Reply {
        let mut inputs = Vec::new();
        for name in requests.keys() {
            let (wanted, id) = (requests.object(name), quoted(&format!("{OWN_ROUND}{}", fresh_id())));
            let (answer, answered) = oneshot::channel();
            self.rounds.awaited.lock().retain(|_, answer| !answer.is_closed());
            self.rounds.awaited.lock().insert(id.clone(), answer);
            let (method, params) =
                (wanted.text("method").unwrap_or_default(), wanted.object("params").to_string());
            self.tell(asked, request(&id, &method, &params)).await;
            let Ok(Ok(Ok(input))) = timeout(ANSWER_WAIT, answered).await else {
                return Err(Failure::Lost(format!("the client did not answer {method:.80}")));
            };
            inputs.push(format!("{}:{input}", quoted(name)));
        }
        Ok(format!("{{{}}}", inputs.join(",")))
    }

    /// Takes the client's response to whoever asked.
    pub(super) fn answered(&self, message: &Object) -> Option<()> {
        if let Some(answer) = self.rounds.awaited.lock().remove(&id_of(message, "id")?) {
            return answer.send(reply_in(message)).ok();
        }
        let tagged = message.text("id")?;
        let (server, id) =
            self.servers.iter().find_map(|server| Some((server, server.names().untagged(&tagged)?)))?;
        // Anything but one id could carry a request of the client's own past the gate.
        serde_json::from_str::<serde_json::Value>(id).ok().filter(|id| id.is_string() || id.is_number())?;
        let untag = |id: &str| server.names().untagged(id).unwrap_or(id).to_owned();
        let reply = reply_in(message).map(|result| with_task_ids(&result, &untag));
        server.running()?.link.tell(response(id, &reply));
        Some(())
    }
}
