//! What released versions store, which must never change. `v1.txt` has a name and a value in hex on each line.
#![cfg(test)]

mod v2;

use std::collections::BTreeMap;
use std::time::Duration;

use mitr_format::{
    Amount, Basis, CallerKind, Cluster, Digest, FactKey, HoldId, Identity, Key, Limit, Proof, Receipt,
    Rejection, Revision, Scope, SessionKey, Tier, Time, Verdict, Version, Window, codec, log, v1,
};
use serde::Serialize;

const IDENTITY: Identity =
    Identity { request: Digest([1; 16]), call: Digest([2; 16]), fingerprint: Digest([3; 16]) };
const RECEIPT: Receipt = Receipt { seq: 300, sha256: [4; 32] };

fn bytes(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).unwrap()
}

fn session() -> SessionKey {
    SessionKey { agent: "agent".into(), name: "сессия".into() }
}

fn fact() -> FactKey {
    FactKey { collection: "orders".into(), key: "\"7\"".into() }
}

fn basis() -> Basis {
    let keys = [
        Key::Policy,
        Key::Settings,
        Key::Members,
        Key::Freezes,
        Key::Caller("c".into()),
        Key::Callers,
        Key::Note("n".into()),
        Key::Taint(session()),
        Key::Halt(session(), "t".into()),
        Key::Fact(session(), fact()),
        Key::Collection(session(), "orders".into()),
        Key::Hold(HoldId(5)),
        Key::HoldFor(Digest([6; 16])),
    ];
    let guards = keys.into_iter().zip((120..).map(Revision)).collect();
    Basis { guards, uses: vec![(Digest([7; 16]), Amount(-8))], from: Time(-9), until: Time::NEVER }
}

fn decisions() -> Vec<v1::Action> {
    let held = v1::HeldCall {
        key: Digest([10; 16]),
        args: "{\"a\":1}".into(),
        context: "{}".into(),
        tier: Tier::R5,
        needs: "{\"director\":1}".into(),
        violated: "[]".into(),
        expires_after: Duration::new(11, 12),
    };
    let windows =
        [Window::Until(Time(13)), Window::Rolling(Duration::from_secs(14)), Window::Session, Window::Forever];
    let spends = windows.map(|window| v1::Spend {
        key: Digest([15; 16]),
        window,
        amount: Amount(16),
        limit: Amount(i128::MAX),
        fits: true,
        refund_failures: false,
        fields: r#""name":"daily","window":"day""#.into(),
    });
    use v1::Ruling::*;
    let rulings = [Allow, Refuse, Observe, Stop, Queue(held), Wait].into_iter().zip(Tier::ALL);
    let proofs = [Proof::Matrix, Proof::Unsat, Proof::Sat, Proof::Unknown, Proof::Cache(17), Proof::Matrix];
    let decisions = rulings.zip(proofs).map(|((ruling, tier), proof)| v1::Decision {
        identity: IDENTITY,
        session: session(),
        tool: "pay".into(),
        tier,
        proof,
        spends: if matches!(ruling, Allow) { spends.to_vec() } else { Vec::new() },
        ruling,
        hold: Some(HoldId(18)),
        taints: true,
        forgets: vec![fact()],
        teaches: false,
        context: Some("context".into()),
        retry_of: None,
        args: Some("args".into()),
        receipt: r#""id":"c""#.into(),
    });
    decisions.map(|decision| v1::Action::Decide(decision.into())).collect()
}

