//! The `mcpServers` file of Claude, Cursor, Gemini CLI and others.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, anyhow, bail, ensure};
use http::{HeaderMap, HeaderName, HeaderValue};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::names::Names;
use crate::json::Object;
use crate::mcp::http::upstream::Upstream;
use crate::mcp::process::Setting;

const SERVERS_MAX: usize = 256;
const NAME_BYTES_MAX: usize = 64;
/// Each server is told in this variable which files the gateways above it serve, one on each line.
const FILES_VARIABLE: &str = "MITR_GATEWAY_FILES";

/// The servers behind a gateway.
pub struct Servers(pub(super) Vec<Arc<Entry>>);

pub(super) struct Entry {
    pub(super) names: Names,
    pub(super) place: Place,
}

pub(super) enum Place {
    /// `token` is the gate's, which the program must not inherit.
    Program {
        command: Vec<String>,
        setting: Setting,
        token: String,
    },
    Url(Upstream, HeaderMap),
}

/// Other keys are for other readers of the file.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Written {
    r#type: Option<String>,
    command: Option<String>,
    args: Option<Vec<Value>>,
    env: Option<Map<String, Value>>,
    cwd: Option<String>,
    #[serde(alias = "httpUrl", alias = "serverUrl")]
    url: Option<String>,
    headers: Option<Map<String, Value>>,
    disabled: bool,
    enabled: Option<bool>,
}

impl Servers {
    /// One server, whose tools keep their names.
    pub fn program(command: &[String], token: &str) -> Servers {
        Servers::only(Place::Program {
            command: command.to_vec(),
            setting: Setting::default(),
            token: token.into(),
        })
    }

    /// One server, whose tools keep their names.
    pub fn url(url: &str) -> anyhow::Result<Servers> {
        Ok(Servers::only(Place::Url(Upstream::new(url)?, HeaderMap::new())))
    }

    fn only(place: Place) -> Servers {
        Servers(vec![Arc::new(Entry { names: Names::default(), place })])
    }

    /// `text` is what the file at `path` holds.
    pub fn parse(path: &Path, text: &str, token: &str) -> anyhow::Result<Servers> {
        let own = path.canonicalize().unwrap_or_else(|_| path.to_owned()).display().to_string();
        let above = std::env::var(FILES_VARIABLE).unwrap_or_default();
        ensure!(above.lines().all(|file| file != own), "{own} names its own gateway as a server");
        Servers::read(text, token, &format!("{above}{own}\n"))
            .with_context(|| format!("cannot use {}", path.display()))
    }

    fn read(text: &str, token: &str, files: &str) -> anyhow::Result<Servers> {
        let file: Object = serde_json::from_str(text).context("it is no JSON object")?;
        let listed = file.raw("mcpServers").or(file.raw("servers")).and_then(Object::parse);
        let listed = listed.context(r#"it needs {"mcpServers": {"NAME": {"command": …}}}"#)?;
        let names: Vec<&str> = listed.keys().collect();
        ensure!(names.len() <= SERVERS_MAX, "it names more than {SERVERS_MAX} servers");
        let mut entries: Vec<Arc<Entry>> = Vec::new();
        for name in &names {
            let mut add = || {
                ensure!(names.iter().filter(|other| *other == name).count() == 1, "it is named twice");
                let fields: Map<String, Value> = serde_json::from_str(listed.raw(name).unwrap_or_default())
                    .ok()
                    .context("it must be an object")?;
                let Some(place) = Written::of(fields)?.place(name, token, files)? else { return Ok(()) };
                check_name(name)?;
                let names = Names::of(name);
                if let Some(other) = entries.iter().find(|other| other.names.clashes_with(&names)) {
                    bail!("its tools could not be told from those of {:?}; rename one", other.names.server);
                }
                entries.push(Arc::new(Entry { names, place }));
                Ok(())
            };
            add().with_context(|| format!("the server {name:?}"))?;
        }
        ensure!(!entries.is_empty(), "it names no server that can be used");
        Ok(Servers(entries))
    }
}

fn check_name(name: &str) -> anyhow::Result<()> {
    ensure!((1..=NAME_BYTES_MAX).contains(&name.len()), "its name must have 1 to {NAME_BYTES_MAX} bytes");
    let is_odd = |each: char| each.is_control() || matches!(each, '*' | '?');
    ensure!(!name.contains(is_odd), "a policy cannot name a tool with `*`, `?` or a control character");
    Ok(())
}

impl Written {
    fn of(fields: Map<String, Value>) -> anyhow::Result<Written> {
        // Each by itself first, so that an error can name the key.
        for (key, value) in &fields {
            let alone = Value::from_iter([(key.clone(), value.clone())]);
            // The reader's own words would quote the value, which may be a secret.
            Written::deserialize(alone).map_err(|_| match key.as_str() {
                "args" => anyhow!("`args` must be a list"),
                "env" | "headers" => anyhow!("`{key}` must be an object"),
                "disabled" | "enabled" => anyhow!("`{key}` must be true or false"),
                _ => anyhow!("`{key}` must be a string"),
            })?;
        }
        Written::deserialize(Value::Object(fields)).ok().context("it has more than one URL")
    }

