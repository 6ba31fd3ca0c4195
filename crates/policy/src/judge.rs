//! One call's facts, and what the matrix makes of them.

use std::fmt::Write;

use mitr_format::Tier;
use serde_json::Value as Json;

use crate::expr::{Eval, Text, Val};
use crate::lower::{Recipe, Scalar};
use crate::matrix::{Evaluator, Number, Root, ToolMatrix, Value};
use crate::spelling::Misspelling;
use crate::{Budget, Call, Charge, Policy, Tool, Violation, json};

pub struct Judgement<'a> {
    pub(crate) policy: &'a Policy,
    pub(crate) tool: &'a Tool,
    pub(crate) eval: Eval<'a, 'a>,
    matrix: &'a ToolMatrix,
    facts: Vec<Value>,
    /// The call's texts that the policy does not name.
    others: Vec<Text<'a>>,
    /// One for each of the tool's budgets.
    keys: Vec<Option<String>>,
}

impl Policy {
    /// Computes the facts that a decision needs.
    pub fn judge<'a>(&'a self, tool: &'a Tool, call: Call<'a>) -> Judgement<'a> {
        Judgement::new(self, tool, call, self.matrix_of(tool).inputs)
    }

    /// Also computes the facts that only guarantees read.
    pub fn judge_fully<'a>(&'a self, tool: &'a Tool, call: Call<'a>) -> Judgement<'a> {
        Judgement::new(self, tool, call, tool.recipes.len())
    }

    /// Computes no more than the tier needs.
    pub fn tier(&self, tool: &Tool, call: Call<'_>) -> Tier {
        match self.matrix_of(tool).tiers.as_slice() {
            [only] => only.is,
            _ => Judgement::new(self, tool, call, tool.tier_facts).tier(),
        }
    }

    pub fn matrix_of(&self, tool: &Tool) -> &ToolMatrix {
        #[expect(clippy::indexing_slicing, reason = "a tool is only made together with its matrix")]
        &self.matrix.tools[tool.index]
    }
}

impl<'a> Judgement<'a> {
    fn new(policy: &'a Policy, tool: &'a Tool, call: Call<'a>, count: usize) -> Self {
        let mut this = Self {
            policy,
            tool,
            eval: policy.eval(call, Tier::R5),
            matrix: policy.matrix_of(tool),
            facts: Vec::with_capacity(count),
            others: Vec::new(),
            keys: Vec::new(),
        };
        let mut recipes = tool.recipes.iter().take(count);
        recipes.by_ref().take(tool.tier_facts).for_each(|recipe| this.compute(recipe));
        this.eval.tier.set(this.evaluator().tier());
        recipes.for_each(|recipe| this.compute(recipe));
        this
    }

