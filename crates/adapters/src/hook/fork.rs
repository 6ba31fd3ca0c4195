//! A fork has a new id, and all that its conversation has read. So it goes on in that conversation's session.
//!
//! No event names a fork's origin. It is found in the host's transcripts, once, and then kept in a note.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::bail;
use memchr::memmem::Finder;

use super::Host;
use super::notes::Note;
use crate::json::Object;

/// How much of a transcript is searched for its first message.
const HEAD_BYTES_MAX: u64 = 64 << 20;
const FORKS_OF_FORKS_MAX: usize = 100;
/// A host writes a fork's transcript in the background.
const TRANSCRIPT_WAIT: Duration = Duration::from_secs(1);
const TRANSCRIPT_POLL: Duration = Duration::from_millis(20);
/// A host runs the tool if its hook takes 30 s.
const SEARCH_TIME_MAX: Duration = Duration::from_secs(10);
/// For file systems with coarse times.
const CLOCK_SLACK: Duration = Duration::from_secs(2);
/// In a note: the host has said that this is a fork, and its origin is not known yet.
const UNTRACED: &str = "";

pub(super) struct Conversation {
    pub(super) host: Host,
    pub(super) id: String,
    pub(super) transcript: Option<PathBuf>,
}

/// How a transcript starts.
enum Start {
    Fresh,
    ForkOf(String),
    /// Claude Code copies the messages into a fork with their ids and times, and does not say from where.
    Message {
        uuid: String,
        time: SystemTime,
    },
}

impl Conversation {
    fn note(&self) -> anyhow::Result<Note> {
        Note::named(&format!("session {}", self.id))
    }

    fn noted(&self) -> Option<String> {
        self.note().ok()?.read()
    }

    pub(super) fn mark_as_fork(&self) -> anyhow::Result<()> {
        if self.noted().is_none() { self.note()?.write(UNTRACED) } else { Ok(()) }
    }

    /// The name of its session at the gate.
    pub(super) fn session(&self) -> anyhow::Result<String> {
        let (noted, started) = (self.noted(), Instant::now());
        let is_fork = noted.as_deref() == Some(UNTRACED);
        if let Some(session) = noted.filter(|_| !is_fork) {
            return Ok(session);
        }
        loop {
            match self.traced(started + SEARCH_TIME_MAX)? {
                Some(session) if !is_fork || session != self.id => {
                    // Without the note, the next call traces it again.
                    let _ = self.note().and_then(|note| note.write(&session));
                    return Ok(session);
                }
                _ if !is_fork => return Ok(self.id.clone()),
                _ if started.elapsed() < TRANSCRIPT_WAIT => std::thread::sleep(TRANSCRIPT_POLL),
                _ => bail!(
                    "this conversation is a fork, and no transcript says of which, so its taint is not known. \
                     The user can start a new conversation, or name this one's session in MITR_SESSION"
                ),
            }
        }
    }

    /// The conversation that it was forked from, or else itself, by what can be told without waiting.
    pub(super) fn origin_so_far(&self) -> String {
        let noted = self.noted().filter(|session| session != UNTRACED);
        let traced = || self.traced(Instant::now() + SEARCH_TIME_MAX).ok().flatten();
        noted.or_else(traced).unwrap_or_else(|| self.id.clone())
    }

    /// `None` while it has no transcript to go by.
    fn traced(&self, deadline: Instant) -> anyhow::Result<Option<String>> {
        let mut origin = None;
        for _ in 0..FORKS_OF_FORKS_MAX {
            let this = origin.as_ref().unwrap_or(self);
            let parent = match this.start() {
                None if origin.is_none() => return Ok(None),
                None | Some(Start::Fresh) => None,
                Some(Start::ForkOf(id)) => Some(this.with_id(id)),
                Some(Start::Message { uuid, time }) => this.elder_with(&uuid, time, deadline)?,
            };
            let Some(parent) = parent else { return Ok(Some(this.id.clone())) };
            if let Some(session) = parent.noted().filter(|session| session != UNTRACED) {
                return Ok(Some(session));
            }
            origin = Some(parent);
        }
        bail!("this conversation is more than {FORKS_OF_FORKS_MAX} forks from its origin")
    }

