//! The gauges, and the page that Prometheus reads.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::response::{IntoResponse, Response};
use http::header::CONTENT_TYPE;
use mitr_format::Time;
use mitr_ledger::Record;
use mitr_ledger::stamp::Status;
use mitr_notices::Trouble;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;
use tokio::time::timeout;

use super::counts;
use crate::certificates::Port;
use crate::node::Node;
use crate::notices::Part;

const INDEX_TIMEOUT: Duration = Duration::from_secs(2);

/// With no node, the process serves no calls, and only its counts are known.
pub(crate) async fn scrape(node: Option<Arc<Node>>) -> Response {
    let mut gauges = vec![("serving", "Whether this node takes calls.", flag(node.is_some()))];
    let mut families = Vec::new();
    if let Some(node) = node {
        let help = "How full each cap is for its fullest holder, from 0 to 1.";
        families.push(Family { name: "cap_use", help, label: "limit", values: cap_use(&node).await });
        families.extend(certificate_families(&node));
        gauges.extend(node_gauges(&node));
        gauges.extend(storage_gauges(&node));
        gauges.extend(evidence_gauges(&node).await.unwrap_or_default());
    }
    let (mut registry, mut body) = (Registry::with_prefix("mitr"), String::new());
    registry.register_collector(Box::new(Scrape(gauges, families)));
    // Writing to a `String` cannot fail.
    let _ = text::encode(&mut body, &registry);
    ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], body).into_response()
}

/// A name, its help, and its value.
type Gauge = (&'static str, &'static str, f64);

