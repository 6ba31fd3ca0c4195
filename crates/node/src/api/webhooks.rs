//! Adding, listing, rotating and removing webhooks.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use mitr_client::api::{
    self, AddWebhookRequest, ListWebhooksRequest, ListWebhooksResponse, RemoveWebhookRequest,
    RotateWebhookRequest,
};
use mitr_engine::act::Act;
use mitr_format::CallerKind::{Admin, Auditor};
use mitr_format::{Caller, Change, Version};
use mitr_notices::{Form, Secret, Topic, Trouble, Webhook, parse_console, parse_url};
use serde::Serialize;

use super::routes::Routes;
use super::shown::{receipt, timestamp};
use crate::error::{Class, Error, internal, malformed};
use crate::node::Node;
use crate::notices::Part;

/// Each reads the whole journal on the leader.
const WEBHOOKS_MAX: usize = 16;
/// Each addition reads and sets this note, so that two at once cannot pass the cap together.
const LAST_ADDED: &str = "webhooks.last";
const NAME_BYTES_MAX: usize = 64;
const OVERLAP_DEFAULT_S: u32 = 24 * 3600;
const OVERLAP_MAX_S: u32 = 30 * OVERLAP_DEFAULT_S;

pub(super) fn routes(routes: &mut Routes) {
    routes.add(&[Admin], add);
    routes.add(&[Auditor, Admin], list);
    routes.add(&[Admin], rotate);
    routes.add(&[Admin], remove);
}

/// `webhook`. A second administrator approves by it, so it has all but the secrets.
#[derive(Serialize)]
struct Record<'a> {
    event: &'a str,
    name: &'a str,
    host: String,
    format: Form,
    events: &'a BTreeSet<Topic>,
    console: &'a str,
}

async fn add(node: Arc<Node>, admin: Arc<Caller>, request: AddWebhookRequest) -> Result<api::Receipt, Error> {
    let AddWebhookRequest { name, url, secret, console, format, events } = request;
    let before = find(&node, &name)?;
    let topics: BTreeSet<Topic> =
        events.iter().map(|it| it.parse().map_err(malformed)).collect::<Result<_, _>>()?;
    let webhook = Webhook {
        url: parse_url(&url).map_err(malformed)?,
        form: format.map_or(Ok(Form::Json), |name| name.parse()).map_err(malformed)?,
        topics: if topics.is_empty() { Topic::ALL.into() } else { topics },
        console: parse_console(&console).map_err(malformed)?,
        secret: secret.parse().map_err(malformed)?,
        old_secret: None,
        start: before.as_ref().map_or_else(|| (&*node.head()).into(), |known| known.start),
    };
    match &before {
        // A client that got no answer sends the same request again.
        Some(known) if *known != webhook => {
            Err(Error::new(Class::Conflict, "name_taken", "a webhook has this name; rotate or remove it"))
        }
        None if is_full(&node) => Err(Error::new(
            Class::Conflict,
            "webhooks_max",
            format!("a cluster has at most {WEBHOOKS_MAX} webhooks"),
        )),
        _ => commit(&node, &admin, Event::Add, &name, before, webhook).await,
    }
}

fn is_full(node: &Node) -> bool {
    Part::Webhook.all::<Webhook>(&node.engine.state()).len() >= WEBHOOKS_MAX
}

async fn rotate(
    node: Arc<Node>,
    admin: Arc<Caller>,
    request: RotateWebhookRequest,
) -> Result<api::Receipt, Error> {
    let RotateWebhookRequest { name, secret, overlap_s, url } = request;
    let before = find(&node, &name)?.ok_or_else(no_such_webhook)?;
    let (mut webhook, secret) = (before.clone(), secret.parse::<Secret>().map_err(malformed)?);
    let overlap = overlap_s.unwrap_or(OVERLAP_DEFAULT_S);
    if overlap > OVERLAP_MAX_S {
        return Err(malformed(format!("`overlap_s` is at most {OVERLAP_MAX_S}, which is 30 days")));
    }
    webhook.url = url.map_or(Ok(webhook.url), |url| parse_url(&url)).map_err(malformed)?;
    // The same request, sent again, must not push the old secret out.
    if secret != webhook.secret {
        let until = node.engine.now().after(Duration::from_secs(overlap.into()));
        webhook.old_secret =
            Some((std::mem::replace(&mut webhook.secret, secret), until)).filter(|_| overlap > 0);
    }
    commit(&node, &admin, Event::Rotate, &name, Some(before), webhook).await
}

