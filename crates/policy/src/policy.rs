//! A compiled policy.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::tz::TimeZone;
use mitr_format::Tier;
use mitr_screen::Kinds;
use serde_json::Value as Json;

use crate::analysis::Measures;
use crate::bundle::normalize;
use crate::expr::{Expr, Val};
use crate::language::Features;
use crate::lower::Recipe;
use crate::matrix::Matrix;
use crate::memory::Memory;
use crate::origin::Origins;
use crate::parts::Parts;
use crate::programs::Programs;
use crate::remember::Remember;
use crate::spelling::Spellings;
use crate::targets::Target;
use crate::{Budget, Bundle, Call, Diagnostic, Diagnostics, Limits, Shape, Span, compile, glob};

pub struct Policy {
    pub(crate) name: String,
    pub(crate) hash: String,
    pub(crate) bundle: Bundle,
    pub(crate) shadow: bool,
    pub(crate) held_keys: bool,
    pub(crate) zone: TimeZone,
    pub(crate) matrix: Arc<Matrix>,
    pub(crate) features: Features,
    /// The index of each of the matrix's texts.
    pub(crate) texts: HashMap<String, u32>,
    /// Those that were found while it was compiled.
    pub(crate) warnings: Vec<Diagnostic>,
    pub(crate) memory: Memory,
    pub(crate) programs: Option<Programs>,
    pub(crate) lists: Vec<crate::List>,
    pub(crate) origins: Origins,
    pub(crate) sequences: Vec<(String, Span)>,
    pub(crate) names: Names,
    pub(crate) tools: Vec<Tool>,
    pub(crate) agent: Shape,
    pub(crate) context: Shape,
}

/// What a policy says of a tool, beside its matrix.
pub struct Tool {
    /// Its place among the matrix's tools.
    pub index: usize,
    /// Of its name.
    pub span: Span,
    /// `None` if it has no schema, or is a glob whose tools have their own.
    pub args: Option<Arc<Shape>>,
    /// For a glob: the schemas, from `schemas`, of the tools that it stands for.
    pub(crate) imported: HashMap<String, Arc<Shape>>,
    /// These three are in the matrix's order.
    pub(crate) rules: Vec<Rule>,
    pub budgets: Vec<Budget>,
    pub guarantee_spans: Vec<Span>,
    /// Empty, but in [`Policy::measured`].
    pub measures: Measures,
    /// `None` leaves it to the tier.
    pub personal_data: Option<PersonalData>,
    pub keep: BTreeMap<String, Kinds>,
    pub redact: Vec<String>,
    pub adjust: Vec<String>,
    pub queues_unasked: bool,
    pub hold_expires: Duration,
    pub instead: Option<String>,
    pub(crate) may_sign: Option<Expr>,
    pub(crate) untrusted: Option<Expr>,
    /// Its `remember`, and then its `vouches`.
    pub(crate) remember: Vec<Remember>,
    pub(crate) targets: Vec<Target>,
    pub(crate) targets_are_known: Option<Expr>,
    /// A collection, and a key in it.
    pub(crate) forget: Vec<(String, Expr)>,
    /// One for each fact. The first `tier_facts` are enough for the tier.
    pub(crate) recipes: Vec<Recipe>,
    pub(crate) tier_facts: usize,
    pub(crate) is_light: bool,
    pub(crate) has_light_reports: bool,
    /// The names that its expressions read.
    pub(crate) argument_names: Spellings,
    pub(crate) context_names: Spellings,
    /// What `remember` reads of a result. Then, for when that is too much, what rules can come to read of it.
    pub(crate) result_parts: [Parts; 2],
}

pub(crate) struct Rule {
    pub(crate) span: Span,
    pub(crate) message: Option<String>,
    /// What the author wrote, if the rule is not wholly built in.
    pub(crate) require: Option<Expr>,
    /// A sentence that a refusal gives in place of the condition.
    pub(crate) because: Option<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PersonalData {
    Allow,
    Mask,
    Deny,
}

/// Finds a call's tool: an exact name wins, then the first glob.
#[derive(Default)]
pub(crate) struct Names {
    pub(crate) exact: HashMap<String, usize>,
    pub(crate) globs: Vec<(String, usize)>,
}

impl Policy {
    /// Compiles within the default limits. Guarantees are not proved here.
    pub fn compile(bundle: &Bundle) -> Result<Self, Diagnostics> {
        Self::compile_within(bundle, Limits::default())
    }

