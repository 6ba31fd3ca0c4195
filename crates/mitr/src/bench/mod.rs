//! `mitr bench`.

mod calls;
mod tally;

use std::cell::{Cell, RefCell};
use std::num::{NonZeroU32, NonZeroUsize};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, bail};
use clap::Args;
use indicatif::ProgressBar;
use mitr_client::Client;
use mitr_client::api::{CreateTokenRequest, RevokeTokenRequest, ShowPolicyRequest};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use serde_json::json;
use tokio::task::{JoinSet, LocalSet};
use tokio::time::{Instant, sleep, sleep_until};

use self::calls::{ACCOUNTS_PER_AGENT, Calls};
use self::tally::{Summary, Tally};
use crate::connection::Connection;
use crate::output::{self, Exit};

const AGENTS_MAX: usize = 12;

#[derive(Args)]
#[command(after_help = "\
Examples:
  mitr bench --seconds 30
  mitr bench --rate 2000 --json

It needs an administrator's token, and a cluster with the finance pack or a policy with its tools. It makes its own
agents, spreads them over the URLs, and revokes them at the end. Its decisions stay in the journal.")]
pub struct Bench {
    #[arg(long, value_name = "N", default_value = "10")]
    seconds: NonZeroU32,
    /// The most calls in flight
    #[arg(long, value_name = "N", default_value = "256")]
    concurrency: NonZeroUsize,
    /// Calls a second; latency then counts from when a call was due [default: as fast as answers come]
    #[arg(long, value_name = "N")]
    rate: Option<NonZeroU32>,
    /// Put an agent's calls in flight on one stream, as the Rust client does [default: one call a request]
    #[arg(long)]
    stream: bool,
    /// Send only this tier, in place of the mix
    #[arg(long, value_parser = ["R0", "R1", "R2", "R3", "R4", "R5"])]
    tier: Option<String>,
    /// Give all agents one account, and so one budget
    #[arg(long)]
    shared_budget: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

struct Load {
    calls: Calls,
    clients: Vec<Client>,
    stream: bool,
    start: Instant,
    end: Instant,
    rate: Option<NonZeroU32>,
    sent: Cell<u64>,
    tally: RefCell<Tally>,
}

impl Bench {
    pub fn run(self) -> anyhow::Result<Exit> {
        let summary = self.connection.run(async |admin| {
            let mut agents = Vec::new();
            let summary = LocalSet::new().run_until(self.measure(&admin, &mut agents)).await;
            for name in agents {
                admin
                    .call(RevokeTokenRequest { name: name.clone() })
                    .await
                    .with_context(|| format!("cannot revoke {name}"))?;
            }
            summary
        })?;
        if self.json {
            output::json(&summary)?
        } else {
            summary.print()?
        }
        Ok((summary.decisions > 0).into())
    }

    async fn measure(&self, admin: &Client, agents: &mut Vec<String>) -> anyhow::Result<Summary> {
        let source = admin.call(ShowPolicyRequest {}).await?.source;
        let r1 = [("back_up_case", "case_id"), ("draft_note", "text")]
            .into_iter()
            .find(|(tool, _)| source.contains(tool));
        let Some(r1) = r1.filter(|_| source.contains("wire_transfer")) else {
            bail!(
                "the active policy lacks the benchmark's tools; start a cluster with `mitr policy init --pack finance`"
            );
        };
        let only_tier = self.tier.as_ref().and_then(|tier| tier.trim_start_matches('R').parse().ok());
        let run = format!("r{:06x}", rand::random_range(0..1 << 24));
        let calls = Calls { run, r1, only_tier, shared_budget: self.shared_budget };
        let nodes = self.connection.client_for_each_node()?;
        let mut clients = Vec::new();
        for (agent, node) in
            nodes.iter().cycle().take(AGENTS_MAX.max(nodes.len()).min(self.concurrency.get())).enumerate()
        {
            let accounts: Vec<String> =
                (0..ACCOUNTS_PER_AGENT).map(|number| calls.account(agent, number)).collect();
            let (name, attrs) =
                (format!("bench-{}-{agent}", calls.run), json!({"role": "treasurer", "accounts": accounts}));
            let made = admin.call(CreateTokenRequest {
                name: name.clone(),
                kind: "agent".into(),
                attrs: attrs.to_string(),
                ..Default::default()
            });
            clients.push(node.with_token(&made.await?.token)?);
            agents.push(name);
        }

        let start = Instant::now();
        let (end, tally) =
            (start + Duration::from_secs(self.seconds.get().into()), RefCell::new(Tally::new()?));
        let (stream, rate) = (self.stream, self.rate);
        let load = Rc::new(Load { calls, clients, stream, start, end, rate, sent: Cell::new(0), tally });
        let mut workers = JoinSet::new();
        for worker in 0..self.concurrency.get() {
            workers.spawn_local(load.clone().work(worker));
        }
        let progress = ProgressBar::new(self.seconds.get().into());
        let show_progress = async {
            loop {
                sleep(Duration::from_secs(1)).await;
                progress.inc(1);
            }
        };
        tokio::select! {
            _ = workers.join_all() => {}
            _ = tokio::signal::ctrl_c() => {}
            () = show_progress => {}
        }
        progress.finish_and_clear();
        Ok(load.tally.borrow().summary(start.elapsed()))
    }
}

impl Load {
    async fn work(self: Rc<Load>, worker: usize) {
        let agent = worker % self.clients.len();
        let Some(client) = self.clients.get(agent) else { return };
        let mut random = SmallRng::from_rng(&mut rand::rng());
        loop {
            let number = self.sent.replace(self.sent.get() + 1);
            let (call, tier) = self.calls.make(agent, number, &mut random);
            let now = Instant::now();
            let due = self.rate.map_or(now, |rate| self.start + Duration::from_secs(number) / rate.get());
            if due.max(now) >= self.end {
                return;
            }
            if due > now {
                sleep_until(due).await;
            }
            let answer = if self.stream { client.decide(call).await } else { client.call(call).await };
            self.tally.borrow_mut().add(tier, due.elapsed(), answer.map_err(|error| error.code));
        }
    }
}
