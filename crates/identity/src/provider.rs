//! One issuer at work. Its keys are fetched in the background, so a JWT under a known key never waits for it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use std::{fs, io};

use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};

use crate::fetch::{self, Discovery};
use crate::{Error, Expected, Identity, Issuer, Jwt, KeySet, digest};

const REFRESH_PERIOD: Duration = Duration::from_secs(300);
const RETRY_PERIOD: Duration = Duration::from_secs(5);
/// However many JWTs name unknown keys, the issuer gets this long between two fetches.
const FETCH_GAP: Duration = Duration::from_secs(1);
/// Less than a client's time for one try.
const KEY_WAIT: Duration = Duration::from_secs(3);
/// Keys that the issuer has not confirmed for this long are no longer believed.
const KEYS_AGE_MAX: Duration = Duration::from_secs(7 * 24 * 3600);
const VERIFIED_MAX: usize = 4096;

/// The last good fetch, as it is kept on disk for a restart during an outage.
#[derive(Serialize, Deserialize)]
struct Saved {
    /// Stands for the settings that say where keys come from.
    source: String,
    at: SystemTime,
    discovery: Discovery,
    keys: Value,
}

pub(crate) struct Published {
    at: SystemTime,
    pub discovery: Discovery,
    keys: KeySet,
    /// By their digests, the agents' JWTs that these keys have signed.
    verified: Mutex<HashMap<String, Arc<Identity>>>,
}

impl Published {
    fn of(saved: &Saved) -> Result<Arc<Published>, Error> {
        let (keys, discovery) = (KeySet::read(&saved.keys)?, saved.discovery.clone());
        Ok(Arc::new(Published { at: saved.at, discovery, keys, verified: Mutex::default() }))
    }
}

#[derive(Default)]
struct LastFetch {
    began: Option<Instant>,
    problem: Option<String>,
}

pub struct Health {
    pub keys: usize,
    /// Why the last fetch failed.
    pub problem: Option<String>,
}

pub struct Provider {
    pub name: String,
    pub issuer: Issuer,
    /// The settings as they are stored.
    pub settings: String,
    pub(crate) secret: String,
    file: PathBuf,
    source: String,
    published: RwLock<Option<Arc<Published>>>,
    last_fetch: watch::Sender<LastFetch>,
    wanted: Notify,
}

impl Provider {
    pub(crate) fn open(name: &str, settings: &str, secret: &str, file: PathBuf) -> Result<Provider, Error> {
        let issuer = Issuer::parse(settings)?;
        let source =
            serde_json::json!([issuer.url, issuer.keys_url, issuer.origins, issuer.ca, issuer.client_id]);
        let source = digest(&source.to_string());
        let saved = fs::read(&file).ok().and_then(|bytes| serde_json::from_slice::<Saved>(&bytes).ok());
        let published =
            saved.filter(|saved| saved.source == source).and_then(|saved| Published::of(&saved).ok());
        Ok(Provider {
            name: name.to_owned(),
            issuer,
            settings: settings.to_owned(),
            secret: secret.to_owned(),
            file,
            source,
            published: RwLock::new(published),
            last_fetch: watch::Sender::default(),
            wanted: Notify::new(),
        })
    }

    /// Who an agent is, by the keys at hand. After [`Error::UnknownKey`], [`Provider::refreshed`] may help.
    pub fn agent(&self, jwt: &Jwt, now: i64) -> Result<Arc<Identity>, Error> {
        if self.issuer.is_for_people() {
            return Err(Error::Issuer);
        }
        let expected = self.expected(now);
        jwt.check_claims(&expected)?;
        let (published, key) = (self.published().ok_or(Error::UnknownKey)?, digest(jwt.text));
        if let Some(identity) = published.verified.lock().get(&key) {
            return Ok(identity.clone());
        }
        let identity = Arc::new(self.issuer.identify(jwt.verify(&published.keys, &expected)?)?);
        let mut verified = published.verified.lock();
        if verified.len() >= VERIFIED_MAX {
            verified.clear();
        }
        verified.insert(key, identity.clone());
        Ok(identity)
    }

