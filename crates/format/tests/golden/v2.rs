//! `v2.txt` has the order of the variants, and then commands and outcomes in hex.

use std::time::Duration;

use mitr_format::*;
use serde::de::DeserializeOwned;

use crate::{commands, fact, outcomes, session};

/// serde names them in its error, in order.
fn variants<T: DeserializeOwned>() -> String {
    let said = serde_json::from_str::<T>(r#""?""#).err().unwrap().to_string();
    said.split('`').skip(3).step_by(2).collect::<Vec<_>>().join(" ")
}

fn caller() -> Caller {
    let (issued, expires, previous) = (Some(Time(1)), Some(Time(2)), Some(([3; 32], Time(4))));
    let lifetime = Some(Duration::from_secs(5));
    Caller {
        since: 6,
        may_confirm: true,
        issuer: Some("issuer".into()),
        credential: Credential { lifetime, issued, expires, is_own: true, previous },
        keys: [("id".into(), HeldKey { public: "public".into(), enrolled: Time(7) })].into(),
        ..Caller::new("name".into(), "label".into(), CallerKind::Signer, "{}".into(), [8; 32])
    }
}

fn new_changes(call: HeldCall) -> Vec<Change> {
    let [name, id, key] = ["name", "id", "key"].map(|text| move || text.to_owned());
    let (hold, compiled) = (HoldId(9), Some(Compiled { language: 2, matrix_sha256: [10; 32] }));
    let policy = StoredPolicy { name: name(), hash: id(), bundle: key(), compiled, held_keys: true };
    let guards = [Key::Holder(name()), Key::List(id()), Key::Draft(key())].map(|key| (key, Revision(11)));
    let (change, fields) = (Change::DropList(name()), id().into());
    let held = HeldChange { change: change.clone(), fields, guards: guards.into(), is_asked_again: true };
    let (lifetime, overlap) = (Some(Duration::from_secs(12)), Duration::from_secs(13));
    let rotation = Rotation {
        name: name(),
        token_sha256: [14; 32],
        lifetime,
        overlap,
        by_holder: true,
        signs_by_key: false,
    };
    vec![
        Change::RejectHold { hold, notice: name() },
        Change::Upgrade { settings: Settings::default().at(Version::V2), compiled },
        Change::FreeSessions { agent: name(), sessions: vec![id()] },
        Change::ClearBudget(vec![Digest([15; 16])]),
        Change::Vouch { caller: caller(), set: vec![(key(), None)] },
        Change::RemoveIssuer(name()),
        Change::Rotate(rotation),
        Change::Enrol { name: name(), id: id(), public: key() },
        Change::RevokeKey { name: name(), id: id() },
        Change::SignWithKey { hold, signer: name(), role: Some(id()), key: key() },
        Change::Ask(Ask { asker: session(), call, change: held, signed: true }.into()),
        Change::Approve { hold, admin: name(), key: Some(key()) },
        Change::Recover { hold, node: name(), completes: true },
        Change::CloseChange(hold),
        Change::LoadList { name: name(), keys: key() },
        Change::Candidate(Some(policy)),
        Change::Approved { hold, change: change.clone().into() },
        Change::WithTexts { change: change.into(), owner: session(), texts: id() },
        Change::Erase {
            erased: Erased { agent: Some(name()), session: Some(id()), record: Some(16) },
            by: key(),
        },
    ]
}

/// All that version 1 lacks.
fn new_actions(old: &[Proposal]) -> Vec<Action> {
    let mut decisions =
        old.iter().filter_map(|it| if let Action::Decide(it) = &it.action { Some(it) } else { None });
    let mut decision = decisions.next().unwrap().clone();
    let call = decisions.find_map(|it| if let Ruling::Queue(call) = &it.ruling { Some(call) } else { None });
    let call = HeldCall { targets: "targets".into(), reason: "reason".into(), ..call.unwrap().clone() };
    let (tool, rules) = ("tool".into(), vec!["rule".into()]);
    let difference = Some(Difference { tool, active: Stance::Allow, candidate: Stance::Unknown, rules });
    decision.comparison = Some(Comparison { since: 17, difference, spends: decision.spends.clone() }.into());
    (decision.shadow, decision.texts) = (true, Some("texts".into()));
    let report = Report {
        request: Digest([18; 16]),
        agent: "agent".into(),
        failed: true,
        lessons: vec![Lesson::Unknown(fact()), Lesson::Incomplete("orders".into())],
        fields: "fields".to_owned().into(),
        withheld: vec![Digest([19; 16])],
    };
    let edit = ListEdit { name: "list".into(), restart: true, add: "add".into(), remove: "remove".into() };
    let others = [
        Action::Decide(decision),
        Action::Report(report),
        Action::Mark(vec![("key".into(), None)]),
        Action::Draft(edit),
    ];
    let changes =
        new_changes(call).into_iter().map(|change| Action::Change { change, fields: Default::default() });
    changes.chain(others).collect()
}

#[test]
fn version_2_has_its_golden_bytes() {
    let orders = [
        variants::<Action>(),
        variants::<Change>(),
        variants::<Ruling>(),
        variants::<Lesson>(),
        variants::<Outcome>(),
        variants::<Rejection>(),
        variants::<Key>(),
        variants::<Limit>(),
        variants::<Stance>(),
    ];
    let old: Vec<_> = commands().iter().map(|it| codec::decode_command(it).unwrap()).collect();
    let new = new_actions(&old).into_iter().map(|action| Proposal { basis: Basis::unconditional(), action });
    let commands = old.into_iter().chain(new).map(|it| codec::encode_command(it, Version::V2));
    let outcomes =
        outcomes().into_iter().map(|it| codec::decode_outcome(&it).unwrap()).chain([Outcome::Marked]);
    let values = commands.chain(outcomes.map(|it| codec::encode_outcome(it, Version::V2)));
    let lines = orders.into_iter().chain(values.map(|it| hex::encode(it.unwrap())));
    let actual: String = lines.map(|line| line + "\n").collect();
    assert!(actual == include_str!("v2.txt"), "they are now:\n{actual}");
}
