//! Finds personal data, secrets and signs of injection in text and JSON.
//!
//! Every function takes time linear in its input, and short clean values allocate nothing.

mod cue;
mod email;
mod field;
mod fold;
mod iban;
mod injection;
mod kind;
mod number;
mod secret;
mod text;
mod value;
mod word;

pub use injection::{Check, Injection, injections};
pub use kind::{Kind, Kinds};
pub use text::{Span, mask_text, spans};
pub use value::{Found, Masked, mask_value, number_kind};