    pub fn compile_within(bundle: &Bundle, limits: Limits) -> Result<Self, Diagnostics> {
        let bundle = Bundle { source: normalize(&bundle.source).into_owned(), ..bundle.clone() };
        compile::policy(&bundle, limits)
            .map_err(|errors| Diagnostics::new(&bundle.file, &bundle.source, errors))
    }

    /// The same policy with every tool in shadow mode, to observe recorded calls with.
    pub fn into_shadow(mut self) -> Self {
        Arc::make_mut(&mut self.matrix).tools.iter_mut().for_each(|tool| tool.shadow = true);
        Self { shadow: true, ..self }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn hash(&self) -> &str {
        &self.hash
    }

    /// The lowest version of the language that has all that it uses. Its matrix carries that version.
    pub fn language(&self) -> u32 {
        self.matrix.version
    }

    /// The first thing in it that version 1 lacks, in its author's words: "the window `week`".
    pub fn first_new_feature(&self) -> Option<&str> {
        self.features.first()
    }

    pub fn bundle(&self) -> &Bundle {
        &self.bundle
    }

    /// The policy's own mode, which a tool that it does not name gets.
    pub fn is_shadow(&self) -> bool {
        self.shadow
    }

    /// Whether only a signature made with a key that its signer holds counts.
    pub fn demands_held_keys(&self) -> bool {
        self.held_keys
    }

    pub fn zone(&self) -> &TimeZone {
        &self.zone
    }

    /// Reads a time as `timestamp()` does: RFC 3339, or else a date or a local time in the policy's zone.
    pub fn time(&self, text: &str) -> Option<jiff::Timestamp> {
        crate::expr::time::parse_time(text, &self.zone)
    }

    pub fn matrix(&self) -> &Arc<Matrix> {
        &self.matrix
    }

    pub fn tools(&self) -> &[Tool] {
        &self.tools
    }

    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.get(self.names.find(name)?)
    }

    pub fn agent(&self) -> &Shape {
        &self.agent
    }

    pub fn context(&self) -> &Shape {
        &self.context
    }

    /// Joins diagnostics to this policy's text.
    pub fn diagnostics(&self, list: Vec<Diagnostic>) -> Diagnostics {
        Diagnostics::new(&self.bundle.file, &self.bundle.source, list)
    }

    /// Whether a signer with these attributes, its `id` among them, may sign a held call.
    pub fn may_sign(&self, tool: &Tool, call: Call<'_>, signer: &Json) -> bool {
        let mut eval = self.eval(call, Tier::R5);
        eval.subject = Val::borrowed(signer);
        tool.may_sign.as_ref().is_none_or(|expr| eval.truth(expr) == Some(true))
    }
}

impl Tool {
    /// The schema of a call by this name.
    pub fn shape(&self, name: &str) -> Option<&Shape> {
        self.args.as_deref().or_else(|| Some(&**self.imported.get(name)?))
    }

    /// Whether a short call is surely judged quickly: the tool is small, has no loop and reads nothing of `seen`.
    pub fn is_light(&self) -> bool {
        self.is_light
    }

    /// The same for a short report of it.
    pub fn has_light_reports(&self) -> bool {
        self.has_light_reports
    }

    /// Where the matrix's rule with this index is written.
    pub fn rule_span(&self, index: usize) -> Span {
        self.rules.get(index).map_or(self.span, |rule| rule.span)
    }

    pub fn personal_data_at(&self, tier: Tier) -> PersonalData {
        self.personal_data.unwrap_or(if tier == Tier::R4 { PersonalData::Mask } else { PersonalData::Allow })
    }
}

impl Names {
    pub(crate) fn find(&self, name: &str) -> Option<usize> {
        let first_glob = || self.globs.iter().find(|(pattern, _)| glob::matches(pattern, name));
        self.exact.get(name).or_else(|| first_glob().map(|(_, index)| index)).copied()
    }
}
