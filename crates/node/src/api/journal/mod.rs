//! The RPCs that read the journal.

mod budget_keys;
mod erasure;
mod explain;
mod exports;
mod proofs;
mod reading;
mod records;
mod seals;
mod signer;

use mitr_format::CallerKind::{self, Admin, Auditor, Signer};

pub(super) use self::budget_keys::named_key;
use super::routes::Routes;

const READERS: &[CallerKind] = &[Auditor, Admin];

pub(crate) fn routes(routes: &mut Routes) {
    routes.add(READERS, records::search);
    routes.add(READERS, records::show);
    routes.add(READERS, records::match_args);
    routes.add(READERS, explain::explain);
    routes.add(READERS, proofs::show_checkpoint);
    routes.add(READERS, proofs::await_checkpoint);
    routes.add(READERS, proofs::inclusion);
    routes.add(READERS, proofs::consistency);
    routes.add(&[Admin], seals::seal);
    routes.add(READERS, seals::list);
    routes.add(READERS, seals::proof);
    routes.add(READERS, exports::start);
    routes.add(READERS, exports::next);
    routes.add(&[Admin], erasure::erase);
    routes.add(&[Signer, Auditor, Admin], signer::budgets);
    routes.add(&[Signer], signer::signatures);
}
