use mitr_format::Limit;

/// Why a request gets no verdict. A message never quotes the request, which may hold personal data.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Malformed(String),
    #[error("the request passes the limit {} of {}: {}", .0.name(), .1, .0.about())]
    OverLimit(Limit, u64),
    #[error("there is no such open hold: it was used, rejected or revoked, or it has expired")]
    NoSuchHold,
    #[error("no call of yours has this id, or the id has expired")]
    NoSuchCall,
    #[error("`args` are not the ones that this id was decided for; send them as they were first sent")]
    OtherArgs,
    #[error("the hold was queued with another `context`; resume it with that one, or queue the call again")]
    OtherContext,
    #[error("the active policy does not load on this node: {0}")]
    BadPolicy(String),
}

impl Error {
    pub fn code(&self) -> &'static str {
        match self {
            Self::Malformed(_) => "malformed",
            Self::OverLimit(limit, _) => limit.name(),
            Self::NoSuchHold => "no_such_hold",
            Self::NoSuchCall => "unknown_id",
            Self::OtherArgs => "args_mismatch",
            Self::OtherContext => "other_context",
            Self::BadPolicy(_) => "bad_policy",
        }
    }
}