async fn remove(
    node: Arc<Node>,
    admin: Arc<Caller>,
    request: RemoveWebhookRequest,
) -> Result<api::Receipt, Error> {
    let webhook = find(&node, &request.name)?.ok_or_else(no_such_webhook)?;
    commit(&node, &admin, Event::Remove, &request.name, Some(webhook.clone()), webhook).await
}

async fn list(
    node: Arc<Node>,
    _: Arc<Caller>,
    _: ListWebhooksRequest,
) -> Result<ListWebhooksResponse, Error> {
    let now = node.engine.now();
    let state = node.engine.state();
    let shown = |(name, webhook): (String, Webhook)| {
        let trouble: Option<Trouble> = Part::Trouble.read(&state, &name);
        let overlap = webhook.old_secret.as_ref().map(|(_, until)| *until).filter(|until| now < *until);
        api::Webhook {
            name,
            host: webhook.host(),
            format: webhook.form.name().into(),
            events: webhook.topics.iter().map(|topic| topic.name().into()).collect(),
            console: webhook.console,
            old_secret_until: overlap.map(timestamp),
            failing_since: trouble.as_ref().map(|trouble| timestamp(trouble.since)),
            gone: trouble.as_ref().is_some_and(|trouble| trouble.gone),
            failure: trouble.map(|trouble| trouble.cause),
        }
    };
    Ok(ListWebhooksResponse { webhooks: Part::Webhook.all(&state).into_iter().map(shown).collect() })
}

fn no_such_webhook() -> Error {
    Error::new(Class::NotFound, "no_such_webhook", "no webhook has this name")
}

fn find(node: &Node, name: &str) -> Result<Option<Webhook>, Error> {
    node.engine.require(Version::V2, "a webhook")?;
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    if !is_plain || !(1..=NAME_BYTES_MAX).contains(&name.len()) {
        return Err(malformed(format!(
            "`name` must be 1 to {NAME_BYTES_MAX} ASCII letters, digits, - and _"
        )));
    }
    Ok(Part::Webhook.read(&node.engine.state(), name))
}

enum Event {
    Add,
    Rotate,
    Remove,
}

/// Commits the change if the webhook is still as it was `before`.
async fn commit(
    node: &Node,
    admin: &Caller,
    event: Event,
    name: &str,
    before: Option<Webhook>,
    webhook: Webhook,
) -> Result<api::Receipt, Error> {
    let (key, text) = (Part::Webhook.key(name), serde_json::to_string(&webhook).map_err(internal)?);
    let (event, text, dropped) = match event {
        Event::Add => ("add", Some(text), &[][..]),
        Event::Rotate => ("rotate", Some(text), &[Part::Trouble][..]),
        Event::Remove => ("remove", None, &[Part::Trouble, Part::Cursor][..]),
    };
    let added = before.is_none().then(|| (LAST_ADDED.to_owned(), Some(name.to_owned())));
    let set =
        dropped.iter().map(|part| (part.key(name), None)).chain([(key.clone(), text)]).chain(added).collect();
    let record = Record {
        event,
        name: &node.engine.gate().label(name),
        host: webhook.host(),
        format: webhook.form,
        events: &webhook.topics,
        console: &webhook.console,
    };
    let act = Act::new(Change::Note { kind: "webhook".into(), set }, &record);
    let committed = node.engine.change_by(admin, |view| {
        if before.is_none() {
            view.note(LAST_ADDED);
            if is_full(node) {
                return Err(mitr_engine::Error::Overtaken("the last free webhook was taken meanwhile"));
            }
        }
        match view.note(&key).and_then(|text| serde_json::from_str(&text).ok()) == before {
            true => Ok(act.clone()),
            false => Err(mitr_engine::Error::Overtaken("the webhook was changed meanwhile")),
        }
    });
    Ok(receipt(committed.await?))
}