fn changes() -> Vec<v1::Action> {
    use v1::Change::*;
    let cluster = Cluster { id: "id".into(), origin: "origin".into() };
    let member = mitr_format::Member {
        key: [19; 32],
        voter: true,
        joining_voters: false,
        removed: true,
        address: "a:1".into(),
    };
    let members = BTreeMap::from([("n1".to_owned(), member.clone())]);
    let caller = |kind| v1::Caller {
        name: "n".into(),
        label: "l".into(),
        kind,
        attrs: "{}".into(),
        token_sha256: [20; 32],
    };
    let changes = [
        Genesis { cluster: cluster.clone(), members: members.clone() },
        Restore { cluster, members },
        Member { name: "n2".into(), member },
        Settings(mitr_format::Settings::default().at(Version::V1)),
        Policy(v1::StoredPolicy { name: "name".into(), hash: "hash".into(), bundle: "bundle".into() }),
        RevokeCaller("n".into()),
        Release { agent: "a".into(), session: Some("s".into()), tool: None },
        Sign { hold: HoldId(21), signer: "s".into(), role: Some("r".into()) },
        CloseHold(HoldId(22)),
        Note { kind: "seal".into(), set: vec![("k".into(), Some("v".into())), ("gone".into(), None)] },
    ];
    let callers = [CallerKind::Agent, CallerKind::Signer, CallerKind::Auditor, CallerKind::Admin].map(caller);
    let scopes = [Scope::All, Scope::Agent("a".into()), Scope::Tool("t".into())];
    let all = changes
        .into_iter()
        .chain(callers.map(CreateCaller))
        .chain(scopes.map(|scope| Freeze { scope, on: true }));
    all.map(|change| v1::Action::Change { change, fields: r#""by":"admin""#.into() }).collect()
}

fn commands() -> Vec<Vec<u8>> {
    let lessons = vec![
        v1::Lesson::Remember { key: fact(), value: "1".into(), ttl: Some(Duration::from_secs(23)) },
        v1::Lesson::Erase(fact()),
        v1::Lesson::EraseCollection("orders".into()),
    ];
    let report = v1::Report {
        request: Digest([24; 16]),
        agent: "a".into(),
        failed: true,
        lessons,
        fields: "f".into(),
    };
    let others = [v1::Action::Repeat { agent: "a".into(), identity: IDENTITY }, v1::Action::Report(report)];
    let plain = decisions().into_iter().chain(changes()).chain(others);
    let proposals = plain.map(|action| v1::Proposal { basis: Basis::unconditional(), action });
    let guarded = v1::Proposal { basis: basis(), action: v1::Action::Probe(25) };
    proposals.chain([guarded]).map(|proposal| bytes(&(0_u8, proposal))).collect()
}

fn outcomes() -> Vec<Vec<u8>> {
    use Rejection::*;
    let decided = [Verdict::Allow, Verdict::Deny, Verdict::Hold, Verdict::Halt].map(|verdict| v1::Decided {
        receipt: RECEIPT,
        verdict,
        proceed: true,
        repeated: false,
        tier: Tier::R4,
        proof: Proof::Cache(26),
        policy: "policy".into(),
        round: 27,
        rounds_max: 28,
        hold: Some(HoldId(29)),
        retry_of: Some("advice".into()),
        args: None,
    });
    let rejections = [IdReused, UnknownId, DidNotProceed, AlreadyReported, Full(Limit::BudgetKeysMax)];
    let others = [
        v1::Outcome::Stale,
        v1::Outcome::Reported { receipt: RECEIPT, dropped: Some(Limit::SessionFactsBytes) },
        v1::Outcome::Changed(RECEIPT),
        v1::Outcome::Probed(30),
    ];
    let all = others
        .into_iter()
        .chain(decided.map(v1::Outcome::Decided))
        .chain(rejections.map(v1::Outcome::Rejected));
    all.map(|outcome| bytes(&outcome)).collect()
}

fn log_records() -> Vec<Vec<u8>> {
    let (id, mut commands) = (log::LogId { term: 31, leader: 2, index: 330 }, log::Packer::default());
    commands.push(b"command");
    let members = || log::Members { voters: vec![[1, 2].into(), [2, 3].into()], nodes: vec![1, 2, 3, 4] };
    let batch = log::Batch { time: 34, commands: commands.finish() };
    let payloads = [log::Payload::Blank, log::Payload::Batch(batch), log::Payload::Members(members())];
    let others = [
        log::Record::Vote(Some(log::Vote { term: 35, node: 3, committed: true })),
        log::Record::TruncateAfter(None),
        log::Record::Purge(Some(id)),
    ];
    let records =
        payloads.map(|payload| log::Record::Entry(log::Entry { id, payload })).into_iter().chain(others);
    let seen = log::Seen {
        boot: 36,
        position: log::Position { term: 37, entries: 38 },
        address: Some("a:1".into()),
    };
    let meta = log::Meta { last: Some(id), members_since: None, members: members() };
    records
        .map(|record| bytes(&record))
        .chain([bytes(&meta), bytes(&log::Progress::from([(2, seen)]))])
        .collect()
}

#[test]
fn version_1_has_its_golden_bytes() {
    let groups = [("command", commands()), ("outcome", outcomes()), ("log", log_records())];
    let lines = groups
        .iter()
        .flat_map(|(name, all)| all.iter().map(move |it| format!("{name} {}\n", hex::encode(it))));
    let actual: String = lines.collect();
    assert!(actual == include_str!("v1.txt"), "they are now:\n{actual}");
}

#[test]
fn commands_and_outcomes_of_version_1_lose_nothing_as_live_types() {
    for old in commands() {
        let new = codec::encode_command(codec::decode_command(&old).unwrap(), Version::LATEST).unwrap();
        assert_eq!(codec::encode_command(codec::decode_command(&new).unwrap(), Version::V1).unwrap(), old);
    }
    for old in outcomes() {
        let new = codec::encode_outcome(codec::decode_outcome(&old).unwrap(), Version::LATEST).unwrap();
        assert_eq!(codec::encode_outcome(codec::decode_outcome(&new).unwrap(), Version::V1).unwrap(), old);
    }
}

/// The snapshot in a backup's state, and the same once it is read and written.
fn written_again(state: &[u8]) -> [Vec<u8>; 2] {
    // A backup has eight bytes of magic and a SHA-256 before its snapshot.
    let ((head, image), mut again) = (codec::decode_snapshot(&state[40..]).unwrap(), Vec::new());
    assert!(!image.live.agents.is_empty() && !image.live.holds.is_empty() && !image.live.budgets.is_empty());
    codec::write_snapshot(&head, image, &mut again).unwrap();
    [state[40..].to_vec(), again]
}

#[test]
fn a_state_that_release_0_1_stored_is_written_again_byte_for_byte() {
    let [stored, again] = written_again(include_bytes!("../../../../tests/stored/0.1/backup/state"));
    assert!(again == stored);
}

#[test]
fn a_state_that_release_0_2_stored_is_written_again_with_the_same_bytes() {
    let [mut stored, mut again] = written_again(include_bytes!("../../../../tests/stored/0.2/backup/state"));
    // What release 0.1 can check comes first.
    let (_, own) = postcard::take_from_bytes::<(u8, mitr_format::Head, v1::Image)>(&stored).unwrap();
    stored = own.to_vec();
    // Its sessions have no order.
    stored.sort_unstable();
    again.sort_unstable();
    assert!(again == stored);
}
