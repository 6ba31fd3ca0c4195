use std::error::Error as _;

use tonic::{Code, Status};

const CODE_KEY: &str = "mitr-code";

/// What is no verdict. Nothing may run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    /// A stable name for the cause, such as `id_reused` or the name of a limit.
    pub code: String,
    pub message: String,
}

/// One for each HTTP status that the gate gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    Malformed,
    Unauthenticated,
    Forbidden,
    NotFound,
    Conflict,
    TooLarge,
    TooMany,
    /// No quorum, or no answer in time. The request may yet take effect: send the same id again.
    Unavailable,
}

impl ErrorKind {
    pub fn http_status(self) -> u16 {
        match self {
            ErrorKind::Malformed => 400,
            ErrorKind::Unauthenticated => 401,
            ErrorKind::Forbidden => 403,
            ErrorKind::NotFound => 404,
            ErrorKind::Conflict => 409,
            ErrorKind::TooLarge => 413,
            ErrorKind::TooMany => 429,
            ErrorKind::Unavailable => 503,
        }
    }

    pub(crate) fn of_http_status(status: u32) -> Option<ErrorKind> {
        use ErrorKind::*;
        [Malformed, Unauthenticated, Forbidden, NotFound, Conflict, TooLarge, TooMany, Unavailable]
            .into_iter()
            .find(|kind| u32::from(kind.http_status()) == status)
    }

    /// An error of this kind.
    pub fn error(self, code: &str, message: impl ToString) -> Error {
        Error { kind: self, code: code.to_owned(), message: message.to_string() }
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Status {
        let code = match error.kind {
            ErrorKind::Malformed => Code::InvalidArgument,
            ErrorKind::Unauthenticated => Code::Unauthenticated,
            ErrorKind::Forbidden => Code::PermissionDenied,
            ErrorKind::NotFound => Code::NotFound,
            ErrorKind::Conflict => Code::AlreadyExists,
            ErrorKind::TooLarge => Code::OutOfRange,
            ErrorKind::TooMany => Code::ResourceExhausted,
            ErrorKind::Unavailable => Code::Unavailable,
        };
        let mut status = Status::new(code, error.message);
        if let Ok(value) = error.code.parse() {
            status.metadata_mut().insert(CODE_KEY, value);
        }
        status
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Error {
        let code = status.metadata().get(CODE_KEY).and_then(|code| code.to_str().ok());
        let (kind, fallback) = match status.code() {
            Code::InvalidArgument => (ErrorKind::Malformed, "malformed"),
            Code::Unauthenticated => (ErrorKind::Unauthenticated, "unauthenticated"),
            Code::PermissionDenied => (ErrorKind::Forbidden, "forbidden"),
            Code::NotFound | Code::Unimplemented => (ErrorKind::NotFound, "not_found"),
            Code::AlreadyExists => (ErrorKind::Conflict, "conflict"),
            Code::OutOfRange => (ErrorKind::TooLarge, "too_large"),
            Code::ResourceExhausted if code.is_some() => (ErrorKind::TooMany, "too_many"),
            _ => (ErrorKind::Unavailable, "unreachable"),
        };
        let cause = std::iter::successors(status.source(), |&error| error.source()).last();
        kind.error(
            code.unwrap_or(fallback),
            cause.map_or_else(|| status.message().to_owned(), ToString::to_string),
        )
    }
}
