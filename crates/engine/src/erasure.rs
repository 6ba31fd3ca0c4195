//! Erasing texts, and keeping them where that can be done.

use mitr_format::record::{Detached, Erasure};
use mitr_format::{Caller, Change, Erased, Limit, Receipt, SessionKey, Version};
use mitr_gate::Texts;
use mitr_state::View;

use crate::act::Act;
use crate::{Engine, Error};

impl Engine {
    /// Names are as their owners give them. The nodes then take the texts from their files.
    pub async fn erase(&self, admin: &Caller, mut erased: Erased) -> Result<Receipt, Error> {
        self.require(Version::V2, "erasure")?;
        if erased.agent.is_none() && erased.session.is_none() {
            return Err(Error::malformed("give a session, an agent or a record"));
        }
        // A record tells its session's label already.
        if erased.record.is_none() {
            erased.session = erased.session.map(|name| self.label("session", &name)).transpose()?;
        }
        let agent = erased.agent.as_ref().map(|name| self.label("agent", name)).transpose()?;
        let record = Erasure { agent, session: erased.session.clone(), record: erased.record };
        let act = Act::new(Change::Erase { erased, by: admin.label.clone() }, &record);
        self.change_by(admin, |_| Ok(act.clone())).await
    }
}

/// The act that `make` builds from a person's reason, with that reason detached if the settings say so.
pub(crate) fn with_reason(
    view: &mut View,
    owner: &SessionKey,
    reason: Option<String>,
    make: impl FnOnce(Option<String>) -> Act,
) -> Act {
    let Some(text) = reason.as_deref().filter(|_| view.settings().value(Limit::ArgsDetached) == 1) else {
        return make(reason);
    };
    let (texts, hash) = Texts { reason: Some(text), ..Texts::default() }.detach();
    let act = make(Some(Detached::MARK.into())).and(&hash);
    Act { change: Change::WithTexts { change: Box::new(act.change), owner: owner.clone(), texts }, ..act }
}