    pub fn matrix(&self) -> &'a ToolMatrix {
        self.matrix
    }

    pub fn facts(&self) -> &[Value] {
        &self.facts
    }

    pub fn evaluator(&self) -> Evaluator<'_> {
        Evaluator::new(&self.policy.matrix, self.matrix, &self.facts)
    }

    pub fn tier(&self) -> Tier {
        self.eval.tier.get()
    }

    /// The text that a fact's number stands for, if it is none of the policy's.
    pub fn other_text(&self, number: u32) -> Option<&str> {
        self.others.get((number as usize).checked_sub(self.policy.matrix.texts.len())?).map(|text| &**text)
    }

    /// Whether the steps ran out in anything computed so far. The call must then be refused.
    pub fn is_exhausted(&self) -> bool {
        self.eval.is_exhausted()
    }

    pub fn charges(&self) -> impl Iterator<Item = Charge<'_>> {
        let budgets = self.tool.budgets.iter().zip(&self.matrix.budgets).zip(&self.keys).enumerate();
        budgets.filter_map(|(index, ((budget, terms), key))| {
            let evaluator = self.evaluator();
            let spend = evaluator.value(&terms.spend).as_number().filter(|spend| *spend >= Number::ZERO)?;
            let (used, limit) =
                (self.facts.get(terms.used)?.as_number()?, evaluator.value(&terms.limit).as_number()?);
            let charge = Charge { index, budget, key: key.as_deref()?, used, spend, limit };
            evaluator.value(&terms.applies).is_true().then_some(charge)
        })
    }

    /// In doubt, the call taints its session.
    pub fn taints(&self) -> bool {
        self.tool.untrusted.as_ref().is_some_and(|expr| self.eval.truth(expr) != Some(false))
    }

    /// Each collection and key that the call erases.
    pub fn forgets(&self) -> impl Iterator<Item = (&str, String)> {
        let forget = self.tool.forget.iter();
        forget.filter_map(|(from, key)| {
            Some((from.as_str(), self.eval.key(&self.eval.known(key)?)?.into_owned()))
        })
    }

    /// Fails if the call should erase a fact and cannot say which, since that fact could then be used again.
    pub fn unknown_forget(&self) -> Option<Violation> {
        let (collection, _) = self.tool.forget.iter().find(|(from, key)| {
            let value = self.eval.value(key);
            let is_unknown = !self.eval.is_nothing(key, &value) && self.eval.key(&value).is_none();
            let has_facts =
                || self.eval.call.world.collection(from).facts.iter().any(|(_, value)| value.is_some());
            is_unknown && self.policy.memory.parts_of(from).is_some() && has_facts()
        })?;
        let message =
            format!("This call uses up a fact in `seen.{collection}`, and that fact's key is unknown.");
        Some(Violation::built_in("tool.forget", message))
    }

    fn compute(&mut self, recipe: &Recipe) {
        let call = self.eval.call;
        let value = match recipe {
            Recipe::Schema => Value::Bool(self.is_well_formed()),
            Recipe::Tainted => Value::Bool(call.world.tainted()),
            Recipe::Flagged => Value::Bool(call.flagged),
            Recipe::Present(root, keys) => is_present(call.root(*root), keys).into(),
            Recipe::Used(index) => self.tool.budgets.get(*index).and_then(|budget| self.used(budget)).into(),
            Recipe::Value(expr, scalar) => match (self.eval.value(expr), scalar) {
                (Val::Text(text), Scalar::Text) => Value::Text(self.number_of(text)),
                (value, scalar) => scalar.plain(&value).unwrap_or(Value::Unknown),
            },
        };
        self.facts.push(value);
    }

    fn is_well_formed(&self) -> bool {
        let call = &self.eval.call;
        !json::has_wild_number(call.args)
            && !json::has_wild_number(call.context)
            && self.tool.shape(call.tool).is_none_or(|shape| shape.accepts(call.args))
            && self.policy.context.accepts(call.context)
            && self.policy.agent.accepts(call.attributes)
            && [Root::Args, Root::Context].into_iter().all(|root| self.misspelling(root).is_none())
    }

    pub(crate) fn misspelling(&self, root: Root) -> Option<Misspelling<'a>> {
        let (shape, read) = match root {
            Root::Args => (self.tool.shape(self.eval.call.tool), &self.tool.argument_names),
            Root::Context => (Some(&self.policy.context), &self.tool.context_names),
            Root::Agent => return None,
        };
        let sent = Some(self.eval.call.root(root))
            .filter(|sent| sent.as_object().is_some_and(|it| !it.is_empty()))?;
        let declared = match shape {
            Some(shape) => Some(shape.spellings.as_ref()?),
            None => None,
        };
        Misspelling::find(declared.into_iter().chain([read]), sent)
    }

    fn used(&mut self, budget: &Budget) -> Option<Number> {
        let key = budget.per.iter().try_fold(String::new(), |mut key, expr| {
            let value = self.eval.known(expr)?;
            let part = self.eval.key(&value)?;
            write!(key, "{}:{part}", part.len()).ok().map(|()| key)
        });
        let used = key.as_ref().map(|key| self.eval.call.world.used(budget, key));
        self.keys.push(key);
        used
    }

    fn number_of(&mut self, text: Text<'a>) -> u32 {
        if let Some(number) = self.policy.texts.get(&*text) {
            return *number;
        }
        let place = self.others.iter().position(|other| **other == *text).unwrap_or_else(|| {
            self.others.push(text);
            self.others.len() - 1
        });
        (self.policy.matrix.texts.len() + place) as u32
    }
}

impl<'a> Call<'a> {
    pub(crate) fn root(&self, root: Root) -> &'a Json {
        match root {
            Root::Args => self.args,
            Root::Agent => self.attributes,
            Root::Context => self.context,
        }
    }
}

fn is_present(root: &Json, keys: &[String]) -> Option<bool> {
    let value = keys.iter().try_fold(root, |value, key| match value {
        Json::Object(fields) => Some(fields.get(key).unwrap_or(&Json::Null)),
        Json::Null => Some(value),
        _ => None,
    })?;
    Some(!value.is_null())
}
