//! Sends etcd 700-byte puts as `mitr bench` sends calls: the same gRPC stack on one thread, a connection a node.
//!
//! Usage: `etcd_put URL[,URL…] SECONDS CONCURRENCY RATE`. A rate of 0 sends as fast as answers come. With another,
//! latency counts from when a put was due. It prints the rate and the latency as JSON.

use std::error::Error;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use http::uri::PathAndQuery;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};
use tonic::client::Grpc;
use tonic::transport::{Channel, Endpoint};

#[path = "../src/codec.rs"]
mod codec;

/// As in `mitr`.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const VALUE_BYTES: usize = 700;
static NEXT_KEY: AtomicU64 = AtomicU64::new(0);

/// The first fields of `etcdserverpb.PutRequest`.
#[derive(prost::Message)]
struct Put {
    #[prost(bytes, tag = "1")]
    key: Vec<u8>,
    #[prost(bytes, tag = "2")]
    value: Vec<u8>,
}

type Failure = Box<dyn Error + Send + Sync>;

async fn put(
    channel: Channel,
    (start, end): (Instant, Instant),
    rate: u32,
) -> Result<Vec<Duration>, Failure> {
    let (mut grpc, mut times) = (Grpc::new(channel), Vec::new());
    loop {
        // Rising keys, as a journal has, are the cheapest for etcd's B+ tree.
        let (number, now) = (NEXT_KEY.fetch_add(1, Ordering::Relaxed), Instant::now());
        let put = Put { key: number.to_be_bytes().into(), value: vec![rand::random(); VALUE_BYTES] };
        let due = Duration::from_secs(number).checked_div(rate).map_or(now, |after| start + after);
        if due.max(now) >= end {
            return Ok(times);
        }
        if due > now {
            sleep_until(due).await;
        }
        let path = PathAndQuery::from_static("/etcdserverpb.KV/Put");
        grpc.ready().await?;
        grpc.unary::<_, (), _>(tonic::Request::new(put), path, codec::Unary::default()).await?;
        times.push(due.elapsed());
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Failure> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [urls, seconds, concurrency, rate] = arguments.as_slice() else {
        return Err("usage: etcd_put URL[,URL…] SECONDS CONCURRENCY RATE".into());
    };
    let mut channels = Vec::new();
    for url in urls.split(',') {
        channels.push(Endpoint::from_shared(url.to_owned())?.connect().await?);
    }
    let start = Instant::now();
    let (end, rate) = (start + Duration::from_secs(seconds.parse()?), rate.parse()?);
    let workers = channels.iter().cycle().take(concurrency.parse()?);
    let workers: JoinSet<_> = workers.map(|channel| put(channel.clone(), (start, end), rate)).collect();
    let mut times = workers.join_all().await.into_iter().collect::<Result<Vec<_>, _>>()?.concat();
    let rate = times.len() as f64 / start.elapsed().as_secs_f64();
    times.sort();
    let ms = |per_mille: usize| times.get(times.len() * per_mille / 1000).map(|it| it.as_secs_f64() * 1000.0);
    let latency = serde_json::json!({"p50": ms(500), "p99": ms(990), "p999": ms(999)});
    println!("{}", serde_json::json!({"rate": rate, "latency_ms": {"all": latency}}));
    Ok(())
}
