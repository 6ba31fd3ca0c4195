//! Sends etcd 700-byte puts as `mitr bench` sends calls: the same gRPC stack on one thread, a connection a node.
//!
//! Usage: `etcd_put URL[,URL…] SECONDS CONCURRENCY`. It prints the rate and the median as JSON.

use std::error::Error;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use http::uri::PathAndQuery;
use tokio::task::JoinSet;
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

async fn put_until(channel: Channel, end: Instant) -> Result<Vec<Duration>, Failure> {
    let (mut grpc, mut times) = (Grpc::new(channel), Vec::new());
    while Instant::now() < end {
        // Rising keys, as a journal has, are the cheapest for etcd's B+ tree.
        let key = NEXT_KEY.fetch_add(1, Ordering::Relaxed).to_be_bytes().into();
        let put = Put { key, value: vec![rand::random(); VALUE_BYTES] };
        let (sent, path) = (Instant::now(), PathAndQuery::from_static("/etcdserverpb.KV/Put"));
        grpc.ready().await?;
        grpc.unary::<_, (), _>(tonic::Request::new(put), path, codec::Unary::default()).await?;
        times.push(sent.elapsed());
    }
    Ok(times)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Failure> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [urls, seconds, concurrency] = arguments.as_slice() else {
        return Err("usage: etcd_put URL[,URL…] SECONDS CONCURRENCY".into());
    };
    let mut channels = Vec::new();
    for url in urls.split(',') {
        channels.push(Endpoint::from_shared(url.to_owned())?.connect().await?);
    }
    let start = Instant::now();
    let end = start + Duration::from_secs(seconds.parse()?);
    let workers = channels.iter().cycle().take(concurrency.parse()?);
    let workers: JoinSet<_> = workers.map(|channel| put_until(channel.clone(), end)).collect();
    let mut times = workers.join_all().await.into_iter().collect::<Result<Vec<_>, _>>()?.concat();
    let rate = times.len() as f64 / start.elapsed().as_secs_f64();
    times.sort();
    let median = times.get(times.len() / 2).ok_or("no put was answered")?;
    println!("{}", serde_json::json!({"rate": rate, "p50_ms": median.as_secs_f64() * 1000.0}));
    Ok(())
}
