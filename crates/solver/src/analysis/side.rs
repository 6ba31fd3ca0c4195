//! One policy's tool, as the analysis sees it.

use mitr_policy::analysis::Sketch;
use mitr_policy::matrix::{Evaluator, ToolMatrix, Value};
use mitr_policy::{Judgement, Policy, Shape, Tool};
use serde_json::Value as Json;

use super::texts::Constants;
use crate::schema::json_of;

/// A policy, with what all of its tools share.
pub(super) struct Subject<'a> {
    pub(super) policy: &'a Policy,
    /// The shared number of each of the matrix's texts.
    pub(super) texts: Vec<u32>,
    agent: Document,
    context: Document,
}

pub(super) struct Side<'a> {
    pub(super) subject: &'a Subject<'a>,
    pub(super) tool: &'a Tool,
    pub(super) matrix: &'a ToolMatrix,
    args: Document,
}

/// The schema of the arguments, the attributes or the context.
pub(super) struct Document {
    pub(super) schema: Json,
    /// Its formats are not checked, and its references start at its top and not at each field.
    pub(super) is_imported: bool,
    /// It is of a draft, or has references of a kind, that give keywords other meanings.
    pub(super) is_foreign: bool,
}

impl<'a> Subject<'a> {
    pub(super) fn new(policy: &'a Policy, constants: &mut Constants<'a>) -> Self {
        let (agent, context) = (Document::of(Some(policy.agent())), Document::of(Some(policy.context())));
        Self { policy, texts: constants.take_in(policy.matrix()), agent, context }
    }
}

impl<'a> Side<'a> {
    /// A glob may have a schema for one `name`.
    pub(super) fn new(subject: &'a Subject<'a>, tool: &'a Tool, name: Option<&str>) -> Self {
        let args = Document::of(name.map_or(tool.args.as_deref(), |name| tool.shape(name)));
        Self { subject, tool, matrix: subject.policy.matrix_of(tool), args }
    }

    /// In the order of the tree's roots.
    pub(super) fn documents(&self) -> [&Document; 3] {
        [&self.args, &self.subject.agent, &self.subject.context]
    }

    /// `None` if the call is another tool's, or takes too many steps.
    pub(super) fn judge<'c>(&'c self, call: &'c Sketch) -> Option<Judgement<'c>> {
        let policy = self.subject.policy;
        policy.tool(&call.tool).filter(|tool| tool.index == self.tool.index)?;
        Some(policy.judge_fully(self.tool, call.call())).filter(|judged| !judged.is_exhausted())
    }

    pub(super) fn allows(&self, call: &Sketch) -> Option<bool> {
        self.judge(call).as_ref().map(Judgement::evaluator).as_ref().map(Evaluator::passes)
    }

    /// Every fact's value; null if it is unknown.
    pub(super) fn facts(&self, call: &Sketch) -> Vec<Json> {
        let judged = self.subject.policy.judge_fully(self.tool, call.call());
        let texts = &self.subject.policy.matrix().texts;
        let json = |value: &Value| match *value {
            Value::Unknown => Json::Null,
            Value::Bool(holds) => holds.into(),
            Value::Number(number) => json_of(number),
            Value::Text(number) => {
                texts.get(number as usize).map(String::as_str).or(judged.other_text(number)).into()
            }
        };
        judged.facts().iter().map(json).collect()
    }
}

impl Document {
    fn of(shape: Option<&Shape>) -> Self {
        let schema = shape.map_or(Json::Bool(true), Shape::schema);
        let text = schema.to_string();
        let has_other_bases = text.contains("\"$ref\"") && text.contains("\"$id\"");
        let is_foreign = text.contains("draft-04")
            || has_other_bases
            || schema.get("$ref").and(schema.get("properties")).is_some();
        Self { schema, is_imported: shape.is_some_and(Shape::is_imported), is_foreign }
    }
}
