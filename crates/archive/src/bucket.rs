//! Real stores: a folder, or an S3 bucket whose address and credentials are in the node's environment.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use mitr_ledger::segment::Objects;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey, Checksum};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ClientConfigKey, Error, ObjectStore, ObjectStoreExt, PutMode, RetryConfig};
use parking_lot::Mutex;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Semaphore;
use url::Url;

use crate::Stores;

/// Each waiting request holds a thread, so a store that hangs must not get many.
const REQUESTS_MAX: usize = 32;
const PIECE_TIME: Duration = Duration::from_secs(20);
const OBJECT_TIME: Duration = Duration::from_secs(600);
const SECRETS: [&str; 3] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
/// With none of these, `object_store` would ask the machine's metadata address without being told to.
const CREDENTIALS: [&str; 5] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_METADATA_ENDPOINT",
];

/// Its own, so that no transfer takes time from the threads that decide calls.
static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    Builder::new_multi_thread().worker_threads(1).thread_name("archive").enable_all().build()
});

pub struct Buckets {
    last: Mutex<Option<(String, Arc<Bucket>)>>,
    requests: Arc<Semaphore>,
    /// It has no permits, so waiting for one ends only when it is closed.
    open: Arc<Semaphore>,
}

struct Bucket {
    store: Box<dyn ObjectStore>,
    requests: Arc<Semaphore>,
    open: Arc<Semaphore>,
}

/// The error never quotes the URL, which may hold a secret.
pub(crate) fn parse(text: &str) -> Result<Url, String> {
    let example = "the archive's URL is like file:///srv/mitr-archive or s3://bucket/folder";
    let url = Url::parse(text.trim()).map_err(|_| example)?;
    if !url.username().is_empty()
        || url.password().is_some()
        || url.query().is_some()
        || url.fragment().is_some()
    {
        return Err("the archive's URL is recorded, so it takes no user, password, query or fragment; \
            give each node the AWS_ variables"
            .into());
    }
    match url.scheme() {
        "file" if url.to_file_path().is_ok() => Ok(url),
        "s3" if url.host_str().is_some() && url.port().is_none() => Ok(url),
        _ => Err(example.into()),
    }
}

fn connect(url: &Url) -> anyhow::Result<Box<dyn ObjectStore>> {
    if let Some(folder) = url.to_file_path().ok().filter(|_| url.scheme() == "file") {
        // A folder that is missing may be a volume that is not mounted, so it is not made here.
        anyhow::ensure!(folder.is_dir(), "this node has no folder {}", folder.display());
        return Ok(Box::new(LocalFileSystem::new_with_prefix(folder)?.with_fsync(true)));
    }
    anyhow::ensure!(
        CREDENTIALS.iter().any(|name| std::env::var_os(name).is_some()),
        "this node has no credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
    );
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds without CMake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let bucket = AmazonS3Builder::from_env()
        .with_bucket_name(url.host_str().unwrap_or_default())
        // A bucket with object lock takes no object without a checksum.
        .with_checksum_algorithm(Checksum::SHA256)
        .with_config(
            AmazonS3ConfigKey::Client(ClientConfigKey::Timeout),
            format!("{}s", OBJECT_TIME.as_secs()),
        )
        .with_retry(RetryConfig { max_retries: 2, ..RetryConfig::default() });
    Ok(Box::new(PrefixStore::new(bucket.build()?, Path::from_url_path(url.path())?)))
}

/// A store's answer can quote the key that it was given.
fn without_secrets(error: impl ToString) -> io::Error {
    let secrets =
        SECRETS.iter().filter_map(|name| std::env::var(name).ok()).filter(|secret| !secret.is_empty());
    io::Error::other(secrets.fold(error.to_string(), |text, secret| text.replace(&secret, "[secret]")))
}

impl Default for Buckets {
    fn default() -> Buckets {
        let [requests, open] = [REQUESTS_MAX, 0].map(|permits| Arc::new(Semaphore::new(permits)));
        Buckets { last: Mutex::default(), requests, open }
    }
}

impl Buckets {
    /// Fails the requests under way and all later ones, so that a node can stop while its store hangs.
    pub fn close(&self) {
        self.open.close();
    }
}

impl Stores for Buckets {
    fn open(&self, url: &str) -> io::Result<Arc<dyn Objects>> {
        if let Some((_, bucket)) = self.last.lock().as_ref().filter(|(last, _)| last == url) {
            return Ok(bucket.clone());
        }
        let store = connect(&parse(url).map_err(io::Error::other)?).map_err(without_secrets)?;
        let bucket = Arc::new(Bucket { store, requests: self.requests.clone(), open: self.open.clone() });
        *self.last.lock() = Some((url.into(), bucket.clone()));
        Ok(bucket)
    }
}

impl Bucket {
    fn wait<T>(&self, time: Duration, request: impl Future<Output = Result<T, Error>>) -> io::Result<T> {
        let _turn =
            self.requests.try_acquire().map_err(|_| io::Error::other("too many requests wait for it"))?;
        RUNTIME.as_ref().map_err(io::Error::other)?.block_on(async {
            tokio::select! {
                answer = tokio::time::timeout(time, request) => answer?.map_err(without_secrets),
                _ = self.open.acquire() => Err(ErrorKind::Interrupted.into()),
            }
        })
    }
}

impl Objects for Bucket {
    fn create(&self, name: &str, bytes: Vec<u8>) -> io::Result<()> {
        self.wait(OBJECT_TIME, async {
            match self.store.put_opts(&name.into(), bytes.into(), PutMode::Create.into()).await {
                Err(Error::AlreadyExists { .. }) => Ok(()),
                answer => answer.map(drop),
            }
        })
    }

    fn get(&self, name: &str, range: Option<Range<u64>>) -> io::Result<Vec<u8>> {
        let path = Path::from(name);
        let bytes = match range {
            Some(range) => self.wait(PIECE_TIME, self.store.get_range(&path, range)),
            None => self.wait(OBJECT_TIME, async { self.store.get(&path).await?.bytes().await }),
        };
        bytes.map(Vec::from)
    }

    fn delete(&self, name: &str) -> io::Result<()> {
        self.wait(PIECE_TIME, async {
            match self.store.delete(&name.into()).await {
                Err(Error::NotFound { .. }) => Ok(()),
                answer => answer,
            }
        })
    }
}
