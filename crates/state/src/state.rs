use mitr_format::record::Fields;
use mitr_format::{Action, Image, Live, Outcome, Proposal, Receipt, Revision, SessionKey, Time, Version};

use crate::requests::Requests;

/// Where records go.
pub trait Journal {
    /// Chains one record. `fields` follow its `kind`.
    fn append(&mut self, time: Time, kind: &str, fields: &Fields) -> Receipt;

    /// Keeps the texts that the record `seq` has only the hash of.
    fn keep_texts(&mut self, _seq: u64, _time: Time, _owner: &SessionKey, _texts: &str) {}
}

/// One replica's copy of the state.
#[derive(Default)]
pub struct State {
    pub(crate) live: Live,
    pub(crate) requests: Requests,
}

impl From<Image> for State {
    fn from(image: Image) -> State {
        State { live: image.live, requests: Requests::from(image.attempts) }
    }
}

impl State {
    /// Applies a command that the leader stamped with `time`.
    pub fn apply(&mut self, time: Time, proposal: Proposal, journal: &mut dyn Journal) -> Outcome {
        self.advance(time);
        if !self.holds_true(&proposal.basis) {
            return Outcome::Stale;
        }
        let outcome = match proposal.action {
            Action::Decide(decision) => self.decide(*decision, journal),
            Action::Repeat { agent, identity } => self.repeat(&agent, &identity),
            Action::Report(report) => self.report(report, journal),
            Action::Change { change, fields } => Ok(self.change(change, &fields, journal)),
            Action::Probe(number) => Ok(Outcome::Probed(number)),
            Action::Mark(set) => {
                let revision = self.next_revision();
                self.set_notes(set, revision);
                Ok(Outcome::Marked)
            }
            Action::Draft(edit) => {
                self.edit_draft(edit);
                Ok(Outcome::Marked)
            }
        };
        outcome.unwrap_or_else(Outcome::Rejected)
    }

    /// A copy that shares its bulk with this one.
    pub fn image(&self) -> Image {
        Image { live: self.live.clone(), attempts: self.requests.attempts.clone() }
    }

    /// For showing the state. A proposal reads through a [`crate::View`], which guards what it reads.
    pub fn live(&self) -> &Live {
        &self.live
    }

    pub fn version(&self) -> Version {
        self.live.settings.version()
    }

    /// The latest time that a command carried.
    pub fn time(&self) -> Time {
        self.live.time
    }

    /// The number of records in the journal.
    pub fn size(&self) -> u64 {
        self.live.size
    }

    pub(crate) fn write(&mut self, journal: &mut dyn Journal, kind: &str, fields: &Fields) -> Receipt {
        self.live.size += 1;
        journal.append(self.live.time, kind, fields)
    }

    pub(crate) fn next_revision(&mut self) -> Revision {
        self.live.last_revision += 1;
        Revision(self.live.last_revision)
    }
}