    fn start(&self) -> Option<Start> {
        let file = File::open(self.transcript.as_ref().filter(|path| path.is_file())?).ok()?;
        BufReader::new(file.take(HEAD_BYTES_MAX)).lines().map_while(Result::ok).find_map(|line| {
            let entry = Object::parse(&line)?;
            if self.host == Host::Codex {
                return Some(
                    entry.object("payload").text("forked_from_id").map_or(Start::Fresh, Start::ForkOf),
                );
            }
            let (uuid, time) =
                (entry.text("uuid")?, entry.text("timestamp")?.parse::<jiff::Timestamp>().ok()?);
            let time = SystemTime::UNIX_EPOCH + Duration::from_secs(time.as_second().try_into().ok()?);
            let named = entry.object("forkedFrom").text("sessionId");
            Some(named.map_or(Start::Message { uuid, time }, Start::ForkOf))
        })
    }

    /// All the host's transcripts. They lie in `projects/NAME/`, or in `sessions/YEAR/MONTH/DAY/`.
    fn transcripts(&self) -> Vec<PathBuf> {
        let (depth, root) = if self.host == Host::Codex { (4, "sessions") } else { (2, "projects") };
        let Some(own) = &self.transcript else { return Vec::new() };
        let (depth, top) = match own.ancestors().nth(depth) {
            Some(top) if top.ends_with(root) => (depth, Some(top)),
            _ => (1, own.parent()),
        };
        let mut paths: Vec<_> = top.into_iter().map(Path::to_owned).collect();
        for _ in 0..depth {
            paths = paths.iter().flat_map(fs::read_dir).flatten().flatten().map(|it| it.path()).collect();
        }
        paths.retain(|path| path.extension().is_some_and(|it| it == "jsonl"));
        paths
    }

    fn with_id(&self, id: String) -> Conversation {
        let name = format!("{id}.jsonl");
        let transcript = self.transcripts().into_iter().find(|path| path.to_string_lossy().ends_with(&name));
        Conversation { host: self.host, id, transcript }
    }

    /// A conversation with its first message, which is older or has its session already. Only a transcript that was
    /// written after that message can have it, which leaves few to read.
    fn elder_with(&self, uuid: &str, time: SystemTime, deadline: Instant) -> anyhow::Result<Option<Self>> {
        let times = |path: &Path| {
            let found = path.metadata().ok().filter(fs::Metadata::is_file)?;
            Some((found.created().or_else(|_| found.modified()).ok()?, found.modified().ok()?))
        };
        let Some((own_birth, _)) = self.transcript.as_deref().and_then(times) else { return Ok(None) };
        let elders = self.transcripts().into_iter().filter_map(|path| {
            let (birth, _) = times(&path).filter(|(_, written)| *written + CLOCK_SLACK >= time)?;
            let id = path.file_stem()?.to_str()?.to_owned();
            let other = Conversation { host: self.host, id, transcript: Some(path) };
            let is_elder = birth < own_birth || other.noted().is_some_and(|session| session != UNTRACED);
            is_elder.then_some((birth, other))
        });
        let mut elders: Vec<_> = elders.collect();
        elders.sort_by_key(|(birth, _)| *birth);
        let sought = format!(r#""{uuid}""#);
        let finder = Finder::new(&sought);
        let has_it = |line: &[u8]| {
            let entry = finder.find(line).and_then(|_| Object::parse(str::from_utf8(line).ok()?));
            entry.is_some_and(|entry| entry.raw("uuid") == Some(&sought))
        };
        for (_, elder) in elders {
            if Instant::now() > deadline {
                bail!("the host's transcripts could not be searched for a fork in {SEARCH_TIME_MAX:?}");
            }
            let lines = elder
                .transcript
                .iter()
                .flat_map(File::open)
                .flat_map(|file| BufReader::new(file).split(b'\n'));
            if lines.map_while(Result::ok).any(|line| has_it(&line)) {
                return Ok(Some(elder));
            }
        }
        Ok(None)
    }
}
