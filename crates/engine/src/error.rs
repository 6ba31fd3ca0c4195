use mitr_format::{HoldId, Limit, Rejection, Version};

use crate::approvals::CHANGES_MAX;
use crate::keys::KEYS_MAX;
use crate::log::Outage;

/// Why an operation gave no result. A message never quotes a call, which may hold personal data.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Request(#[from] mitr_gate::Error),
    #[error("the limit {} is reached: {}; `mitr usage` shows an administrator what fills it", .0.name(), .0.about())]
    Full(Limit),
    #[error("the report is recorded, but the limit {} ({}) kept its facts from being remembered", .0.name(), .1)]
    NotKept(Limit, u64),
    /// Past a limit that no setting changes.
    #[error("{what} may hold at most {bytes} bytes, the limit {limit}")]
    TooLong { limit: &'static str, what: &'static str, bytes: usize },
    #[error("{}", .0.cause)]
    Unavailable(Outage),
    #[error("the token is unknown or revoked")]
    UnknownToken,
    #[error(
        "the token has expired, or was rotated and its overlap is over; an administrator renews one with `mitr token rotate NAME`"
    )]
    TokenEnded,
    #[error("only an administrator can give a token a longer life")]
    Lengthens,
    #[error("this token was rotated already; only the newest one can rotate, or sign a change")]
    Superseded,
    #[error(
        "you hold a key, which cannot sign while the clocks are in doubt, and your token is not one that you rotated"
    )]
    TokenSeen,
    #[error(
        "this change waits as {0}, and is made once administrators have signed it: `mitr queue show {0}`"
    )]
    Waits(HoldId),
    #[error(
        "this request waits as {0}; once administrators have signed it, send it again: `mitr queue show {0}`"
    )]
    WaitsToBeAskedAgain(HoldId),
    #[error("this waits for another administrator to send the same request to {0}, within ten minutes")]
    WaitsAt(String),
    #[error("what this change rests on has changed since it was asked for; reject it, and ask again")]
    Outdated,
    #[error(
        "{CHANGES_MAX} changes of yours wait already, the limit changes_max; `mitr queue reject` closes one"
    )]
    TooManyChanges,
    #[error(
        "fewer than admins_required ({0}) administrators could then sign; `mitr token list` and `mitr key list` show them"
    )]
    TooFewAdmins(u32),
    #[error("only a key that you hold can sign this; see `mitr key --help`, or use a passkey in the console")]
    KeyRequired,
    #[error("the signature is refused: {0}")]
    BadProof(String),
    #[error("this signer's key has signed this hold already")]
    AlreadySigned,
    #[error("this key is or once was enrolled; make a new one")]
    KeyKnown,
    #[error("you hold {KEYS_MAX} keys already, the limit keys_max; `mitr key revoke` ends one")]
    TooManyKeys,
    #[error("no key that you may revoke has this id; `mitr key list` shows them")]
    NoSuchKey,
    #[error("this needs a token of the kind {needed}, not {kind}")]
    WrongKind { needed: String, kind: &'static str },
    #[error("{0}")]
    Malformed(String),
    #[error("this id was already used for another call; make a fresh id for each attempt")]
    IdReused,
    #[error("the call with this id did not proceed, so there is nothing to report")]
    DidNotProceed,
    #[error("the call with this id was already reported")]
    AlreadyReported,
    #[error("the policy does not let you sign this hold")]
    MayNotSign,
    #[error("a caller has this name; revoke it first, or pick another")]
    NameTaken,
    #[error("no caller has this name; `mitr token list` shows them")]
    NoSuchCaller,
    #[error("this is the last administrator with a token that does not expire; create another first")]
    LastAdmin,
    #[error("no freeze has this scope; `mitr stops` lists them")]
    NotFrozen,
    #[error("{0}")]
    BadPolicy(String),
    #[error(
        "this policy is looser than the active one, or cannot be proved not to be; \
        see the difference with dry_run, and apply it with allow_looser"
    )]
    Looser,
    #[error("another policy was applied meanwhile; try again")]
    OtherPolicyApplied,
    #[error("no candidate is running; `mitr policy candidate FILE` starts one")]
    NoCandidate,
    #[error("the candidate is another policy now; `mitr policy differences` shows it")]
    OtherCandidate,
    #[error("{0}; `mitr list show` has them all")]
    NoSuchList(&'static str),
    #[error("the list or its declaration changed during this load, or another load ran; load it again")]
    ListChanged,
    #[error("a list may hold at most {} rows, the limit list_rows_max", mitr_lists::ROWS_MAX)]
    ListTooLong,
    #[error("no member has this name; `mitr cluster status` shows them")]
    NoSuchMember,
    #[error("the next member is {0}, with a key of its own")]
    NotNextMember(String),
    #[error("without this member no majority of the voters would answer; add another first")]
    WouldLoseQuorum,
    #[error("{feature} needs version {needed}, and this cluster is at version {at}: {why}")]
    NeedsUpgrade { feature: String, needed: Version, at: Version, why: String },
    #[error("there is no time to accept: {0}")]
    NothingToAccept(String),
    #[error("no budget of this name has keys; `mitr usage` lists those that do")]
    NoSuchBudget,
    #[error("the active policy has this budget, and clearing it would lift its limits")]
    BudgetInUse,
    #[error("{0}")]
    BadArchive(String),
    #[error("no segment is that old, but for the newest and any that are retired already")]
    NothingToRetire,
    #[error("this node has yet to catch up")]
    Starting,
    /// What a chore was about to do is done already.
    #[error("{0}")]
    Overtaken(&'static str),
    #[error("{0}; it may yet take effect")]
    NoAnswer(String),
    #[error("{0}")]
    Internal(String),
}

/// What the caller can make of an error. Each has a status in HTTP and in gRPC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Malformed,
    Unauthenticated,
    Forbidden,
    NotFound,
    Conflict,
    TooLarge,
    TooMany,
    Unavailable,
}

