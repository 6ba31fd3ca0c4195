//! Every node greets every other a few times a second. That spreads addresses and clocks, finds dead
//! connections, and keeps out a node that is stale, removed or from another cluster.

use std::sync::Arc;
use std::time::Duration;

use mitr_format::{NodeId, node_name};
use tokio::time::Instant;
use tokio::time::{sleep, timeout};

use super::progress::{raise, shows_stale};
use super::{Heard, Lane, Link, Peers, SILENCE};
use crate::wire::{Frame, Greeting, Message, Unwelcome, Welcome};

const PERIOD: Duration = Duration::from_millis(250);
const PAUSE_MIN: Duration = Duration::from_millis(10);
/// A greeting with no answer for this long gives up all the link's connections.
const PATIENCE: Duration = SILENCE.saturating_mul(2);

impl Peers {
    pub(super) async fn keep_greeting(self: Arc<Peers>, link: Arc<Link>) {
        let (peer, mut trouble) = (node_name(link.id), None);
        loop {
            if !self.has_left(link.id) {
                let now = self.greet(&link).await.err();
                match &now {
                    Some(cause) if trouble.is_none() => tracing::warn!(peer, cause, "a peer is out of reach"),
                    None if trouble.is_some() => tracing::info!(peer, "a peer answers"),
                    _ => {}
                }
                trouble = now;
            }
            sleep(PAUSE_MIN).await;
            let _ = timeout(PERIOD - PAUSE_MIN, link.greet_now.notified()).await;
        }
    }

    async fn greet(&self, link: &Link) -> Result<(), String> {
        let address = self.address(link.id).ok_or("its address is not known")?;
        let connect =
            || link.connect(address.clone(), &*self.surroundings).map_err(|e| format!("{address}: {e}"));
        if link.address().as_ref() != Some(&address) {
            connect()?;
        }
        let greeting = Message::Greet(Greeting {
            cluster: self.me.cluster.clone(),
            boot: self.boot,
            held: (!link.is_welcomed()).then_some(self.held),
            address: self.me.address.clone(),
            marks: self.marks(),
        });
        let asked = Instant::now();
        let Ok(answer) = timeout(PATIENCE, link.call(Lane::Control, Frame::new(self.me.id, &greeting))).await
        else {
            connect()?;
            return Err(format!("{address}: no answer"));
        };
        let frame = answer.map_err(|status| link.explain(&status))?;
        let answer: Result<Welcome, Unwelcome> = frame.open().map_err(|status| link.explain(&status))?;
        let Welcome { wall_clock, region, marks } = answer.map_err(|refusal| {
            let reason = format!("{} refuses this node: {refusal}", node_name(link.id));
            if !matches!(refusal, Unwelcome::Stranger) {
                self.expelled.send_replace(Some(reason.clone()));
            }
            reason
        })?;
        self.clock.note(link.id, asked, wall_clock);
        let heard = Heard {
            region,
            size: marks.size,
            round_trip: asked.elapsed(),
            entries: marks.position.entries,
            release: frame.release.unwrap_or_else(|| "0.1.0".into()),
            version_max: frame.version_max.unwrap_or(1),
            writes_snapshot: frame.writes_snapshot,
        };
        *link.heard.lock() = Some((Instant::now(), heard));
        link.welcome();
        Ok(())
    }

    pub(crate) fn answer_greeting(
        self: &Arc<Peers>,
        from: NodeId,
        greeting: Greeting,
    ) -> Result<Welcome, Unwelcome> {
        if greeting.cluster != self.me.cluster {
            return Err(Unwelcome::Stranger);
        }
        if self.has_left(from) {
            return Err(Unwelcome::Removed);
        }
        let mut progress = self.progress.lock();
        let seen = progress.entry(from).or_default();
        if greeting.held.is_some_and(|held| shows_stale(seen, greeting.boot, held)) {
            tracing::warn!(peer = node_name(from), "refused a peer whose folder is a stale copy");
            return Err(Unwelcome::Stale);
        }
        let restarted = std::mem::replace(&mut seen.boot, greeting.boot) != greeting.boot;
        seen.address = Some(greeting.address);
        raise(seen, greeting.marks.position);
        drop(progress);
        let link = self.link(from);
        if restarted {
            link.greet_now.notify_one();
        }
        Ok(Welcome {
            wall_clock: self.surroundings.wall_clock(),
            region: self.me.region.clone(),
            marks: self.marks(),
        })
    }
}
