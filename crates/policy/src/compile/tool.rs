//! Compiles one tool.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use mitr_format::Tier;

use super::{Share, Shares, Whole};
use crate::diagnostic::{Diagnostic, Span};
use crate::document::{BudgetText, Named, RememberText, RuleText, ToolText};
use crate::expr::{Checker, Expr, Function, Kind, Op, Place, Scope, Syntax, Type, Val};
use crate::findings::Findings;
use crate::lower::{Lowering, Pool, Recipe, number};
use crate::matrix::{self, Guarantee, Rounding, RuleKind, Sort, Source, Term, TierCase, ToolMatrix, Value};
use crate::policy::Rule;
use crate::remember::Remember;
use crate::{Budget, Shape, Tool};

const TRUE: Term = Term::Const(Value::Bool(true));
const NO_RULES: &str = "An R5 tool is refused until the policy gives it a rule of its own.";
const TAINTED: &str =
    "This session has read untrusted text, or the call holds words that give orders to a model.";

pub(super) struct Builder<'a> {
    text: &'a ToolText,
    pub(super) scope: Scope<'a>,
    pub(super) findings: &'a mut Findings,
    pub(super) lowering: Lowering<'a>,
    pub(super) rules: Vec<Rule>,
    pub(super) budgets: Vec<Budget>,
}

pub(super) fn compile(
    whole: &Whole<'_>,
    index: usize,
    text: &ToolText,
    mut shares: Shares,
    pool: &mut Pool,
    findings: &mut Findings,
) -> (Tool, ToolMatrix) {
    let (document, Named { name, span }) = (whole.document, &text.name);
    let args = text
        .args
        .clone()
        .or_else(|| shares.schemas.remove(name).filter(|_| whole.names.exact.contains_key(name)));
    let args_type = args_type(args.iter().chain(shares.schemas.values()));
    let scope = Scope {
        args: &args_type,
        agent: &whole.agent,
        context: &whole.context,
        tables: &document.tables,
        lists: &document.lists,
        collections: &whole.collections,
        kinds: &whole.kinds,
        targets: &text.targets,
        lets: [&text.lets, &document.lets],
        zone: &document.zone,
        has_programs: document.programs.is_some(),
    };
    let matrix = ToolMatrix {
        name: name.clone(),
        shadow: text.shadow.unwrap_or(document.shadow),
        never_halts: !text.halts,
        ..ToolMatrix::default()
    };
    let lowering =
        Lowering::new(pool, matrix, [args.as_deref(), Some(&document.agent), Some(&document.context)]);
    let mut builder = Builder { text, scope, findings, lowering, rules: Vec::new(), budgets: Vec::new() };

    builder.schema_and_tiers();
    let tier_facts = builder.lowering.recipes.len();
    builder.written_rules(shared(&shares.rules, &document.rules));
    let targets: Vec<_> = text.targets.iter().map(|target| builder.target(target)).collect();
    let targets_are_known = super::origins::are_known(&targets, &args_type, args.as_deref());
    builder.taint_rule(targets_are_known.as_ref());
    shared(&shares.budgets, &document.budgets)
        .for_each(|(budget, condition)| builder.budget(budget, condition));
    builder.lowering.tool.inputs = builder.lowering.recipes.len();
    let guarantees = shared(&shares.guarantees, &document.guarantees);
    let guarantee_spans =
        guarantees.map(|(guarantee, condition)| builder.guarantee(guarantee, condition)).collect();
    let measures = builder.measures(whole, &shares);

    if let Some(instead) = text.instead.as_ref().filter(|instead| whole.names.find(&instead.name).is_none()) {
        builder.findings.errors.push(whole.unknown_tool(instead));
    }
    let mut remember: Vec<_> = text.remember.iter().map(|entry| builder.remember(entry)).collect();
    remember.extend(text.vouches.iter().map(|(kind, values)| builder.vouch(kind, values)));
    let tool = Tool {
        index,
        span: *span,
        args: args.clone(),
        guarantee_spans,
        measures,
        personal_data: text.personal_data,
        keep: text.keep.iter().map(|(named, kinds)| (builder.argument(named), *kinds)).collect(),
        redact: text.redact.iter().map(|named| builder.argument(named)).collect(),
        adjust: text.adjust.iter().map(|named| builder.argument(named)).collect(),
        queues_unasked: text.queues_unasked,
        hold_expires: text.hold_expires,
        instead: text.instead.as_ref().map(|instead| instead.name.clone()),
        may_sign: text.may_sign.as_ref().map(|syntax| builder.own(syntax, Place::MaySign, &Type::Bool)),
        untrusted: text.untrusted.as_ref().map(|syntax| builder.own(syntax, Place::Rule, &Type::Bool)),
        remember,
        targets,
        targets_are_known,
        forget: text.forget.iter().map(|(from, key)| builder.forget(from, key)).collect(),
        rules: builder.rules,
        budgets: builder.budgets,
        recipes: builder.lowering.recipes,
        tier_facts,
        // These five are filled in once all tools are compiled.
        is_light: false,
        has_light_reports: false,
        argument_names: Default::default(),
        context_names: Default::default(),
        result_parts: Default::default(),
        imported: std::mem::take(&mut shares.schemas),
    };
    (tool, builder.lowering.tool)
}

