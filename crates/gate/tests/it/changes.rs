//! Lists and a candidate, where the moment matters.

use std::sync::Arc;

use mitr_format::{Change, Proposal, Rows, Time, Version};
use mitr_gate::{Prover, Stage, ToolCall};
use mitr_state::View;

use crate::{Desk, load};

const LISTING: &str = "
policy: p
lists: {blocked: {keys: exact, max_age: 1h}}
tools: {pay: {tier: R0, rules: {clear: '!(args.to in lists.blocked)'}}}
";
const PLAIN: &str = "policy: p\ntools: {pay: {tier: R0}}\n";

impl Desk {
    fn block(&self, key: &str) {
        self.sandbox.load_list(self.sandbox.declared_list("blocked").unwrap(), &[Rows::row(key)]).unwrap();
    }

    /// An allow that is decided, and not yet committed.
    fn proposal(&self, id: &str) -> Proposal {
        let (id, session, tool, args) = (id.into(), "s".into(), "pay".into(), r#"{"to": "B"}"#.into());
        let call = Arc::new(ToolCall { id, session, tool, args, ..ToolCall::default() });
        let state = self.sandbox.run(async |engine| engine.state().image().into());
        let now = Time(self.sandbox.now().as_microsecond());
        let view = View::new(Arc::new(parking_lot::RwLock::new(state)), now, Time::NEVER);
        let (gate, agent) =
            (Arc::new(mitr_gate::Gate::new("n1", b"key")), self.sandbox.caller("bot").unwrap());
        let Ok(Stage::Judged(judged)) = gate.judge(&Arc::new(load(LISTING)), view, &agent, &call) else {
            panic!("it was not judged")
        };
        judged.conclude(&mut Prover::new(std::time::Duration::from_secs(10))).0
    }

    fn commits(&self, proposal: Proposal) -> bool {
        self.sandbox.run(async |engine| {
            let before = engine.state().size();
            engine.commit(proposal).await.unwrap();
            engine.state().size() > before
        })
    }

    fn start_candidate(&mut self, source: &str) {
        self.change(Change::Candidate(Some(load(source).stored(Version::LATEST).0)));
    }

    /// The candidate's verdict on a call that the active policy allows.
    fn candidates_verdict(&mut self) -> String {
        let answer = self.call("pay", "{}");
        assert_eq!(answer.gist(), "allow");
        answer.record["candidate"]["verdict"].as_str().unwrap_or("allow").to_owned()
    }

    fn candidates_keys(&self) -> usize {
        self.sandbox.run(async |engine| engine.state().live().candidate.as_ref().unwrap().budgets.len())
    }
}

#[test]
fn an_allow_is_stale_once_its_list_is_loaded_again_or_too_old() {
    let mut desk = Desk::new(LISTING);
    desk.block("A");
    let [first, second] = ["1", "2"].map(|id| desk.proposal(id));
    desk.wait(59);
    assert!(desk.commits(first));
    desk.wait(1);
    assert!(!desk.commits(second));

    desk.block("A");
    let third = desk.proposal("3");
    desk.block("B");
    assert!(!desk.commits(third));
}

#[test]
fn a_list_that_was_loaded_under_other_keys_is_unknown() {
    let mut desk = Desk::new(LISTING);
    desk.block("a");
    desk.sandbox.activate(load(&LISTING.replace("exact", "caseless"))).unwrap();
    assert!(desk.call("pay", r#"{"to": "a"}"#).text().contains("not loaded with the policy's `keys`"));
}

#[test]
fn a_candidates_own_spends_leave_with_their_window_and_never_reach_the_real_budget() {
    let budgeted = format!("{PLAIN}budgets: {{calls: {{window: 1h, limit: 2}}}}");
    let mut desk = Desk::new(PLAIN);
    desk.start_candidate(&budgeted);
    assert_eq!(desk.candidates_verdict(), "allow");
    desk.wait(30);
    assert_eq!([(); 2].map(|()| desk.candidates_verdict()), ["allow", "deny"]);
    desk.wait(31);
    assert_eq!([(); 2].map(|()| desk.candidates_verdict()), ["allow", "deny"]);
    desk.wait(61);
    assert_eq!(desk.candidates_keys(), 0);

    desk.candidates_verdict();
    desk.sandbox.activate(load(&budgeted)).unwrap();
    assert_eq!([(); 3].map(|()| desk.call("pay", "{}").gist()), ["allow", "allow", "deny budget.calls"]);
}

#[test]
fn a_candidate_that_does_not_load_is_skipped() {
    let mut desk = Desk::new(PLAIN);
    let stored = load("policy: closed").stored(Version::LATEST).0;
    desk.change(Change::Candidate(Some(mitr_format::StoredPolicy { bundle: "{".into(), ..stored })));
    assert_eq!([(); 2].map(|()| desk.candidates_verdict()), ["allow", "allow"]);
    let candidate = desk.sandbox.run(async |engine| engine.state().live().candidate.clone().unwrap());
    assert_eq!((candidate.compared, candidate.skipped), (0, 2));
}
