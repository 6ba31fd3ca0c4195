//! The policy language: compiler, matrix and evaluator.
//!
//! [`Policy::compile`] turns a [`Bundle`] into a [`matrix`] for each tool, and the recipes for its facts.
//! [`Policy::judge`] computes those facts for one [`Call`], and evaluates the rules.

pub mod analysis;
mod budget;
mod bundle;
mod call;
mod compile;
mod diagnostic;
mod document;
mod exact;
mod explain;
mod expr;
mod findings;
pub mod glob;
pub mod json;
mod judge;
mod language;
mod list;
mod lower;
pub mod matrix;
mod memory;
mod origin;
mod parts;
mod policy;
mod programs;
mod prospects;
mod remember;
mod sentence;
mod shape;
mod spelling;
mod targets;
mod untaught;
mod words;
mod wrapped;
mod yaml;

pub use budget::{Budget, Charge, Window};
pub use bundle::{Bundle, Limits};
pub use call::{Call, Collection, Remembered, World};
pub use diagnostic::{Diagnostic, Diagnostics, Span, Warning, printable};
pub use document::schema::{PLAIN_KEYWORDS, SCHEMA_KEYWORDS, SCHEMA_MAP_KEYWORDS};
pub use explain::{Explanation, Violation, cut};
pub use expr::time::parse_span;
pub use judge::Judgement;
pub use list::{List, Unusable};
pub use policy::{PersonalData, Policy, Tool};
pub use remember::{Change, Lesson, Outcome};
pub use shape::{Fault, Shape};
pub use spelling::folded;
pub use targets::{Origin, Traced, vouched_collection, vouched_kind};
pub use untaught::Untaught;
pub use yaml::read_yaml;
