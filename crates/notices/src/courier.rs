//! Sending one webhook its notices, in order. The cursor moves only past those that it took.

use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use mitr_format::Time;
use reqwest::Client;
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use crate::backoff::Backoff;
use crate::chat;
use crate::follower::{Cursor, Follower};
use crate::notice::Notice;
use crate::post::{self, Failure};
use crate::webhook::{Form, Webhook};

const PERIOD: Duration = Duration::from_millis(250);
/// With no notice in it, this much of the journal is read before the cursor is saved.
const UNSAVED_BYTES_MAX: u64 = 64 << 20;

/// What a courier needs of the cluster.
pub trait Cluster: Send + Sync + 'static {
    fn now(&self) -> Time;

    /// A length of the journal's file, and a time before which no later record lies.
    fn written(&self) -> (u64, Time);

    /// The text of a record. It may block.
    fn line(&self, seq: u64) -> io::Result<String>;

    /// Some of the journal's bytes from an offset on, and at most `most`. It may block.
    fn piece(&self, offset: u64, most: u64) -> io::Result<Vec<u8>>;

    /// Keeps the cursor for the next courier. If that fails, notices are only sent again.
    fn save(&self, cursor: Cursor) -> impl Future<Output = ()> + Send;

    /// Keeps why notices wait, or that none does any more.
    fn report(&self, trouble: Option<&Trouble>) -> impl Future<Output = ()> + Send;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trouble {
    /// The first of the failures in a row.
    pub since: Time,
    pub cause: String,
    /// The receiver answered 410, and gets nothing more.
    pub gone: bool,
}

pub struct Courier<C> {
    pub cluster: Arc<C>,
    pub cluster_id: String,
    pub webhook: Webhook,
    /// As it was last reported.
    pub trouble: Option<Trouble>,
}

/// The journal's bytes that are yet to be read.
struct Lines<'a, C>(&'a C, Range<u64>);

impl<C: Cluster> Read for Lines<'_, C> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Lines(cluster, left) = self;
        let piece =
            cluster.piece(left.start, left.end.saturating_sub(left.start).min(buffer.len() as u64))?;
        left.start += piece.len() as u64;
        piece.as_slice().read(buffer)
    }
}

impl<C: Cluster> Courier<C> {
    /// Runs until it is dropped.
    pub async fn run(mut self, cursor: Cursor) {
        let (mut saved, mut client) = (cursor.place.bytes, None);
        let (mut cursor, mut follower, mut backoff) = (cursor, None::<Follower>, Backoff::default());
        loop {
            let (bytes, time) = self.cluster.written();
            if follower.as_ref().is_some_and(|follower| !follower.is_behind(bytes, time)) {
                sleep(PERIOD).await;
                continue;
            }
            let (moved, notices) = match self.read(follower.take(), cursor.clone(), bytes, time).await {
                Ok(read) => read,
                Err(error) => {
                    let cause = format!("cannot read the journal: {error}");
                    self.fail(Failure { cause, ..Failure::default() }, &mut backoff).await;
                    continue;
                }
            };
            let wanted = notices.iter().filter(|it| self.webhook.topics.contains(&it.kind().0));
            let wanted: Vec<&Notice> = wanted.collect();
            for notice in &wanted {
                self.deliver(&mut client, notice).await;
            }
            self.recover().await;
            let reached = moved.place().bytes;
            if !wanted.is_empty() || reached - saved >= UNSAVED_BYTES_MAX {
                (cursor, saved) = (moved.cursor(), reached);
                self.cluster.save(cursor.clone()).await;
            }
            (follower, backoff) = (Some(moved), Backoff::default());
            if reached >= bytes {
                sleep(PERIOD).await;
            }
        }
    }

    /// With no follower, one is made from the cursor.
    async fn read(
        &self,
        follower: Option<Follower>,
        cursor: Cursor,
        bytes: u64,
        time: Time,
    ) -> io::Result<(Follower, Vec<Notice>)> {
        let cluster = self.cluster.clone();
        let read = move || {
            let resume = || Follower::resume(&cursor, |seq| cluster.line(seq));
            let mut follower = follower.map_or_else(resume, Ok)?;
            let rest = BufReader::with_capacity(1 << 17, Lines(&*cluster, follower.place().bytes..bytes));
            follower.read(rest, time).map(|notices| (follower, notices))
        };
        spawn_blocking(read).await?
    }

    async fn deliver(&mut self, client: &mut Option<Client>, notice: &Notice) {
        let body = match self.webhook.form {
            Form::Json => notice.json(&self.cluster_id, &self.webhook.console),
            Form::Chat => chat::body(notice, &self.webhook.console),
        };
        let (id, mut backoff) = (notice.id(&self.cluster_id), Backoff::default());
        while let Err(failure) = self.try_once(client, &id, &body).await {
            self.fail(failure, &mut backoff).await;
        }
        self.recover().await;
    }

    async fn try_once(&self, client: &mut Option<Client>, id: &str, body: &str) -> Result<(), Failure> {
        if self.trouble.as_ref().is_some_and(|trouble| trouble.gone) {
            std::future::pending::<()>().await;
        }
        let client = match client {
            Some(client) => client,
            None => {
                let url = self.webhook.url.clone();
                let made = spawn_blocking(move || post::client(&url)).await;
                client.insert(
                    made.map_err(|error| Failure { cause: error.to_string(), ..Failure::default() })??,
                )
            }
        };
        post::post(client, &self.webhook, id, self.cluster.now(), body).await
    }

    async fn fail(&mut self, Failure { cause, retry_after, gone }: Failure, backoff: &mut Backoff) {
        let since = self.trouble.as_ref().map_or_else(|| self.cluster.now(), |trouble| trouble.since);
        self.trouble = Some(Trouble { since, cause, gone });
        self.cluster.report(self.trouble.as_ref()).await;
        sleep(backoff.pause().max(retry_after)).await;
    }

    async fn recover(&mut self) {
        if self.trouble.take_if(|trouble| !trouble.gone).is_some() {
            self.cluster.report(None).await;
        }
    }
}
