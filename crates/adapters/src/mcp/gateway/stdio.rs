//! The gateway for one client, on its own standard streams.

use std::sync::Arc;
use std::time::Duration;

use mitr_client::fresh_id;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::Gateway;
use super::client::Client;
use super::message::{Hello, object};
use crate::json::without_bom;
use crate::mcp::lines::{READ_BYTES, as_line, next_line};
use crate::mcp::message::Rejection;
use crate::mcp::peer::{GATE_TIMEOUT, Peer};
use crate::mcp::process::Signals;
use crate::mcp::questions::ToClient;

const LINES_QUEUED_MAX: usize = 64;
/// A client that has closed its output may still read answers. It may also have crashed.
const LAST_ANSWERS_TIME: Duration = Duration::from_secs(60);

struct Conversation {
    gateway: Arc<Gateway>,
    peer: Arc<Peer>,
    to_client: ToClient,
    client: Option<Arc<Client>>,
    requests: JoinSet<()>,
    /// Passes on the client's news, once its handshake is over.
    news: JoinSet<()>,
}

impl Gateway {
    /// Serves until it is signalled, or until its input has ended and every request is answered.
    pub async fn serve_stdio(self) -> anyhow::Result<()> {
        let session = self.guard.options.session.clone().unwrap_or_else(|| format!("mcp-{}", fresh_id()));
        let (peer, mut signals) = (Arc::new(Peer::only(self.guard.clone(), session)), Signals::catch()?);
        let (to_client, messages) = mpsc::channel(LINES_QUEUED_MAX);
        let mut writer = tokio::spawn(write(messages));
        let (client, requests, news) = Default::default();
        let mut talk = Conversation { gateway: Arc::new(self), peer, to_client, client, requests, news };
        let can_write = tokio::select! {
            () = talk.read() => true,
            () = signals.next() => true,
            _ = &mut writer => false,
        };
        if let Some(client) = &talk.client {
            client.close().await;
        }
        // What has ended is still to be reported and answered.
        let last_lines = async {
            talk.finish_requests().await;
            drop(talk);
            if can_write {
                let _ = writer.await;
            }
        };
        tokio::select! {
            _ = timeout(GATE_TIMEOUT, last_lines) => {}
            () = signals.next() => {}
        }
        Ok(())
    }
}

impl Conversation {
    async fn read(&mut self) {
        let mut input = BufReader::with_capacity(READ_BYTES, tokio::io::stdin());
        while let Some(line) = next_line(&mut input).await {
            while self.requests.try_join_next().is_some() {}
            match without_bom(&line).map(str::trim_ascii) {
                Ok("") => {}
                Ok(text) => self.take(text).await,
                Err(_) => _ = self.to_client.send(Rejection::no_json().0).await,
            }
        }
        // The last requests have yet to begin.
        tokio::task::yield_now().await;
        self.gateway.proxy.questions.give_up();
        self.client.iter().for_each(|client| client.end_subscriptions());
        let _ = timeout(LAST_ANSWERS_TIME, self.finish_requests()).await;
    }

    async fn finish_requests(&mut self) {
        while self.requests.join_next().await.is_some() {}
    }

    async fn take(&mut self, text: &str) {
        let client = match &self.client {
            Some(client) if !self.news.is_empty() => client.clone(),
            _ => self.meet(text).await,
        };
        let (peer, text, to_client) = (self.peer.clone(), text.to_owned(), self.to_client.clone());
        self.requests.spawn(async move {
            if let Some(response) = client.answer(&peer, &text, &to_client).await {
                let _ = to_client.send(response).await;
            }
        });
    }

    /// Until a client has settled on a version, it may still greet the gateway in another way.
    async fn meet(&mut self, text: &str) -> Arc<Client> {
        let message = object(text);
        let (method, hello) =
            (message.text("method").unwrap_or_default(), Hello::of(&message.object("params")));
        let is_greeting = matches!(method.as_str(), "initialize" | "server/discover");
        if let Some(earlier) = self.client.take_if(|_| method == "initialize") {
            earlier.close().await;
        }
        let client = self.client.get_or_insert_with(|| Client::new(&self.gateway, hello)).clone();
        if !is_greeting && !matches!(method.as_str(), "" | "ping" | "notifications/cancelled") {
            let (queued, to_client) = (client.news.queued.clone(), self.to_client.clone());
            self.news.spawn(async move {
                let mut queued = queued.lock().await;
                while let Some(message) = queued.recv().await {
                    let _ = to_client.send(message).await;
                }
            });
        }
        client
    }
}

async fn write(mut messages: mpsc::Receiver<String>) -> std::io::Result<()> {
    let mut output = tokio::io::stdout();
    while let Some(message) = messages.recv().await {
        output.write_all(&as_line(&message)).await?;
        output.flush().await?;
    }
    Ok(())
}
