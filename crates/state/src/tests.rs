//! What only a replica decides: guards, windows, expiry and the order of reports.

use std::sync::Arc;
use std::time::Duration;

use mitr_format::record::Fields;
use mitr_format::*;
use parking_lot::RwLock;

use crate::*;

const SECOND: i64 = 1_000_000;

#[derive(Default)]
struct Lines(Vec<String>);

impl Journal for Lines {
    fn append(&mut self, _: Time, kind: &str, fields: &Fields) -> Receipt {
        self.0.push(format!("{kind} {}", fields.as_str()));
        Receipt { seq: self.0.len() as u64 - 1, sha256: [0; 32] }
    }
}

#[derive(Default)]
struct Replica {
    state: Arc<RwLock<State>>,
    lines: Lines,
    now: i64,
}

impl Replica {
    fn view(&self) -> View {
        View::new(self.state.clone(), Time(self.now), Time(self.now + 5 * SECOND))
    }

    fn apply(&mut self, proposal: Proposal) -> Outcome {
        let bytes = codec::encode_command(proposal, Version::LATEST).unwrap();
        self.state.write().apply(Time(self.now), codec::decode_command(&bytes).unwrap(), &mut self.lines)
    }

    fn act(&mut self, action: Action) -> Outcome {
        self.apply(self.view().propose(action))
    }

    fn change(&mut self, change: Change) {
        self.act(Action::Change { change, fields: Fields::default() });
    }

    fn decide(&mut self, decision: Decision) -> Decided {
        match self.act(Action::Decide(decision.into())) {
            Outcome::Decided(decided) => decided,
            other => panic!("{other:?}"),
        }
    }

    fn report(&mut self, id: u8, failed: bool, lessons: Vec<Lesson>) {
        let report = Report {
            request: digest(id),
            agent: "a".into(),
            failed,
            lessons,
            fields: Fields::default(),
            withheld: vec![],
        };
        assert!(matches!(self.act(Action::Report(report)), Outcome::Reported { .. }));
    }

    /// Time moves only with a command.
    fn wait(&mut self, seconds: i64) {
        self.now += seconds * SECOND;
        self.change(Change::Note { kind: "tick".into(), set: Vec::new() });
    }

    fn used(&self) -> i128 {
        self.view().used(&digest(0)).0
    }

    fn fact(&self) -> Option<String> {
        match self.view().fact(&session(), &key()) {
            Recalled::Value(value) => Some(value.to_string()),
            _ => None,
        }
    }
}

fn digest(byte: u8) -> Digest {
    Digest([byte; 16])
}

fn session() -> SessionKey {
    SessionKey { agent: "a".into(), name: "s".into() }
}

fn key() -> FactKey {
    FactKey { collection: "orders".into(), key: "1".into() }
}

fn remember(value: &str, ttl: Option<Duration>) -> Vec<Lesson> {
    vec![Lesson::Remember { key: key(), value: value.into(), ttl }]
}

fn allow(id: u8) -> Decision {
    Decision {
        identity: Identity { request: digest(id), call: digest(id), fingerprint: digest(id) },
        session: session(),
        tool: "t".into(),
        tier: Tier::R5,
        proof: Proof::Unsat,
        ruling: Ruling::Allow,
        hold: None,
        spends: Vec::new(),
        taints: false,
        forgets: Vec::new(),
        shadow: false,
        teaches: true,
        comparison: None,
        context: None,
        retry_of: None,
        args: None,
        receipt: Fields::default(),
        texts: None,
    }
}

fn spending(id: u8, amount: i128, window: Window) -> Decision {
    let (amount, limit, budget) = (Amount(amount), Amount(10), BudgetName::default());
    let spend = Spend { key: digest(0), window, amount, limit, fits: true, refund_failures: true, budget };
    Decision { spends: vec![spend], ..allow(id) }
}

fn queued(id: u8) -> Decision {
    let (args, context, needs, violated) = Default::default();
    let call = HeldCall {
        targets: String::new(),
        reason: String::new(),
        key: digest(9),
        args,
        context,
        tier: Tier::R5,
        needs,
        violated,
        expires_after: Duration::from_secs(3600),
    };
    Decision { ruling: Ruling::Queue(call), ..allow(id) }
}

#[test]
fn a_read_of_absence_is_guarded_and_a_stale_proposal_writes_nothing() {
    let mut replica = Replica::default();
    let mut view = replica.view();
    assert!(!view.tainted(&session()));
    let late = view.propose(Action::Decide(allow(1).into()));
    replica.decide(Decision { taints: true, ..allow(2) });
    assert!(matches!(replica.apply(late), Outcome::Stale));
    assert_eq!(replica.lines.0.len(), 1);
}

#[test]
fn a_proposal_lapses_at_its_deadline() {
    let mut replica = Replica::default();
    let late = replica.view().propose(Action::Decide(allow(1).into()));
    replica.now += 5 * SECOND;
    assert!(matches!(replica.apply(late), Outcome::Stale));
}