fn shared<'a, T>(shares: &'a [Share], all: &'a [T]) -> impl Iterator<Item = (&'a T, Option<&'a Expr>)> {
    shares.iter().filter_map(|share| Some((all.get(share.index)?, share.condition.as_ref())))
}

/// What expressions may read of the arguments: for a glob, of those of any tool that it stands for.
fn args_type<'a>(shapes: impl Iterator<Item = &'a Arc<Shape>>) -> Type {
    let shapes: Vec<_> = shapes.collect();
    let mut fields = BTreeMap::<String, Type>::new();
    for (name, ty) in shapes.iter().flat_map(|shape| shape.field_types()) {
        let joined = Type::common(fields.remove(&name).into_iter().chain([ty]));
        fields.insert(name, joined);
    }
    Type::record(fields, shapes.is_empty() || shapes.iter().any(|shape| shape.is_open()))
}

impl<'a> Builder<'a> {
    pub(super) fn own(&mut self, syntax: &'a Syntax, place: Place, wanted: &Type) -> Expr {
        Checker::new(self.scope, place, false, self.findings).typed(syntax, wanted)
    }

    pub(super) fn shared(&mut self, syntax: &'a Syntax, wanted: &Type) -> Expr {
        Checker::new(self.scope, Place::Rule, true, self.findings).typed(syntax, wanted)
    }

    fn add_rule(&mut self, name: &str, kind: RuleKind, term: Term, rule: Rule) {
        self.lowering.tool.rules.push(matrix::Rule { name: name.to_owned(), kind, term, secret: false });
        self.rules.push(rule);
    }

    fn built_in(&self, message: Option<&str>) -> Rule {
        Rule { span: self.text.name.span, message: message.map(str::to_owned), require: None, because: None }
    }

    fn schema_and_tiers(&mut self) {
        let schema = self.lowering.fact("schema", Sort::Bool, Source::Schema, || Recipe::Schema);
        self.add_rule("schema", RuleKind::Schema, Term::Fact(schema), self.built_in(None));
        self.lowering.tool.tiers =
            self.text.tiers.iter().map(|(_, is)| TierCase { when: TRUE, is: *is }).collect();
        for (index, (when, _)) in self.text.tiers.iter().enumerate() {
            let Some(when) = when else { continue };
            let when = self.own(when, Place::Tier, &Type::Bool);
            let term = self.lowering.truth(&when);
            self.lowering.tool.tiers.get_mut(index).into_iter().for_each(|case| case.when = term.clone());
        }
    }

    pub(super) fn below_tier(&mut self, tier: Tier) -> Term {
        self.lowering.predicate(Term::Lt(Term::Tier.into(), number(tier.number().into()).into()))
    }