impl Error {
    /// Its class, and the API's stable name for it.
    pub fn code(&self) -> (Class, &'static str) {
        use mitr_gate::Error::{
            BadPolicy, Malformed, NoSuchCall, NoSuchHold, OtherArgs, OtherContext, OverLimit,
        };
        match self {
            Error::Request(error @ Malformed(_)) => (Class::Malformed, error.code()),
            Error::Request(error @ OverLimit(..)) => (Class::TooLarge, error.code()),
            Error::Request(error @ (NoSuchHold | NoSuchCall)) => (Class::NotFound, error.code()),
            Error::Request(error @ (OtherArgs | OtherContext)) => (Class::Conflict, error.code()),
            Error::Request(error @ BadPolicy(_)) => (Class::Unavailable, error.code()),
            Error::Full(limit) => (Class::TooMany, limit.name()),
            Error::NotKept(limit, _) => (Class::TooLarge, limit.name()),
            Error::TooLong { limit, .. } => (Class::TooLarge, limit),
            Error::Unavailable(outage) => (Class::Unavailable, outage.code),
            Error::UnknownToken | Error::TokenEnded => (Class::Unauthenticated, "unauthenticated"),
            Error::Superseded => (Class::Conflict, "superseded"),
            Error::TokenSeen => (Class::Forbidden, "token_seen"),
            Error::Waits(_) | Error::WaitsToBeAskedAgain(_) | Error::WaitsAt(_) => (Class::Conflict, "waits"),
            Error::Outdated => (Class::Conflict, "outdated"),
            Error::TooManyChanges => (Class::TooMany, "changes_max"),
            Error::TooFewAdmins(_) => (Class::Conflict, "too_few_admins"),
            Error::KeyRequired => (Class::Forbidden, "key_required"),
            Error::BadProof(_) => (Class::Forbidden, "bad_proof"),
            Error::AlreadySigned => (Class::Conflict, "already_signed"),
            Error::KeyKnown => (Class::Conflict, "key_known"),
            Error::TooManyKeys => (Class::TooMany, "keys_max"),
            Error::NoSuchKey => (Class::NotFound, "no_such_key"),
            Error::WrongKind { .. } | Error::Lengthens => (Class::Forbidden, "forbidden"),
            Error::Malformed(_) => (Class::Malformed, "malformed"),
            Error::IdReused => (Class::Conflict, "id_reused"),
            Error::DidNotProceed => (Class::Conflict, "did_not_proceed"),
            Error::AlreadyReported => (Class::Conflict, "already_reported"),
            Error::MayNotSign => (Class::Forbidden, "may_not_sign"),
            Error::NameTaken => (Class::Conflict, "name_taken"),
            Error::NoSuchCaller => (Class::NotFound, "no_such_caller"),
            Error::LastAdmin => (Class::Conflict, "last_admin"),
            Error::NotFrozen => (Class::NotFound, "not_frozen"),
            Error::BadPolicy(_) => (Class::Malformed, "bad_policy"),
            Error::Looser => (Class::Conflict, "looser"),
            Error::OtherPolicyApplied => (Class::Conflict, "policy_changed"),
            Error::NoCandidate => (Class::NotFound, "no_candidate"),
            Error::OtherCandidate => (Class::Conflict, "policy_changed"),
            Error::NoSuchList(_) => (Class::NotFound, "no_such_list"),
            Error::ListChanged => (Class::Conflict, "list_changed"),
            Error::ListTooLong => (Class::TooLarge, "list_rows_max"),
            Error::NoSuchMember => (Class::NotFound, "no_such_member"),
            Error::NotNextMember(_) => (Class::Conflict, "name_taken"),
            Error::WouldLoseQuorum => (Class::Conflict, "would_lose_quorum"),
            Error::NeedsUpgrade { .. } => (Class::Conflict, "version_min"),
            Error::Overtaken(_) => (Class::Conflict, "overtaken"),
            Error::NothingToAccept(_) => (Class::Conflict, "nothing_to_accept"),
            Error::NoSuchBudget => (Class::NotFound, "no_such_budget"),
            Error::BudgetInUse => (Class::Conflict, "budget_in_use"),
            Error::BadArchive(_) => (Class::Conflict, "bad_archive"),
            Error::NothingToRetire => (Class::NotFound, "nothing_to_retire"),
            Error::Starting => (Class::Unavailable, "starting"),
            Error::NoAnswer(_) => (Class::Unavailable, "no_answer"),
            Error::Internal(_) => (Class::Unavailable, "internal"),
        }
    }

    pub(crate) fn malformed(why: impl ToString) -> Error {
        Error::Malformed(why.to_string())
    }

    pub(crate) fn internal(why: impl ToString) -> Error {
        Error::Internal(why.to_string())
    }
}

impl From<mitr_signature::Error> for Error {
    fn from(error: mitr_signature::Error) -> Error {
        Error::BadProof(error.to_string())
    }
}

impl From<Rejection> for Error {
    fn from(rejection: Rejection) -> Error {
        match rejection {
            Rejection::IdReused => Error::IdReused,
            Rejection::UnknownId => mitr_gate::Error::NoSuchCall.into(),
            Rejection::DidNotProceed => Error::DidNotProceed,
            Rejection::AlreadyReported => Error::AlreadyReported,
            Rejection::Full(limit) => Error::Full(limit),
        }
    }
}