#[test]
fn spends_from_one_reading_pass_until_the_limit() {
    let mut replica = Replica::default();
    let proposals =
        [1, 2, 3].map(|id| replica.view().propose(Action::Decide(spending(id, 5, Window::Forever).into())));
    let stale = proposals.map(|command| matches!(replica.apply(command), Outcome::Stale));
    assert_eq!((stale, replica.used()), ([false, false, true], 10));
}

#[test]
fn a_rolling_spend_leaves_no_earlier_than_its_span() {
    let (mut replica, window) = (Replica::default(), Window::Rolling(Duration::from_secs(100)));
    replica.decide(spending(1, 3, window));
    replica.wait(50);
    replica.decide(spending(2, 4, window));
    replica.wait(50);
    assert_eq!(replica.used(), 7);
    replica.wait(1);
    assert_eq!(replica.used(), 4);
}

#[test]
fn huge_spends_in_shadow_mode_leave_no_room_that_was_not_there() {
    let (mut replica, window) = (Replica::default(), Window::Rolling(Duration::from_secs(100)));
    for (id, amount) in [(1, i128::MAX - 1), (2, i128::MAX - 1), (3, 7)] {
        let mut observed = Decision { ruling: Ruling::Observe, ..spending(id, amount, window) };
        observed.spends[0].fits = false;
        replica.decide(observed);
        replica.wait(10);
    }
    replica.wait(85);
    assert_eq!(replica.used(), 7);
}

#[test]
fn a_refund_goes_only_to_the_window_that_it_came_from() {
    let mut replica = Replica::default();
    for id in [1, 2] {
        replica.decide(spending(id, 3, Window::Until(Time(60 * SECOND))));
    }
    replica.report(1, true, Vec::new());
    assert_eq!(replica.used(), 3);
    replica.wait(60);
    replica.decide(spending(3, 4, Window::Until(Time(120 * SECOND))));
    replica.report(2, true, Vec::new());
    assert_eq!(replica.used(), 4);
}

#[test]
fn a_slow_report_overwrites_no_newer_fact_and_undoes_no_forget() {
    let mut replica = Replica::default();
    for id in [1, 2, 3] {
        replica.decide(allow(id));
    }
    replica.report(2, false, remember("new", None));
    replica.report(1, false, remember("old", None));
    assert_eq!(replica.fact().as_deref(), Some("new"));
    replica.decide(Decision { forgets: vec![key()], ..allow(4) });
    replica.report(3, false, remember("pending", None));
    assert_eq!(replica.fact(), None);
}

#[test]
fn facts_end_with_their_ttl_or_a_day_of_silence_and_taint_lasts_longer() {
    let mut replica = Replica::default();
    replica.decide(Decision { taints: true, ..allow(1) });
    replica.report(1, false, remember("brief", Some(Duration::from_secs(10))));
    replica.wait(10);
    assert_eq!(replica.fact(), None);
    replica.decide(allow(2));
    replica.report(2, false, remember("kept", None));
    replica.wait(86_399);
    assert!(replica.fact().is_some());
    replica.wait(1);
    assert_eq!((replica.fact(), replica.view().tainted(&session())), (None, true));
    replica.wait(30 * 86_400);
    assert!(!replica.view().tainted(&session()));
}

#[test]
fn a_held_call_that_runs_from_another_session_forgets_in_the_one_that_queued_it() {
    let mut replica = Replica::default();
    replica.decide(allow(1));
    replica.report(1, false, remember("pending", None));
    let hold = replica.decide(queued(2)).hold;
    let other = SessionKey { name: "other".into(), ..session() };
    replica.decide(Decision { hold, session: other, forgets: vec![key()], ..allow(3) });
    assert_eq!((replica.fact(), replica.state.read().holds().len()), (None, 0));
}

#[test]
fn a_halt_and_a_hold_end_in_their_time() {
    let mut replica = Replica::default();
    let verdicts =
        [1, 2, 3, 4].map(|id| replica.decide(Decision { ruling: Ruling::Refuse, ..allow(id) }).verdict);
    assert_eq!(verdicts, [Verdict::Deny, Verdict::Deny, Verdict::Deny, Verdict::Halt]);
    replica.decide(queued(5));
    replica.wait(599);
    assert!(replica.view().halted_until(&session(), "t").is_some());
    replica.wait(1);
    assert!(replica.view().halted_until(&session(), "t").is_none());
    assert_eq!(replica.state.read().holds().len(), 1);
    replica.wait(3000);
    assert_eq!(replica.state.read().holds().len(), 0);
}

