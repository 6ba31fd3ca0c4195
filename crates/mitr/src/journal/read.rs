//! Reading records.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Context;
use clap::Args;
use mitr_client::Client;
use mitr_client::api::{ExplainRequest, JournalRecord, MatchArgsRequest, SearchJournalRequest};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::connection::Connection;
use crate::output::{self, Exit};

const PAGE_RECORDS: u64 = 1000;
const FOLLOW_PAUSE: Duration = Duration::from_millis(250);
/// What says most of a record that is no decision, if it has them.
const TELLING: [&str; 18] = [
    "event", "name", "key", "seal", "hold", "agent", "tool", "decision", "ok", "size", "count", "status",
    "calendar", "caller", "limit", "budget", "proceed", "by",
];

#[derive(Args)]
pub struct Filter {
    /// From this time on: RFC 3339, or a date in UTC
    #[arg(long, value_name = "TIME")]
    pub since: Option<String>,
    /// Before this time
    #[arg(long, value_name = "TIME")]
    pub until: Option<String>,
    /// Only this agent's
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// Only this session's
    #[arg(long, value_name = "NAME")]
    pub session: Option<String>,
    /// Only this tool's
    #[arg(long, value_name = "NAME")]
    pub tool: Option<String>,
    /// Only those with this verdict
    #[arg(long, value_parser = ["allow", "deny", "hold", "halt"])]
    pub verdict: Option<String>,
}

/// The next records in order, up to `end`. With no end there may be none yet, and then it pauses.
pub async fn page_from(client: &Client, from: u64, end: Option<u64>) -> anyhow::Result<Vec<JournalRecord>> {
    let (from, limit) =
        (Some(from), Some(end.map_or(PAGE_RECORDS, |end| PAGE_RECORDS.min(end - from)) as u32));
    let page =
        client.call(SearchJournalRequest { from, limit, oldest_first: true, ..Default::default() }).await?;
    if page.records.is_empty() {
        anyhow::ensure!(end.is_none(), "the node that answers lacks some records, and cannot catch up");
        tokio::time::sleep(FOLLOW_PAUSE).await;
    }
    Ok(page.records)
}

#[derive(Args)]
pub struct Search {
    #[command(flatten)]
    filter: Filter,
    /// Only records of this kind, such as decision, policy or hold
    #[arg(long)]
    kind: Option<String>,
    /// Only the call with this id, and its outcome
    #[arg(long)]
    id: Option<String>,
    /// Only decisions at this tier; a held call is at R3 and at its tool's
    #[arg(long, value_parser = ["R0", "R1", "R2", "R3", "R4", "R5"])]
    tier: Option<String>,
    /// Only calls with the same tool and arguments as this fingerprint's
    #[arg(long, value_name = "HASH")]
    fingerprint: Option<String>,
    /// The seq to start at
    #[arg(long, value_name = "SEQ")]
    from: Option<u64>,
    /// Go forward in time
    #[arg(long)]
    oldest_first: bool,
    /// The most records to print
    #[arg(short = 'n', long, default_value_t = 100)]
    limit: u64,
    /// Print each record's line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Search {
    pub fn run(self) -> anyhow::Result<Exit> {
        let Self { kind, id, tier, fingerprint, from, oldest_first, .. } = self;
        let Filter { since, until, agent, session, tool, verdict } = self.filter;
        let mut request = SearchJournalRequest {
            since,
            until,
            kind,
            id,
            agent,
            session,
            tool,
            tier,
            verdict,
            fingerprint,
            from,
            oldest_first,
            limit: None,
        };
        self.connection.run(async |client| {
            let mut left = self.limit;
            while left > 0 {
                request.limit = Some(left.min(PAGE_RECORDS) as u32);
                let page = client.call(request.clone()).await?;
                page.records.iter().try_for_each(|record| print(record, self.json))?;
                left = left.saturating_sub(page.records.len() as u64);
                request.from = page.next;
                if page.next.is_none() {
                    break;
                }
            }
            match request.from {
                _ if left == self.limit => output::note("no record matches"),
                Some(next) if left == 0 => output::note(format!("there may be more: add --from {next}")),
                _ => {}
            }
            Ok(Exit::Yes)
        })
    }
}

/// A record's top level. The rest can be nested past the parser's limit.
pub(super) struct Members<'a>(BTreeMap<&'a str, &'a RawValue>);

impl Members<'_> {
    pub fn of(line: &str) -> serde_json::Result<Members<'_>> {
        serde_json::from_str(line).map(Members)
    }

    /// A text as it is, and anything else as JSON.
    pub fn text(&self, name: &str) -> Option<String> {
        let json = self.0.get(name)?.get();
        Some(serde_json::from_str(json).unwrap_or_else(|_| json.to_owned()))
    }

    /// The member that has a decision's tool's tier, which for a held call is not `tier`.
    pub fn tier_name(&self) -> &'static str {
        if self.0.contains_key("tool_tier") { "tool_tier" } else { "tier" }
    }
}

pub(super) fn print(
    JournalRecord { seq, record: line, .. }: &JournalRecord,
    json: bool,
) -> anyhow::Result<()> {
    if json {
        return Ok(output::raw(&format!("{line}\n"))?);
    }
    let record = Members::of(line)?;
    let field = |name: &str| record.text(name);
    let [ts, kind] = ["ts", "kind"].map(|name| field(name).unwrap_or_default());
    let words: Vec<String> = if kind == "decision" {
        ["verdict", record.tier_name(), "agent", "session", "tool", "hold", "failed"]
            .into_iter()
            .filter_map(field)
            .collect()
    } else {
        TELLING.into_iter().filter_map(|name| Some(format!("{name}={}", field(name)?))).collect()
    };
    Ok(output::say(output::visible(&format!("{seq:>7}  {ts}  {kind:<10}  {}", words.join("  "))))?)
}

#[derive(Args)]
pub struct Explain {
    /// The decision's place in the journal
    seq: u64,
    /// Print its formula in SMT-LIB 2: unsat means that every rule holds
    #[arg(long)]
    smt2: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Explain {
    pub fn run(self) -> anyhow::Result<Exit> {
        let request = ExplainRequest { seq: self.seq, smt2: self.smt2 };
        let explained = self.connection.run(async |client| Ok(client.call(request).await?))?;
        match &explained.smt2 {
            _ if self.json => output::json(&explained)?,
            Some(formula) => output::raw(formula)?,
            None => output::say(&explained.text)?,
        }
        Ok(Exit::Yes)
    }
}

#[derive(Args)]
pub struct Match {
    /// The decision's place in the journal
    seq: u64,
    /// The arguments, as a JSON object
    #[arg(value_name = "ARGS_JSON")]
    args: String,
    /// The tool's name, if the record hides it
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Match {
    pub fn run(self) -> anyhow::Result<Exit> {
        let Self { seq, args, tool, .. } = self;
        serde_json::from_str::<Map<String, Value>>(&args).context("the arguments are not a JSON object")?;
        let answer = self
            .connection
            .run(async |client| Ok(client.call(MatchArgsRequest { seq, args, tool }).await?))?;
        if self.json {
            output::json(&answer)?;
        } else {
            let which = if answer.matches { "these" } else { "other" };
            output::say(format!("decision {seq} was made on {which} arguments"))?;
        }
        Ok(answer.matches.into())
    }
}