    fn written_rules(&mut self, shared: impl Iterator<Item = (&'a RuleText, Option<&'a Expr>)>) {
        if self.text.rules.is_empty() && self.lowering.tool.highest_tier() == Tier::R5 {
            let term = self.below_tier(Tier::R5);
            self.add_rule("tool.no_rules", RuleKind::NoRules, term, self.built_in(Some(NO_RULES)));
        }
        let mut names = HashSet::new();
        for (rule, condition) in shared {
            names.insert(&rule.name.name);
            self.written_rule(rule, RuleKind::Shared, condition);
        }
        for rule in &self.text.rules {
            if names.contains(&rule.name.name) {
                let message = format!("a shared rule is named `{}` too", rule.name.name);
                self.findings.errors.push(Diagnostic::error(
                    rule.name.span,
                    message,
                    "both apply, so rename one",
                ));
            }
            self.written_rule(rule, RuleKind::Own, None);
        }
    }

    fn written_rule(&mut self, rule: &'a RuleText, kind: RuleKind, condition: Option<&Expr>) {
        let mut checked = |syntax, wanted| {
            Checker::new(self.scope, Place::Rule, kind == RuleKind::Shared, self.findings)
                .typed(syntax, wanted)
        };
        let require = checked(&rule.require, &Type::Bool);
        let because = rule.because.as_ref().map(|syntax| checked(syntax, &Type::Text));
        let applies = condition.map(|condition| self.lowering.truth(condition));
        let term = only_if(applies, self.lowering.truth(&require));
        self.lowering.tool.rules.push(matrix::Rule {
            name: rule.name.name.clone(),
            kind,
            term,
            secret: rule.secret,
        });
        self.rules.push(Rule {
            span: rule.name.span,
            message: rule.message.clone(),
            require: Some(require),
            because,
        });
    }

    fn taint_rule(&mut self, targets_are_known: Option<&Expr>) {
        if !self.lowering.tool.highest_tier().is_outward() {
            return;
        }
        let written = self.text.when_tainted.as_ref();
        let require = written.map_or_else(one_signature, |syntax| self.own(syntax, Place::Rule, &Type::Bool));
        let mut ways = Vec::new();
        if self.text.tiers.iter().any(|(_, tier)| !tier.is_outward()) {
            ways.push(self.below_tier(Tier::R4));
        }
        let tainted = self.lowering.tainted();
        let flagged =
            Term::Fact(self.lowering.fact("flagged", Sort::Bool, Source::Flagged, || Recipe::Flagged));
        if let Some(are_known) = targets_are_known {
            ways.push(Term::And(vec![Term::Not(flagged.clone().into()), self.lowering.truth(are_known)]));
        }
        ways.extend([Term::Not(Term::Or(vec![tainted, flagged]).into()), self.lowering.truth(&require)]);
        let span = written.map_or(self.text.name.span, |syntax| syntax.span);
        let rule = Rule { span, require: Some(require), ..self.built_in(Some(TAINTED)) };
        self.add_rule("injection.tainted", RuleKind::Taint, Term::Or(ways), rule);
    }