#[test]
fn a_repeat_proceeds_for_a_minute_and_no_cap_drops_an_id_within_two() {
    let (mut replica, mut settings) = (Replica::default(), Settings::latest());
    settings.set(Limit::IdsMax, 1).unwrap();
    replica.change(Change::Settings(settings));
    replica.decide(allow(1));
    replica.decide(allow(2));
    let mut repeat_after = |seconds| {
        replica.wait(seconds);
        let decided = replica.decide(allow(1));
        (decided.repeated, decided.proceed)
    };
    assert_eq!(
        [59, 1, 59, 1].map(&mut repeat_after),
        [(true, true), (true, false), (true, false), (false, true)]
    );
}

#[test]
fn a_replica_from_a_snapshot_goes_on_as_one_that_never_stopped() {
    let mut replica = Replica::default();
    replica.decide(spending(1, 3, Window::Until(Time(60 * SECOND))));
    replica.decide(queued(2));
    // Those with no taint end a day later, which reorders the others.
    for id in (10..50).rev() {
        let session = SessionKey { name: id.to_string(), ..session() };
        replica.decide(Decision { session, taints: id % 3 == 0, ..allow(id) });
    }
    let snapshot = |replica: &Replica| {
        let mut bytes = Vec::new();
        codec::write_snapshot(&Head::default(), replica.state.read().image(), &mut bytes).unwrap();
        bytes
    };
    let state = Arc::new(RwLock::new(codec::decode_snapshot(&snapshot(&replica)).unwrap().1.into()));
    let restored = Replica { state, lines: Lines(replica.lines.0.clone()), now: replica.now };
    let [one, other] = [replica, restored].map(|mut replica| {
        assert!(replica.decide(spending(1, 3, Window::Forever)).repeated);
        replica.report(1, true, remember("x", None));
        replica.wait(3600);
        let with_facts = snapshot(&replica);
        replica.wait(90_000);
        assert_eq!(replica.state.read().sessions_of("a", |name, _| name != "s").len(), 13);
        (with_facts, snapshot(&replica), replica.lines.0)
    });
    assert_eq!(one, other);
}

fn at_version_2(facts_bytes: u64) -> Replica {
    let (mut replica, mut settings) = (Replica::default(), Settings::latest());
    settings.set(Limit::SessionFactsBytes, facts_bytes).unwrap();
    replica.change(Change::Settings(settings));
    replica
}

fn other_key() -> FactKey {
    FactKey { key: "2".into(), ..key() }
}

#[test]
fn a_fact_that_was_lost_never_reads_as_absent() {
    let too_large = remember(&"9".repeat(2000), None);
    for lessons in
        [too_large, vec![Lesson::EraseCollection("orders".into())], vec![Lesson::Incomplete("orders".into())]]
    {
        let mut replica = at_version_2(1024);
        replica.decide(allow(1));
        let mut view = replica.view();
        assert_eq!(view.fact(&session(), &other_key()), Recalled::Absent);
        let late = view.propose(Action::Decide(allow(2).into()));
        replica.report(1, false, lessons);
        assert!(matches!(replica.apply(late), Outcome::Stale));

        replica.decide(allow(3));
        replica.report(3, false, remember("1", None));
        assert_eq!(replica.fact().as_deref(), Some("1"));
        assert_eq!(replica.view().fact(&session(), &other_key()), Recalled::Unknown);
        assert!(replica.view().collection(&session(), "orders").incomplete);
    }
}

#[test]
fn an_unknown_value_leaves_the_other_keys_absent() {
    let mut replica = at_version_2(1024);
    replica.decide(allow(1));
    replica.report(1, false, vec![Lesson::Unknown(key())]);
    assert_eq!(replica.view().fact(&session(), &key()), Recalled::Unknown);
    assert_eq!(replica.view().fact(&session(), &other_key()), Recalled::Absent);
    let facts = replica.view().collection(&session(), "orders");
    assert_eq!((facts.entries, facts.incomplete), (vec![("1".into(), None)], false));
}

#[test]
fn a_new_holder_of_a_name_inherits_only_what_restricts() {
    let mut replica = at_version_2(1024);
    let (name, label, attrs) = ("a".into(), "a".into(), "{}".into());
    let holder = Caller::new(name, label, CallerKind::Agent, attrs, [0; 32]);
    replica.change(Change::CreateCaller(holder.clone()));
    replica.decide(Decision { taints: true, ..spending(1, 3, Window::Forever) });
    replica.decide(allow(2));
    replica.report(2, false, remember("1", None));
    replica.change(Change::RevokeCaller("a".into()));
    replica.change(Change::CreateCaller(holder));

    assert_eq!(replica.view().fact(&session(), &key()), Recalled::Unknown);
    assert!(!replica.decide(allow(1)).proceed);
    let refund = Report {
        withheld: vec![],
        request: digest(1),
        agent: "a".into(),
        failed: true,
        lessons: Vec::new(),
        fields: Fields::default(),
    };
    assert!(matches!(replica.act(Action::Report(refund)), Outcome::Rejected(Rejection::UnknownId)));
    assert_eq!((replica.used(), replica.view().tainted(&session())), (3, true));
}