    /// Waits briefly for a fetch that begins after now. While the issuer is known to be down, it fails at once.
    pub async fn refreshed(&self) -> Result<(), Error> {
        let (asked, mut last) = (Instant::now(), self.last_fetch.subscribe());
        if last.borrow().problem.is_none() {
            self.wanted.notify_one();
        }
        let fetched = last.wait_for(|last| last.problem.is_some() || last.began >= Some(asked));
        match timeout(KEY_WAIT, fetched).await {
            Ok(Ok(last)) => last.problem.clone().map_or(Ok(()), |why| Err(Error::Unavailable(why))),
            _ => Err(Error::Unavailable("its keys did not arrive in time".into())),
        }
    }

    /// Waits briefly for the first fetch.
    pub async fn health(&self) -> Health {
        let mut last = self.last_fetch.subscribe();
        let has_tried = timeout(KEY_WAIT, last.wait_for(|last| last.began.is_some())).await.is_ok();
        let problem =
            if has_tried { last.borrow().problem.clone() } else { Some("it has not answered yet".into()) };
        Health { keys: self.published().map_or(0, |published| published.keys.count()), problem }
    }

    pub(crate) async fn verified<'a>(&self, jwt: &'a Jwt<'_>, now: i64) -> Result<&'a Value, Error> {
        let verify = || jwt.verify(&self.published().ok_or(Error::UnknownKey)?.keys, &self.expected(now));
        match verify() {
            Err(Error::UnknownKey) => self.refreshed().await.and_then(|()| verify()),
            done => done,
        }
    }

    pub(crate) async fn discovered(&self) -> Result<Arc<Published>, Error> {
        if self.published().is_none() {
            self.refreshed().await?;
        }
        self.published().ok_or_else(|| Error::Unavailable("it has published nothing".into()))
    }

    pub(crate) async fn keep_fresh(self: Arc<Provider>) {
        loop {
            let began = Some(Instant::now());
            let problem = self.fetch().await.err().map(|error| match error {
                Error::Unavailable(why) => why,
                other => other.to_string(),
            });
            if let Some(problem) = problem.as_ref().filter(|_| self.last_fetch.borrow().problem != problem) {
                tracing::warn!(issuer = self.name, problem, "cannot fetch an issuer's keys");
            }
            let period = if problem.is_some() { RETRY_PERIOD } else { REFRESH_PERIOD };
            self.last_fetch.send_replace(LastFetch { began, problem });
            sleep(FETCH_GAP).await;
            let _ = timeout(period - FETCH_GAP, self.wanted.notified()).await;
        }
    }

    async fn fetch(&self) -> Result<(), Error> {
        let (discovery, keys) = fetch::published(&self.issuer).await?;
        let saved = Saved { source: self.source.clone(), at: SystemTime::now(), discovery, keys };
        *self.published.write() = Some(Published::of(&saved)?);
        let file = self.file.clone();
        let save = move || -> io::Result<()> {
            let draft = file.with_extension("new");
            file.parent().map(fs::create_dir_all).transpose()?;
            fs::write(&draft, serde_json::to_vec(&saved)?)?;
            fs::rename(draft, file)
        };
        if let Ok(Err(error)) = tokio::task::spawn_blocking(save).await {
            tracing::warn!(issuer = self.name, %error, "cannot save an issuer's keys");
        }
        Ok(())
    }

    fn published(&self) -> Option<Arc<Published>> {
        self.published.read().clone().filter(|it| it.at.elapsed().unwrap_or_default() < KEYS_AGE_MAX)
    }

    fn expected(&self, now: i64) -> Expected<'_> {
        Expected { issuer: &self.issuer.url, audience: self.issuer.expected_audience(), now }
    }
}