    fn budget(&mut self, text: &'a BudgetText, condition: Option<&Expr>) {
        let BudgetText { name: Named { name, span }, window, .. } = text;
        let per: Vec<_> = text.per.iter().map(|key| self.shared(key, &Type::Any)).collect();
        let spent = text
            .spend
            .as_ref()
            .map_or_else(|| Expr::constant(Val::Number(1.into())), |spend| self.recorded(spend));
        let most = self.recorded(&text.limit);
        let refund_when = text.refund_failures.as_ref().map_or(Expr::constant(Val::Bool(false)), |syntax| {
            Checker::new(self.scope, Place::Refund, true, self.findings).typed(syntax, &Type::Bool)
        });
        let fixed_refund = refund_when.as_const().and_then(Val::as_bool);
        let refund_failures = fixed_refund != Some(false);
        let (lowering, index) = (&mut self.lowering, self.budgets.len());
        let applies = condition.map(|condition| lowering.truth(condition));
        let (spend, limit) = (lowering.amount(&spent, Rounding::Up), lowering.amount(&most, Rounding::Down));
        let used =
            lowering.fact(&format!("used({name})"), Sort::Number, Source::BudgetUsed(name.clone()), || {
                Recipe::Used(index)
            });
        let total = Term::Add(Term::Fact(used).into(), spend.clone().into());
        let fits =
            [Term::Le(number(0).into(), spend.clone().into()), Term::Le(total.into(), limit.clone().into())];
        let term = only_if(applies.clone(), Term::And(fits.map(|term| lowering.predicate(term)).into()));
        lowering.tool.budgets.push(matrix::Budget {
            name: name.clone(),
            applies: applies.unwrap_or(TRUE),
            per: per.iter().map(|key| lowering.pool.canonical(key)).collect(),
            window: window.to_string(),
            refund_failures,
            refund_when: fixed_refund.is_none().then(|| lowering.pool.canonical(&refund_when)),
            used,
            spend,
            limit,
        });
        self.add_rule(
            &format!("budget.{name}"),
            RuleKind::Budget,
            term,
            Rule { span: *span, message: None, require: Some(spent), because: None },
        );
        self.budgets.push(Budget {
            name: name.clone(),
            span: *span,
            window: *window,
            refund_failures,
            refund_when,
            per,
        });
    }

    /// A budget's spend or limit, which every record of the call shows.
    fn recorded(&mut self, syntax: &'a Syntax) -> Expr {
        let expr = self.shared(syntax, &Type::Number);
        let reads = expr.reads();
        for Named { name, span } in
            self.text.redact.iter().filter(|named| reads.contains(&format!("args.{}", named.name)))
        {
            let message = format!("`{name}` cannot be redacted, since a budget counts it");
            self.findings.errors.push(Diagnostic::error(
                *span,
                message,
                "the journal shows each budget's spend and limit",
            ));
        }
        expr
    }

    fn guarantee(&mut self, text: &'a RuleText, condition: Option<&Expr>) -> Span {
        let never = self.shared(&text.require, &Type::Bool);
        let mut never = self.lowering.truth(&never);
        if let Some(condition) = condition {
            never = Term::And(vec![self.lowering.truth(condition), never]);
        }
        self.lowering.tool.guarantees.push(Guarantee { name: text.name.name.clone(), never });
        text.name.span
    }

    pub(super) fn argument(&mut self, Named { name, span }: &Named) -> String {
        if let Type::Map(record) = self.scope.args
            && !record.open
            && !record.fields.contains_key(name)
        {
            self.findings.errors.push(Diagnostic::unknown(
                *span,
                "argument",
                name,
                record.fields.keys().map(String::as_str),
            ));
        }
        name.clone()
    }

    fn remember(&mut self, text: &'a RememberText) -> Remember {
        let place = Place::Remember { each: text.each.is_some() };
        Remember {
            into: text.into.clone(),
            key: self.own(&text.key, place, &Type::Any),
            value: self.own(&text.value, place, &Type::Any),
            each: text
                .each
                .as_ref()
                .map(|each| self.own(each, Place::Remember { each: false }, &Type::list(Type::Any))),
            when: text.when.as_ref().map(|when| self.own(when, place, &Type::Bool)),
            ttl: text.ttl,
        }
    }

    fn forget(&mut self, Named { name, span }: &Named, key: &'a Syntax) -> (String, Expr) {
        let collections = self.scope.collections;
        if !collections.contains(name) {
            self.findings.errors.push(Diagnostic::unknown(
                *span,
                "collection",
                name,
                collections.iter().map(String::as_str),
            ));
        }
        (name.clone(), self.own(key, Place::Rule, &Type::Any))
    }
}

fn only_if(applies: Option<Term>, term: Term) -> Term {
    match applies {
        Some(applies) => Term::Or(vec![Term::Not(applies.into()), term]),
        None => term,
    }
}

/// `signed() >= 1`.
fn one_signature() -> Expr {
    let signed = Expr::new(Kind::Call(Function::Signed, Vec::new()), Type::Number);
    Expr::new(Kind::Binary(Op::Ge, signed.into(), Expr::constant(Val::Number(1.into())).into()), Type::Bool)
}
