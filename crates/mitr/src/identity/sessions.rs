//! The sessions that `mitr login` keeps. A session's token goes only to the URLs that it was begun for.

use std::path::PathBuf;

use anyhow::Context;
use serde::{Deserialize, Serialize};

use crate::files;

#[derive(Serialize, Deserialize)]
struct Session {
    urls: Vec<String>,
    token: String,
}

fn path() -> Option<PathBuf> {
    let named = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    Some(named.or_else(|| Some(std::env::home_dir()?.join(".config")))?.join("mitr/sessions.json"))
}

fn read() -> Vec<Session> {
    path().and_then(|path| serde_json::from_slice(&std::fs::read(path).ok()?).ok()).unwrap_or_default()
}

fn plain(urls: &[String]) -> Vec<String> {
    urls.iter().map(|url| url.trim().trim_end_matches('/').to_owned()).filter(|url| !url.is_empty()).collect()
}

pub fn find(urls: &[String]) -> Option<String> {
    let urls = plain(urls);
    read().into_iter().find(|session| urls.iter().all(|url| session.urls.contains(url))).map(|it| it.token)
}

/// Forgets the sessions at any of these URLs, and keeps `token` in their place.
pub fn replace(urls: &[String], token: Option<String>) -> anyhow::Result<()> {
    let (urls, mut sessions) = (plain(urls), read());
    sessions.retain(|session| !urls.iter().any(|url| session.urls.contains(url)));
    sessions.extend(token.map(|token| Session { urls, token }));
    let path = path().context("there is no home folder")?;
    let made = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    made.with_context(|| format!("cannot write {}", path.display()))?;
    files::replace(&path, &serde_json::to_string(&sessions)?)
}