/// A gauge with one label.
#[derive(Debug)]
struct Family {
    name: &'static str,
    help: &'static str,
    label: &'static str,
    values: Vec<(&'static str, f64)>,
}

fn flag(is_set: bool) -> f64 {
    u8::from(is_set).into()
}

fn age(now: Time, micros: i64) -> f64 {
    (now.0 - micros).max(0) as f64 / 1e6
}

fn node_gauges(node: &Node) -> Vec<Gauge> {
    let (now, size) = (node.engine.now(), node.head().records);
    let (peers, voters) = (node.replica.peers.reachable(), node.replica.cluster.membership().voters);
    let heard = voters.iter().filter(|id| peers.contains_key(id) || **id == node.replica.peers.me.id);
    let lag = peers.values().map(|peer| peer.size.saturating_sub(size)).max().unwrap_or(0);
    let state = node.engine.state();
    let open_holds = || state.holds().filter(|hold| hold.expires > now);
    let oldest_hold = open_holds().next().map_or(0.0, |hold| age(now, hold.created.0));
    let (open_holds, freezes) = (open_holds().count(), state.freezes().count());
    let version = state.version().number();
    let failing = Part::Trouble.all::<Trouble>(&state).into_values().map(|trouble| trouble.since).min();
    drop(state);
    vec![
        ("is_leader", "Whether this node leads.", flag(node.is_leader())),
        ("has_leader", "Whether this node knows a leader.", flag(node.replica.cluster.leader().is_some())),
        (
            "clock_in_doubt",
            "Whether this node has no time to decide by.",
            flag(node.replica.cluster.now().is_err()),
        ),
        ("version", "The cluster's version, as this node has it.", version as f64),
        ("term", "Raft's term, which rises with each election.", node.replica.cluster.term() as f64),
        ("voters", "The cluster's voters.", voters.len() as f64),
        ("voters_reachable", "Voters that this node has just heard from, or is.", heard.count() as f64),
        ("journal_records", "Records in this node's journal.", size as f64),
        ("lag_records", "Records that a peer has and this node lacks.", lag as f64),
        ("open_holds", "Calls in the queue.", open_holds as f64),
        ("oldest_hold_age_seconds", "How long the oldest of them has waited.", oldest_hold),
        (
            "notice_delay_seconds",
            "For how long a webhook has taken no notice that it was sent.",
            failing.map_or(0.0, |since| age(now, since.0)),
        ),
        ("freezes", "Freezes in force.", freezes as f64),
        (
            "calendars",
            "OpenTimestamps calendars that this node is set to use.",
            node.config.calendars.len() as f64,
        ),
    ]
}

fn storage_gauges(node: &Node) -> [Gauge; 3] {
    let (store, archived) = (&node.replica.store, node.archiver.archive.source.catalogue().end().bytes);
    let delay = node.archiver.trouble().map_or(0.0, |trouble| trouble.since.elapsed().as_secs_f64());
    let done = store.erased_through();
    let pending = node.engine.state().live().erasures.range(done + 1..).count();
    [
        (
            "unarchived_bytes",
            "How much of the journal is in no archive.",
            node.head().bytes.saturating_sub(archived) as f64,
        ),
        ("archive_delay_seconds", "For how long this node's work for the archive has not succeeded.", delay),
        ("pending_erasures", "Erasures that this node's files may not reflect yet.", pending as f64),
    ]
}

fn certificate_families(node: &Node) -> [Family; 2] {
    let (ports, now) = (&node.secrets.certificates.ports, jiff::Timestamp::now().as_second());
    let family = |name, help, value: &dyn Fn(&Port) -> f64| {
        let values = ports.iter().map(|port| (port.name, value(port))).collect();
        Family { name, help, label: "port", values }
    };
    [
        family("certificate_left_seconds", "The time until the certificate in use expires.", &|port| {
            (port.expires.load(Relaxed) - now) as f64
        }),
        family("certificate_refused", "Whether the certificate's files cannot be used.", &|port| {
            flag(port.refuses_files.load(Relaxed))
        }),
    ]
}

/// Each cap's name, and how much of it the fullest holder has.
async fn cap_use(node: &Node) -> Vec<(&'static str, f64)> {
    let usage = timeout(INDEX_TIMEOUT, node.engine.usage()).await.ok().and_then(Result::ok);
    let cluster = usage.into_iter().flat_map(|usage| usage.caps);
    let cluster = cluster.map(|(limit, used)| (limit.name(), used, node.engine.limit(limit)));
    let own = node.admission.bounds().map(|bound| (bound.name, bound.taken(), bound.max));
    let connections = ("connections_max", node.connections.count() as u64, node.connections.max as u64);
    cluster
        .chain(own)
        .chain([connections])
        .map(|(name, used, max)| (name, used as f64 / max as f64))
        .collect()
}

/// `None` while the journal's index is being rebuilt.
async fn evidence_gauges(node: &Arc<Node>) -> Option<Vec<Gauge>> {
    let now = node.engine.now();
    let read = node.with_history(move |history, index| {
        let unsigned = if history.covers(history.size) { 0 } else { history.size - history.signed() };
        let unanchored = history.seals.iter().filter(|seal| seal.anchors.is_empty()).count();
        let mut gauges = vec![
            ("unsigned_records", "Records that no checkpoint covers yet.", unsigned as f64),
            ("unanchored_seals", "Seals that no calendar has taken.", unanchored as f64),
        ];
        if let Some((seq, _)) = history.checkpoint {
            let time = Record { seq, line: index.line(seq)? }.start()?.ts_micros;
            gauges.push(("checkpoint_age_seconds", "The time since the last checkpoint.", age(now, time)));
        }
        let anchors = history.seals.iter().flat_map(|seal| seal.anchors.values());
        if let Some(time) = anchors.map(|anchor| anchor.ts_micros).max() {
            gauges.push(("anchor_age_seconds", "The time since the last anchor.", age(now, time)));
        }
        // A later seal's block vouches for the earlier records too.
        let unattested =
            history.seals.iter().rev().take_while(|seal| seal.status() != Some(Status::Attested));
        let pending = unattested.filter(|seal| seal.status() == Some(Status::Pending)).last();
        let waited = pending.map_or(0.0, |seal| age(now, seal.ts_micros));
        gauges.push(("pending_seal_age_seconds", "How long a seal has waited for a Bitcoin block.", waited));
        Ok(gauges)
    });
    timeout(INDEX_TIMEOUT, read).await.ok()?.ok()
}

#[derive(Debug)]
struct Scrape(Vec<Gauge>, Vec<Family>);

impl Collector for Scrape {
    fn encode(&self, mut out: DescriptorEncoder) -> fmt::Result {
        counts::encode(&mut out)?;
        for Family { name, help, label, values } in &self.1 {
            let mut family = out.encode_descriptor(name, help, None, MetricType::Gauge)?;
            for (labelled, value) in values {
                family.encode_family(&[(*label, *labelled)])?.encode_gauge(value)?;
            }
        }
        self.0.iter().try_for_each(|(name, help, value)| {
            out.encode_descriptor(name, help, None, MetricType::Gauge)?.encode_gauge(value)
        })
    }
}
