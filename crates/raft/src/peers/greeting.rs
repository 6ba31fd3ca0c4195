//! Every node greets every other a few times a second. That spreads addresses and clocks, finds dead
//! connections, and keeps out a node that is stale, removed or from another cluster.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};

use super::{Heard, Lane, Link, Peers, SILENCE};
use crate::clock::wall_clock;
use crate::types::{NodeId, node_name};
use crate::wire::{Call, Greeting, Refusal, Welcome};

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
        let connect = || link.connect(address.clone(), &self.me.tls).map_err(|e| format!("{address}: {e}"));
        if link.address().as_ref() != Some(&address) {
            connect()?;
        }
        let greeting = Call::Greet(Greeting {
            cluster: self.me.cluster.clone(),
            boot: self.boot,
            held: (!link.is_welcomed()).then_some(self.held),
            address: self.me.address.clone(),
            marks: self.marks(),
        });
        let asked = Instant::now();
        let Ok(answer) = timeout(PATIENCE, self.call(link, Lane::Control, &greeting)).await else {
            connect()?;
            return Err(format!("{address}: no answer"));
        };
        let answer: Result<Welcome, Refusal> = answer.map_err(|status| link.explain(&status))?;
        let Welcome { wall_clock, region, marks } = answer.map_err(|refusal| {
            let reason = format!("{} refuses this node: {refusal}", node_name(link.id));
            if !matches!(refusal, Refusal::Stranger) {
                self.expelled.send_replace(Some(reason.clone()));
            }
            reason
        })?;
        self.clock.note(link.id, asked, wall_clock);
        let heard =
            Heard { region, size: marks.size, round_trip: asked.elapsed(), entries: marks.position.entries };
        *link.heard.lock() = Some((Instant::now(), heard));
        link.welcome();
        Ok(())
    }

    pub(crate) fn answer_greeting(
        self: &Arc<Peers>,
        from: NodeId,
        greeting: Greeting,
    ) -> Result<Welcome, Refusal> {
        if greeting.cluster != self.me.cluster {
            return Err(Refusal::Stranger);
        }
        if self.has_left(from) {
            return Err(Refusal::Removed);
        }
        let mut witness = self.witness.lock();
        let seen = witness.0.entry(from).or_default();
        if greeting.held.is_some_and(|held| seen.shows_stale(greeting.boot, held)) {
            tracing::warn!(peer = node_name(from), "refused a peer whose folder is a stale copy");
            return Err(Refusal::Stale);
        }
        let restarted = std::mem::replace(&mut seen.boot, greeting.boot) != greeting.boot;
        seen.address = Some(greeting.address);
        seen.raise(greeting.marks.position);
        drop(witness);
        let link = self.link(from);
        if restarted {
            link.greet_now.notify_one();
        }
        Ok(Welcome { wall_clock: wall_clock(), region: self.me.region.clone(), marks: self.marks() })
    }
}
