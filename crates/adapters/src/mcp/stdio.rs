//! The proxy between its own standard streams and a child's.

use std::sync::Arc;

use mitr_client::{Client, Error, fresh_id};
use tokio::io::BufReader;
use tokio::process::ChildStdout;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use tracing::warn;

use super::judge::Judged;
use super::lines::{LAST_WORDS_TIME, READ_BYTES, as_line, next_line, write_lines};
use super::message::{Incoming, Rejection, ToolCall, cut_off, without_words};
use super::own_tools::OwnTool;
use super::peer::Peer;
use super::process::{POLL_TIME, Process, Setting, Signals};
use super::proxy::Proxy;
use super::questions::greets_as_able;
use super::running::report;
use super::spans::TOOL_CALL;
use crate::Options;
use crate::json::without_bom;
use crate::outcome::Outcome;

/// Lines that may wait for a slow reader.
const LINES_QUEUED_MAX: usize = 64;

type Lines = mpsc::Sender<Vec<u8>>;
/// A line's call, whether it keeps its turn among the calls, and the line as it is to leave.
type Admitted = (Option<ToolCall>, bool, Vec<u8>);

struct Relay {
    proxy: Proxy,
    peer: Peer,
    to_client: Lines,
}

/// Runs `command` as an MCP server, and stands before it until it exits. Gives whether it exited well.
///
/// No variable that holds `token` reaches the server.
pub async fn serve_stdio(
    client: Result<Client, Error>,
    token: &str,
    options: Options,
    command: &[String],
) -> anyhow::Result<bool> {
    let session = options.session.clone().unwrap_or_else(|| format!("mcp-{}", fresh_id()));
    let peer = Peer::only(Peer::guard(client, options)?, session);
    let mut signals = Signals::catch()?;
    let (mut server, input, output) = Process::spawn(command, token, &Setting::default())?;
    let (to_client, client_lines) = mpsc::channel(LINES_QUEUED_MAX);
    let (to_server, server_lines) = mpsc::channel(LINES_QUEUED_MAX);
    let (has_exited, exit) = watch::channel(false);
    let relay = Arc::new(Relay { proxy: Proxy::default(), peer, to_client });
    let client_writer = tokio::spawn(write_lines(client_lines, tokio::io::stdout()));
    let server_reader = tokio::spawn(relay.clone().read_server(output, exit));

    let mut closed = None;
    let serve_client = async {
        let _ = tokio::join!(relay.clone().read_client(to_server), write_lines(server_lines, input));
        closed = Some(Instant::now());
        // A client may close its output and still read the answers.
        while relay.proxy.pending.lock().iter().any(|(_, pending)| !pending.is_cancelled) {
            sleep(POLL_TIME).await;
        }
        closed = Some(Instant::now());
    };
    tokio::select! {
        () = serve_client => {}
        () = server.exit() => {}
        // The server has closed its output.
        () = has_exited.closed() => {}
        () = signals.next() => {}
    }
    let status = server.stop(closed.unwrap_or_else(Instant::now)).await?;
    has_exited.send_replace(true);
    if !status.success() {
        warn!("the server ended: {status}");
    }
    let last_lines = async move {
        let _ = server_reader.await;
        relay.fail_open_requests(&format!("the server ended ({status}) before it answered")).await;
        drop(relay);
        client_writer.await
    };
    tokio::select! {
        _ = last_lines => {}
        () = signals.next() => {}
    }
    Ok(status.success())
}

impl Relay {
    async fn read_client(self: Arc<Self>, to_server: Lines) {
        let mut input = BufReader::with_capacity(READ_BYTES, tokio::io::stdin());
        let mut judging = JoinSet::new();
        // Calls are decided side by side, but they and their cancellations leave in the order in which they came.
        let (_, mut last_turn) = oneshot::channel::<()>();
        while let Some(line) = next_line(&mut input).await {
            while judging.try_join_next().is_some() {}
            let (call, is_in_turn, line) = match self.admit(&line) {
                Ok(Some(admitted)) => admitted,
                Ok(None) => continue,
                Err(_) if self.peer.is_shadow() => (None, false, line),
                Err(Rejection(error)) => {
                    self.tell_client(error).await;
                    continue;
                }
            };
            let wordless = without_bom(&line).ok().and_then(without_words);
            let line = wordless.map_or(line, |text| as_line(&text));
            if call.is_none() && !is_in_turn {
                let _ = to_server.send(line).await;
                continue;
            }
            let (done, mut turn) = oneshot::channel();
            let turn = is_in_turn.then(|| {
                std::mem::swap(&mut turn, &mut last_turn);
                turn
            });
            let (relay, to_server) = (self.clone(), to_server.clone());
            judging.spawn(async move {
                let mut done = Some(done);
                let line = match &call {
                    Some(call) => relay.judge(call, line, &mut done).await,
                    None => Some(line),
                };
                if let Some(turn) = turn {
                    let _ = turn.await;
                }
                if let Some(line) = line
                    && let Ok(place) = to_server.reserve().await
                {
                    match &call {
                        Some(call) if relay.proxy.withdraws(&relay.peer, call).await => {}
                        _ => place.send(line),
                    }
                }
                drop(done);
            });
        }
        self.proxy.questions.give_up();
        judging.join_all().await;
    }

