//! Writes a sequence as a case for `mitr policy test`.

use mitr_policy::matrix::{Source, ToolMatrix};
use mitr_policy::{Policy, Shape};
use serde_json::{Map, Value as Json, json};

use super::run::{AGENT, SESSION, Step, caller};

/// A file of cases with this one, in which every call is allowed. With `pins_args` each must also run as it was sent.
pub(super) fn write(policy: &Policy, name: &str, steps: &[Step], pins_args: bool) -> String {
    let is_timed = steps.iter().any(|step| {
        steps.first().is_some_and(|first| first.at != step.at)
            || policy.tool(&step.call.tool).is_some_and(|tool| reads_time(policy.matrix_of(tool)))
    });
    let (mut lines, mut clock) = (Vec::<(Map<String, Json>, usize)>::new(), None);
    let mut add = |line: Map<String, Json>| match lines.last_mut() {
        Some((last, times)) if *last == line && line.contains_key("call") => *times += 1,
        _ => lines.push((line, 1)),
    };
    let only = |key: &str, value: Json| Map::from_iter([(key.to_owned(), value)]);
    let mut loaded = None;
    for step in steps {
        if is_timed && clock.replace(step.at) != Some(step.at) {
            add(only(
                "now",
                step.at.display_with_offset(policy.zone().to_offset(step.at)).to_string().into(),
            ));
        }
        let keys = |name: &String| json!(step.call.lists.get(name).cloned().flatten().unwrap_or_default());
        let lists: Map<_, _> =
            policy.lists().iter().map(|list| (list.name.clone(), keys(&list.name))).collect();
        // A list that was loaded before a wait may be out of date after it.
        if !lists.is_empty() && loaded.replace((lists.clone(), step.at)) != Some((lists.clone(), step.at)) {
            add(only("lists", lists.into()));
        }
        let mut call = sent(policy, step);
        if !step.call.signers.is_empty() {
            add(call
                .clone()
                .into_iter()
                .chain(only("queue", true.into()))
                .chain(only("expect", "hold".into()))
                .collect());
            step.call
                .signers
                .iter()
                .for_each(|role| add(only("sign", role.as_ref().map_or(json!({}), |it| json!(it)))));
        }
        call.extend(step.result.clone().map(|result| ("result".into(), result)));
        call.extend(pins_args.then(|| ("runs".into(), step.call.args.clone())));
        add(call);
    }
    let lines = lines.into_iter().map(|(mut line, times)| {
        line.extend((times > 1).then(|| ("times".into(), times.into())));
        format!("\n    - {}", flow(&line.into()))
    });
    format!("cases:\n  {}:{}", scalar(&format!("breaks {name}")), lines.collect::<String>())
}

/// It gives its own attributes and context, so that those at the top of a file change nothing.
fn sent(policy: &Policy, Step { call, .. }: &Step) -> Map<String, Json> {
    let [agent, session] = caller(call);
    let mut attributes = call.agent.as_object().cloned().unwrap_or_default();
    attributes.extend((agent != AGENT).then(|| ("id".into(), agent.into())));
    let shown = |fields: Map<String, Json>, shape: &Shape| {
        let is_declared =
            shape.schema().get("properties").and_then(Json::as_object).is_some_and(|it| !it.is_empty());
        (is_declared || !fields.is_empty()).then_some(Json::Object(fields))
    };
    let keys = [
        ("call", Some(call.tool.as_str().into())),
        ("args", Some(call.args.clone())),
        ("agent", shown(attributes, policy.agent())),
        ("context", shown(call.context.as_object().cloned().unwrap_or_default(), policy.context())),
        ("session", (session != SESSION).then(|| session.into())),
        ("request", (!call.request.is_empty()).then(|| call.request.as_str().into())),
        ("confirmation", call.confirmed.then(|| "approved".into())),
    ];
    keys.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
}

pub(super) fn reads_time(tool: &ToolMatrix) -> bool {
    tool.facts.iter().any(|fact| match &fact.source {
        Source::Opaque { reads, .. } => reads.iter().any(|read| read == "now"),
        source => *source == Source::Now,
    })
}

fn flow(value: &Json) -> String {
    match value {
        Json::String(text) => scalar(text),
        Json::Array(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Json::Object(fields) => {
            let fields = fields.iter().map(|(key, value)| format!("{}: {}", scalar(key), flow(value)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}

/// In quotes, unless every reader of YAML takes it for a text without them.
fn scalar(text: &str) -> String {
    const WORDS: [&str; 9] = ["true", "false", "null", "yes", "no", "on", "off", "y", "n"];
    let is_plain = text.starts_with(|first: char| first.is_ascii_alphabetic())
        && !text.ends_with(' ')
        && text.chars().all(|it| it.is_ascii_alphanumeric() || "_-. ".contains(it))
        && !WORDS.contains(&text.to_lowercase().as_str());
    if is_plain { text.to_owned() } else { Json::from(text).to_string() }
}