    /// `None` for a server that is left out.
    fn place(self, name: &str, token: &str, files: &str) -> anyhow::Result<Option<Place>> {
        if self.disabled || self.enabled == Some(false) {
            return Ok(None);
        }
        if let Some(kind @ ("sse" | "ws" | "sdk")) = self.r#type.as_deref() {
            tracing::warn!(
                "the server {name:?} is left out: the gateway speaks stdio and Streamable HTTP, not {kind}"
            );
            return Ok(None);
        }
        let pairs = |map: Option<Map<String, Value>>| {
            let given = map.into_iter().flatten().filter(|(_, value)| !value.is_null());
            given.map(|(key, value)| Ok((key, scalar(&value)?))).collect::<anyhow::Result<Vec<_>>>()
        };
        Ok(Some(match (self.command, self.url) {
            (Some(program), None) => {
                let args = self.args.iter().flatten().map(scalar);
                let command = std::iter::once(expanded(&program)).chain(args).collect::<Result<_, _>>()?;
                let mut env = pairs(self.env)?;
                env.push((FILES_VARIABLE.to_owned(), files.to_owned()));
                let folder = self.cwd.as_deref().map(expanded).transpose()?.map(Into::into);
                Place::Program { command, setting: Setting { env, folder }, token: token.to_owned() }
            }
            (None, Some(url)) => {
                let mut headers = HeaderMap::new();
                for (key, value) in pairs(self.headers)? {
                    let header =
                        HeaderName::try_from(&key).ok().zip(HeaderValue::try_from(value.trim()).ok());
                    let (key, value) =
                        header.with_context(|| format!("HTTP cannot carry the header {key:?}"))?;
                    headers.insert(key, value);
                }
                Place::Url(Upstream::new(&expanded(&url)?)?, headers)
            }
            _ => bail!("it needs either a `command` or a `url`"),
        }))
    }
}

fn scalar(value: &Value) -> anyhow::Result<String> {
    match value {
        Value::String(text) => expanded(text),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => bail!("each of its `args`, `env` and `headers` must be a string"),
    }
}

/// Fills in `${NAME}`, `${NAME:-default}` and `${env:NAME}`. A shell's other forms, such as `${1}`, stay.
fn expanded(text: &str) -> anyhow::Result<String> {
    let (mut done, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${")
        && let Some((inner, after)) = after.split_once('}')
    {
        let (name, default) = inner.split_once(":-").map_or((inner, None), |(name, it)| (name, Some(it)));
        let name = name.strip_prefix("env:").unwrap_or(name);
        ensure!(!name.starts_with("input:"), "the gateway cannot ask for ${{{name}}}; use a variable");
        let is_name = name.starts_with(|first: char| !first.is_ascii_digit())
            && name.chars().all(|each| each.is_ascii_alphanumeric() || each == '_');
        let value = if is_name {
            let set = std::env::var(name).ok().filter(|value| !value.is_empty() || default.is_none());
            set.or(default.map(str::to_owned)).with_context(|| format!("the variable {name} is not set"))?
        } else {
            format!("${{{inner}}}")
        };
        done.extend([before, &value]);
        rest = after;
    }
    Ok(done + rest)
}
