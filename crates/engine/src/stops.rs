//! Freezes and halts.

use mitr_format::record::{Stop, StopEvent};
use mitr_format::{Caller, CallerKind, Change, Receipt, Scope, SessionKey, Time};

use crate::act::Act;
use crate::{Engine, Error};

const HALTS_LISTED_MAX: usize = 1000;

/// An agent, or only one of its sessions or tools.
pub struct Target {
    pub agent: String,
    pub session: Option<String>,
    pub tool: Option<String>,
}

pub struct Stops {
    pub freezes: Vec<Scope>,
    /// The first [`HALTS_LISTED_MAX`].
    pub halts: Vec<Halt>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Halt {
    pub session: SessionKey,
    pub tool: String,
    pub until: Time,
}

impl Engine {
    /// Starts a freeze, or lifts the one with exactly this scope.
    pub async fn freeze(&self, admin: &Caller, scope: Scope, on: bool) -> Result<Receipt, Error> {
        let event = if on { StopEvent::Freeze } else { StopEvent::Unfreeze };
        let mut record = Stop { event, all: scope == Scope::All, agent: None, session: None, tool: None };
        let scope = match scope {
            Scope::All => Scope::All,
            Scope::Agent(name) => {
                record.agent = Some(self.label("agent", &name)?);
                Scope::Agent(name)
            }
            Scope::Tool(name) => Scope::Tool(record.tool.insert(self.label("tool", &name)?).clone()),
        };
        let act = Act::new(Change::Freeze { scope: scope.clone(), on }, &record);
        // A misspelt name must not look like a freeze that holds, or one that was lifted.
        let changed = self.change_by(admin, |view| match &scope {
            Scope::Agent(name) if on && view.caller(name).is_none() => Err(Error::NoSuchCaller),
            _ if !on && !view.freezes().contains(&scope) => Err(Error::NotFrozen),
            _ if on => Ok(act.clone().at_once()),
            _ => Ok(act.clone()),
        });
        changed.await
    }

    /// Ends halts.
    pub async fn release(
        &self,
        admin: &Caller,
        Target { agent, session, tool }: Target,
    ) -> Result<Receipt, Error> {
        let record = Stop {
            event: StopEvent::Release,
            all: false,
            agent: Some(self.label("agent", &agent)?),
            session: session.map(|name| self.label("session", &name)).transpose()?,
            tool: tool.map(|name| self.label("tool", &name)).transpose()?,
        };
        let change = Change::Release {
            agent: agent.clone(),
            session: record.session.clone(),
            tool: record.tool.clone(),
        };
        let act = Act::new(change, &record);
        self.change_by(admin, |view| view.caller(&agent).map(|_| act.clone()).ok_or(Error::NoSuchCaller))
            .await
    }

    /// The freezes and halts in force. An agent sees only those that bind it.
    pub async fn stops(&self, caller: &Caller) -> Result<Stops, Error> {
        let (now, live) = (self.now(), self.state().live().clone());
        let only = (caller.kind == CallerKind::Agent).then(|| caller.name.clone());
        let list = move || {
            let sees = |agent: &String| only.as_ref().is_none_or(|only| only == agent);
            let freezes = live.freezes.iter().filter(|(_, freeze)| freeze.on).map(|(scope, _)| scope.clone());
            let freezes =
                freezes.filter(|scope| !matches!(scope, Scope::Agent(agent) if !sees(agent))).collect();
            let mut halts = Vec::new();
            for (agent, held) in live.agents.iter().filter(|(agent, _)| sees(agent)) {
                for (name, session) in &held.sessions {
                    halts.extend(session.streaks.iter().filter_map(|(tool, streak)| {
                        let until = streak.halted_until.filter(|until| *until > now)?;
                        Some(Halt {
                            session: SessionKey { agent: agent.clone(), name: name.clone() },
                            tool: tool.clone(),
                            until,
                        })
                    }));
                }
            }
            halts.sort_unstable();
            halts.truncate(HALTS_LISTED_MAX);
            Ok(Stops { freezes, halts })
        };
        self.run_long(list).await
    }

    /// A name that an administrator gives, as the journal shows it.
    pub(crate) fn label(&self, what: &str, name: &str) -> Result<String, Error> {
        self.check_name(what, name).map(|()| self.gate.label(name).into_owned())
    }
}