    /// `None` for a line that is meant for the proxy.
    fn admit(&self, line: &[u8]) -> Result<Option<Admitted>, Rejection> {
        let text = without_bom(line).map_err(|_| Rejection::no_json())?.trim_ascii();
        if text.is_empty() {
            return Ok(Some((None, false, line.to_vec())));
        }
        let incoming = Incoming::read(text)?;
        if let Some(response) = self.proxy.own_tasks.serve(&self.peer, &incoming) {
            return Err(Rejection(response));
        }
        if self.proxy.questions.takes(&self.peer, &incoming) {
            return Ok(None);
        }
        if let Some(connection) = self.peer.connection.as_ref().filter(|_| greets_as_able(&incoming)) {
            self.proxy.questions.note_able(connection);
        }
        self.proxy.admit(&self.peer, &incoming)?;
        // A server that ends lines at a carriage return could find another message inside this one.
        let line = if self.peer.is_shadow() { line.to_vec() } else { as_line(text) };
        Ok(Some(match incoming {
            Incoming::Call(call) => {
                let is_in_turn = OwnTool::called(&call.name, &self.peer) != Some(OwnTool::Resume);
                (Some(call), is_in_turn, line)
            }
            Incoming::Others(messages) => {
                let cancels =
                    messages.iter().any(|each| each.method.as_deref() == Some("notifications/cancelled"));
                (None, cancels, line)
            }
        }))
    }

    /// Gives what is to go to the server. A call that waits for the user ends its `turn`, and holds no later one up.
    async fn judge(
        &self,
        call: &ToolCall,
        line: Vec<u8>,
        turn: &mut Option<oneshot::Sender<()>>,
    ) -> Option<Vec<u8>> {
        let (to_client, mut questions) = mpsc::channel(1);
        let mut judging = std::pin::pin!(self.proxy.judge(&self.peer, TOOL_CALL, call, &to_client));
        let judged = loop {
            tokio::select! {
                judged = &mut judging => break judged,
                Some(question) = questions.recv() => {
                    *turn = None;
                    self.tell_client(question).await;
                }
            }
        };
        let line = match judged {
            Judged::Run => line,
            Judged::RunAs { name, args } => as_line(&call.rewritten(&name, &args)),
            Judged::Cancelled => return None,
            Judged::Answer(response) => {
                self.tell_client(response).await;
                return None;
            }
        };
        Some(self.proxy.traced(&self.peer, call, &line).map_or(line, |text| as_line(&text)))
    }

    async fn read_server(self: Arc<Self>, output: ChildStdout, mut exit: watch::Receiver<bool>) {
        let mut output = BufReader::with_capacity(READ_BYTES, output);
        let mut reporting = JoinSet::new();
        loop {
            let gone = async {
                let _ = exit.wait_for(|has_exited| *has_exited).await;
                sleep(LAST_WORDS_TIME).await;
            };
            let line = tokio::select! { biased; line = next_line(&mut output) => line, () = gone => None };
            let Some(line) = line else { break };
            let observed = self.proxy.observe(&self.peer, &String::from_utf8_lossy(&line));
            let line = observed.rewritten.map_or(line, |text| as_line(&text));
            if observed.finished.is_empty() {
                let _ = self.to_client.send(line).await;
                continue;
            }
            while reporting.try_join_next().is_some() {}
            let relay = self.clone();
            reporting.spawn(async move {
                report(observed.finished).await;
                let _ = relay.to_client.send(line).await;
            });
        }
        reporting.join_all().await;
    }

    async fn fail_open_requests(&self, why: &str) {
        let ids: Vec<String> = self.proxy.pending.lock().keys().map(|(_, id)| id.clone()).collect();
        for id in ids {
            let is_awaited =
                self.proxy.pending.lock().get_mut(&self.peer.request(&id)).is_some_and(|p| !p.is_cancelled);
            let running = self.proxy.abandon(&self.peer, std::slice::from_ref(&id)).pop();
            report(running.map(|running| (running, Outcome::Unknown))).await;
            if is_awaited {
                self.tell_client(cut_off(&id, why)).await;
            }
        }
    }

    async fn tell_client(&self, message: String) {
        let _ = self.to_client.send(as_line(&message)).await;
    }
}
