//! Agents, a signer and an administrator, each of whose requests goes to a random node.

use std::sync::Arc;
use std::time::Duration;

use mitr_engine::act::Act;
use mitr_engine::{Class, Engine, Error, NewPolicy, Sessions, Target};
use mitr_format::{Caller, CallerKind, Decided, Erased, HoldId, Limit, Scope, Settings, Version};
use mitr_gate::{Bundle, Loaded, Reported, ToolCall};
use mitr_state::View;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::cluster::Serving;
use crate::world::World;

const POLICY: &str = "
policy: simulated
tools:
  get_order: {tier: R0, remember: [{into: orders, key: args.order, value: result}]}
  read_mail: {tier: R0, untrusted: true}
  notify: {tier: R4}
  flag: {tier: R0, remember: [{into: flagged, key: args.order, value: result}]}
  ship: {tier: R3, rules: {not_flagged: '!(args.order in seen.flagged)'}}
  book: {tier: R1, args: {seat: {type: integer}}}
  refund:
    tier: R3
    rules: {paid: \"seen.orders[args.order] == 'paid'\"}
    forget: [{from: orders, key: args.order}]
  pay:
    tier: R5
    args: {amount: {type: integer, minimum: 1}}
    rules: {signed_above: args.amount <= 60 || signed() >= 1}
    queue: {expires: 20s}
budgets:
  spending: {tools: [pay], per: [], window: 3s, spend: args.amount, limit: 400, refund_failures: true}
  seats0: {tools: [book], per: [args.seat], window: forever, limit: 2}
";
pub const AGENTS: [&str; 2] = ["alpha", "beta"];

pub struct Workload {
    pub world: Arc<World>,
    pub serving: Serving,
    /// Every answer that an agent heard, with its name and the call.
    pub answers: Mutex<Vec<(&'static str, Arc<ToolCall>, Decided)>>,
    holds: Mutex<Vec<(&'static str, HoldId)>>,
    ids: Mutex<u64>,
}

fn caller(name: &str, kind: CallerKind) -> Caller {
    Caller::new(name.into(), name.into(), kind, "{}".into(), mitr_engine::token::hash(name))
}

pub fn admin() -> Caller {
    caller("admin", CallerKind::Admin)
}

async fn create_again(engine: &Engine) -> Result<(), Error> {
    let act = Act::caller(caller(AGENTS[1], CallerKind::Agent))?;
    let create = |view: &mut View| view.caller(AGENTS[1]).map_or(Ok(act.clone()), |_| Err(Error::NameTaken));
    engine.change_by(&admin(), create).await.map(drop)
}

/// A cluster that starts at version 1 is pinned there, until the administrator lets it move.
pub fn first_records(version: Version) -> Vec<Act> {
    let mut settings = Settings::default().at(version);
    for (limit, value) in
        [(Limit::SolverTimeoutMs, 60_000), (Limit::DecisionTimeoutMs, 1500), (Limit::HaltS, 2)]
    {
        settings.set(limit, value).unwrap();
    }
    settings.set(Limit::BudgetKeysMax, 8).unwrap();
    let policy = Loaded::new(Bundle::new("policy.yaml", POLICY), &settings).unwrap();
    let agents = AGENTS.map(|name| caller(name, CallerKind::Agent));
    let callers = agents.into_iter().chain([admin(), caller("signer", CallerKind::Signer)]);
    let acts = [Act::settings(settings), Act::policy(&policy, version)].into_iter();
    let pin = (version == Version::V1).then(|| Act::pin(version, true));
    acts.chain(callers.map(|caller| Act::caller(caller).unwrap())).chain(pin).collect()
}

impl Workload {
    pub fn new(world: Arc<World>, serving: Serving) -> Arc<Workload> {
        let (answers, holds, ids) = Default::default();
        Arc::new(Workload { world, serving, answers, holds, ids })
    }

    /// Runs a request in the process of a random node. `None` means that its fate is unknown.
    pub async fn ask<T, F>(&self, request: impl FnOnce(Arc<Engine>) -> F) -> Option<Result<T, Error>>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Error>> + Send + 'static,
    {
        let nodes: Vec<_> = self.serving.lock().values().cloned().collect();
        let (process, replica) = (!nodes.is_empty()).then(|| self.world.pick(&nodes))?;
        let asked = process.spawn(request(replica.engine.clone()));
        let answer = tokio::time::timeout(self.world.millis(100..2000), asked).await.ok().flatten();
        let answer =
            answer.filter(|answer| !answer.as_ref().is_err_and(|it| it.code().0 == Class::Unavailable));
        self.world.count(if answer.is_some() { "requests answered" } else { "requests with no answer" });
        answer
    }

    async fn decide(&self, agent: &'static str, call: &Arc<ToolCall>) -> Option<Decided> {
        let sent = call.clone();
        let decide = async move |engine: Arc<Engine>| {
            engine.decide(&engine.authenticate(agent, &[CallerKind::Agent], false).await?, &sent).await
        };
        let decided = self.ask(decide).await?.ok()?;
        self.answers.lock().push((agent, call.clone(), decided.clone()));
        Some(decided)
    }

    async fn report(&self, agent: &'static str, call: &ToolCall, ok: bool, result: &Value) {
        let (id, args, result) = (call.id.clone(), call.args.clone(), result.to_string());
        let result_too_large = self.world.one_in(4);
        let report = async move |engine: Arc<Engine>| {
            let agent = engine.authenticate(agent, &[CallerKind::Agent], false).await?;
            engine.report(&agent, Reported { id, args, ok, result, result_too_large }).await
        };
        self.ask(report).await;
    }

    async fn recheck(&self, agent: &'static str, call: Arc<ToolCall>) {
        let recheck = async move |engine: Arc<Engine>| {
            engine.recheck(&engine.authenticate(agent, &[CallerKind::Agent], false).await?, &call).await
        };
        self.ask(recheck).await;
    }

    fn call(&self, tool: &str, args: &Value) -> ToolCall {
        let mut ids = self.ids.lock();
        *ids += 1;
        // Few sessions at a time, so that calls meet in them.
        let session = format!("s{}", self.world.elapsed.lock().as_secs() / 3 * 2 + self.world.number(0..2));
        ToolCall {
            id: format!("c{ids}"),
            session,
            tool: tool.into(),
            args: args.to_string(),
            ..Default::default()
        }
    }

    pub async fn agent(self: Arc<Workload>) {
        let world = &self.world;
        loop {
            sleep(world.millis(0..200)).await;
            let (order, amount) = (json!({"order": "o"}), json!({"amount": world.number(20..80)}));
            let (mut agent, hold) = (world.pick(&AGENTS), self.holds.lock().last().copied());
            let call = Arc::new(match (world.number(0..18), hold) {
                (0..2, _) => self.call("get_order", &order),
                (2..5, _) => self.call("refund", &order),
                (5, _) => self.call(world.pick(&["read_mail", "notify", "notify"]), &json!({})),
                (6..9, Some((owner, hold))) => {
                    agent = owner;
                    ToolCall { hold: Some(hold.to_string()), ..self.call("", &json!({})) }
                }
                (14..17, _) => self.call(world.pick(&["flag", "ship", "ship"]), &order),
                (17, _) => self.call("book", &json!({"seat": world.number(0..12)})),
                _ => ToolCall { queue: true, ..self.call("pay", &amount) },
            });
            // An impatient client sends the same id to two nodes at once.
            let mut decided = match world.one_in(4) {
                true => tokio::join!(self.decide(agent, &call), self.decide(agent, &call)).0,
                false => self.decide(agent, &call).await,
            };
            if decided.is_none() && world.one_in(2) {
                decided = self.decide(agent, &call).await;
            }
            match decided {
                Some(decided) if decided.proceed && call.hold.is_none() => {
                    if world.one_in(5) {
                        self.recheck(agent, call.clone()).await;
                    }
                    self.report(agent, &call, !world.one_in(5), &json!("paid")).await;
                }
                Some(Decided { hold: Some(hold), proceed: false, .. }) => {
                    self.holds.lock().push((agent, hold))
                }
                _ => {}
            }
        }
    }

    pub async fn signer(self: Arc<Workload>) {
        loop {
            sleep(self.world.millis(0..200)).await;
            let Some((_, hold)) = self.holds.lock().last().copied() else { continue };
            let (signer, rejects) = (caller("signer", CallerKind::Signer), self.world.one_in(8));
            self.ask(async move |engine| match rejects {
                true => engine.reject(&signer, hold, None).await.map(drop),
                false => engine.sign(&signer, hold).await.map(drop),
            })
            .await;
        }
    }

    pub async fn administrator(self: Arc<Workload>) {
        loop {
            sleep(self.world.millis(0..1500)).await;
            let (choice, limit, agent) =
                (self.world.number(0..15), self.world.number(300..500), self.world.pick(&AGENTS));
            let seats = format!("seats{}", self.world.number(0..2));
            self.ask(async move |engine| match choice {
                0 => engine.freeze(&admin(), Scope::Tool("pay".into()), true).await.map(drop),
                1..6 => engine.freeze(&admin(), Scope::Tool("pay".into()), false).await.map(drop),
                6 => engine
                    .release(&admin(), Target { agent: agent.into(), session: None, tool: None })
                    .await
                    .map(drop),
                7 => engine.pin(&admin(), false).await.map(drop),
                8 => engine.free_sessions(&admin(), agent, Sessions::IdleFor(Duration::ZERO)).await.map(drop),
                9 => engine.clear_budget(&admin(), &seats).await.map(drop),
                // The name goes to a new holder, which the workload goes on as.
                10 => {
                    let _ = engine.revoke_token(&admin(), AGENTS[1]).await;
                    create_again(&engine).await
                }
                11 => {
                    let erased = Erased { agent: Some(agent.into()), session: None, record: None };
                    engine.erase(&admin(), erased).await.map(drop)
                }
                _ => {
                    create_again(&engine).await.ok();
                    let source =
                        POLICY.replace("limit: 400", &format!("limit: {limit}")).replace("seats0", &seats);
                    let new = NewPolicy {
                        source,
                        files: Default::default(),
                        allow_looser: true,
                        dry_run: false,
                        origin: Default::default(),
                    };
                    engine.apply_policy(&admin(), new).await.map(drop)
                }
            })
            .await;
        }
    }
}
