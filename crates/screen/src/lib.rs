//! Finds personal data, secrets and signs of injection in text and JSON.
//!
//! Every function takes time linear in its input, and short clean values allocate nothing.

mod apart;
mod cue;
mod email;
mod field;
mod findings;
mod fold;
mod iban;
mod injection;
mod kind;
mod number;
mod secret;
mod text;
mod value;
mod word;

pub use findings::{Span, Use};
pub use iban::iban_length;
pub use injection::{Check, Injection, injections};
pub use kind::{Kind, Kinds};
pub use text::{mask_text, spans, spans_for};
pub use value::{Found, Masked, mask_value, mask_value_for, number_kind};
