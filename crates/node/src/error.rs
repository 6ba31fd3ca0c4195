//! Why a request got no answer, and the form that the API gives it.

use mitr_client::ErrorKind;
pub(crate) use mitr_engine::Class;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Error {
    pub class: Class,
    pub code: &'static str,
    pub message: String,
}

impl Error {
    pub fn new(class: Class, code: &'static str, message: impl ToString) -> Error {
        Error { class, code, message: message.to_string() }
    }
}

pub(crate) fn internal(cause: impl ToString) -> Error {
    Error::new(Class::Unavailable, "internal", cause)
}

pub(crate) fn malformed(message: impl ToString) -> Error {
    Error::new(Class::Malformed, "malformed", message)
}

/// The journal cannot be read just now.
pub(crate) fn unavailable(why: impl ToString) -> Error {
    Error::new(Class::Unavailable, "journal_unavailable", why)
}

impl From<mitr_engine::Error> for Error {
    fn from(error: mitr_engine::Error) -> Error {
        let (class, code) = error.code();
        Error::new(class, code, error)
    }
}

impl From<mitr_gate::Error> for Error {
    fn from(error: mitr_gate::Error) -> Error {
        mitr_engine::Error::from(error).into()
    }
}

impl From<Error> for mitr_client::Error {
    fn from(error: Error) -> mitr_client::Error {
        let kind = match error.class {
            Class::Malformed => ErrorKind::Malformed,
            Class::Unauthenticated => ErrorKind::Unauthenticated,
            Class::Forbidden => ErrorKind::Forbidden,
            Class::NotFound => ErrorKind::NotFound,
            Class::Conflict => ErrorKind::Conflict,
            Class::TooLarge => ErrorKind::TooLarge,
            Class::TooMany => ErrorKind::TooMany,
            Class::Unavailable => ErrorKind::Unavailable,
        };
        kind.error(error.code, error.message)
    }
}
