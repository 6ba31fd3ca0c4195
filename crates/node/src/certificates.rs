//! The certificates of both ports. Their files are read again twice a second, and only a sound set replaces the last.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::time::Duration;

use anyhow::{Context, ensure};
use jiff::Timestamp;
use mitr_raft::{Pair, Tls};
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;
use yasna::tags::TAG_UTCTIME;
use yasna::{ASN1Result, BERReader, BERReaderSeq, Tag};

use crate::config::Config;
use crate::folder::{Folder, read_text};

const PERIOD: Duration = Duration::from_millis(500);

pub(crate) struct Certificates {
    pub peers: watch::Receiver<Arc<Tls>>,
    /// `None` if clients speak no TLS.
    pub clients: Option<watch::Receiver<TlsAcceptor>>,
    pub ports: Vec<Arc<Port>>,
}

/// What the metrics say of one port's certificate.
pub(crate) struct Port {
    pub name: &'static str,
    /// In seconds since 1970.
    pub expires: AtomicI64,
    /// The files are not what is in use.
    pub refuses_files: AtomicBool,
}

/// A port's files, as read at one moment.
#[derive(Clone, PartialEq)]
struct Texts {
    certificate: String,
    key: String,
    authorities: String,
}

struct Files {
    certificate: PathBuf,
    key: PathBuf,
    authorities: Option<PathBuf>,
}

impl Certificates {
    /// Reads them, and follows their files for as long as they are used.
    pub fn follow(folder: &Folder, config: &Config) -> anyhow::Result<Certificates> {
        let (id, own) = (config.id()?, folder.peer_files());
        let files = Files { certificate: own.certificate, key: own.key, authorities: Some(own.authorities) };
        let client_files = Files {
            certificate: config
                .tls_certificate
                .as_ref()
                .map_or(files.certificate.clone(), |it| folder.0.join(it)),
            key: config.tls_key.as_ref().map_or(files.key.clone(), |it| folder.0.join(it)),
            authorities: None,
        };
        let make = |texts: &Texts| Ok(Arc::new(Tls::new(texts.authorities.clone(), texts.pair())?));
        let (peers, port) = files.follow("peer", make, move |tls| Ok(tls.check_own(id)?))?;
        let (mut clients, mut ports) = (None, vec![port]);
        if config.tls {
            let (acceptor, port) =
                client_files.follow("client", |it| Ok(it.pair().acceptor()?), |_| Ok(()))?;
            clients = Some(acceptor);
            ports.push(port);
        }
        Ok(Certificates { peers, clients, ports })
    }
}

impl Texts {
    fn pair(&self) -> Pair {
        Pair { certificate_pem: self.certificate.clone(), key_pem: self.key.clone() }
    }

    /// When the node's own certificate is valid. Clients may know a way round an expired one above it.
    fn validity(&self) -> anyhow::Result<[Timestamp; 2]> {
        let chain = self.pair().chain()?;
        let seconds = chain.first().and_then(|own| yasna::parse_der(own, read_validity).ok());
        let seconds = seconds.context("the certificate's dates cannot be read")?;
        // "No expiry" is written as the end of 9999 (RFC 5280, 4.1.2.5), which is past jiff's range.
        Ok(seconds.map(|second| Timestamp::from_second(second).unwrap_or(Timestamp::MAX)))
    }
}

impl Files {
    fn read(&self) -> anyhow::Result<Texts> {
        let authorities = self.authorities.as_deref().map(read_text).transpose()?.unwrap_or_default();
        Ok(Texts { certificate: read_text(&self.certificate)?, key: read_text(&self.key)?, authorities })
    }

    /// The first set need only work, since there is none to keep. A later one must also be valid, and pass `check`.
    fn follow<T: Send + Sync + 'static>(
        self,
        name: &'static str,
        make: fn(&Texts) -> anyhow::Result<T>,
        check: impl Fn(&T) -> anyhow::Result<()> + Send + 'static,
    ) -> anyhow::Result<(watch::Receiver<T>, Arc<Port>)> {
        let names = format!("{} and {}", self.certificate.display(), self.key.display());
        let mut used = self.read()?;
        let first = make(&used).and_then(|made| Ok((made, used.validity()?)));
        let (made, [_, expires]) = first.with_context(|| format!("cannot use {names}"))?;
        let port = Arc::new(Port { name, expires: expires.as_second().into(), refuses_files: false.into() });
        let ((sender, receiver), shown) = (watch::channel(made), port.clone());
        let take = move |texts: &Texts| {
            let (made, [from, until]) = (make(texts)?, texts.validity()?);
            ensure!((from..=until).contains(&Timestamp::now()), "it is valid only from {from} to {until}");
            check(&made).map(|()| (made, until))
        };
        let watch_files = move || {
            let (mut last, mut trouble) = (None, None);
            while !sender.is_closed() {
                std::thread::sleep(PERIOD);
                let read = self.read().map_err(|error| format!("{error:#}"));
                // Files that are still changing are left until they rest.
                if last.replace(read.clone()).as_ref() != Some(&read) {
                    continue;
                }
                let taken = read.and_then(|texts| {
                    if texts != used {
                        let (made, expires) = take(&texts).map_err(|error| format!("{names}: {error:#}"))?;
                        sender.send_replace(made);
                        port.expires.store(expires.as_second(), Ordering::Relaxed);
                        tracing::info!(port = name, %expires, "reloaded the certificate");
                        used = texts;
                    }
                    Ok(())
                });
                let now = taken.err();
                if let Some(cause) = now.as_ref().filter(|_| now != trouble) {
                    tracing::warn!(port = name, cause, "keeping the last certificate");
                }
                port.refuses_files.store(now.is_some(), Ordering::Relaxed);
                trouble = now;
            }
        };
        // A thread, so that a file system that hangs holds up nothing else.
        std::thread::Builder::new().name(format!("{name}-certificate")).spawn(watch_files)?;
        Ok((receiver, shown))
    }
}

/// The two times of RFC 5280, 4.1, in seconds since 1970.
fn read_validity(certificate: BERReader) -> ASN1Result<[i64; 2]> {
    fn skip(fields: &mut BERReaderSeq, count: usize) -> ASN1Result<()> {
        (0..count).try_for_each(|_| fields.read_optional(|field| field.read_der()).map(drop))
    }
    fn time(field: BERReader) -> ASN1Result<i64> {
        Ok(match field.lookahead_tag()? {
            TAG_UTCTIME => field.read_utctime()?.datetime().unix_timestamp(),
            _ => field.read_generalized_time()?.datetime().unix_timestamp(),
        })
    }
    certificate.read_sequence(|whole| {
        let times = whole.next().read_sequence(|signed| {
            signed.read_optional(|version| version.read_tagged(Tag::context(0), |it| it.read_u8()))?;
            // The serial number, the algorithm and the issuer.
            skip(signed, 3)?;
            let times = signed.next().read_sequence(|both| Ok([time(both.next())?, time(both.next())?]))?;
            // The subject, its key, two optional ids and the extensions.
            skip(signed, 5).map(|()| times)
        })?;
        skip(whole, 2).map(|()| times)
    })
}
