//! A tool as it is written.

use std::sync::Arc;
use std::time::Duration;

use mitr_format::Tier;
use mitr_screen::{Kind, Kinds};

use super::reader::{Keys, Reader};
use super::{Lets, Named, RuleText, TargetText};
use crate::diagnostic::Diagnostic;
use crate::expr::Syntax;
use crate::yaml::{Body, Field, Node};
use crate::{PersonalData, Shape};

const KEYS: [&str; 20] = [
    "tier",
    "mode",
    "args",
    "optional",
    "other_args",
    "let",
    "rules",
    "remember",
    "forget",
    "untrusted",
    "when_tainted",
    "targets",
    "vouches",
    "personal_data",
    "keep",
    "redact",
    "adjust",
    "queue",
    "instead",
    "halts",
];
const HOLD_EXPIRES: Duration = Duration::from_secs(72 * 3600);

pub(crate) struct ToolText {
    pub(crate) name: Named,
    pub(crate) shadow: Option<bool>,
    /// The last has no `when`.
    pub(crate) tiers: Vec<(Option<Syntax>, Tier)>,
    pub(crate) args: Option<Arc<Shape>>,
    pub(crate) other_args: Option<bool>,
    pub(crate) lets: Lets,
    pub(crate) rules: Vec<RuleText>,
    pub(crate) remember: Vec<RememberText>,
    pub(crate) forget: Vec<(Named, Syntax)>,
    pub(crate) untrusted: Option<Syntax>,
    pub(crate) when_tainted: Option<Syntax>,
    pub(crate) targets: Vec<TargetText>,
    pub(crate) vouches: Vec<(Named, Syntax)>,
    pub(crate) personal_data: Option<PersonalData>,
    pub(crate) keep: Vec<(Named, Kinds)>,
    pub(crate) redact: Vec<Named>,
    pub(crate) adjust: Vec<Named>,
    pub(crate) queues_unasked: bool,
    pub(crate) hold_expires: Duration,
    pub(crate) may_sign: Option<Syntax>,
    pub(crate) instead: Option<Named>,
    pub(crate) halts: bool,
}

pub(crate) struct RememberText {
    pub(crate) into: String,
    pub(crate) key: Syntax,
    pub(crate) value: Syntax,
    pub(crate) each: Option<Syntax>,
    pub(crate) when: Option<Syntax>,
    pub(crate) ttl: Option<Duration>,
}

impl Reader<'_> {
    pub(super) fn tool(&mut self, field: &Field) -> ToolText {
        let keys = self.keys(&field.value, field.span, &KEYS);
        let tiers = keys.get("tier").map_or_else(|| vec![(None, Tier::R5)], |node| self.tiers(node));
        let other_args = self.flag(keys.get("other_args"));
        let queue =
            keys.get("queue").map(|node| self.keys(node, node.span, &["auto", "expires", "may_sign"]));
        let when_tainted = self.optional_expression(keys, "when_tainted");
        if let Some(syntax) =
            when_tainted.as_ref().filter(|_| tiers.iter().all(|(_, tier)| !tier.is_outward()))
        {
            let help = "raise the tier, or write a rule that reads `session.tainted`";
            self.fail::<()>(syntax.span, "`when_tainted` is for R4 and R5 only", help);
        }
        if let Some(node) = keys.get("halts") {
            self.findings.features.note(node.span, "`halts`");
        }
        ToolText {
            halts: self.flag(keys.get("halts")).unwrap_or(true),
            name: field.into(),
            shadow: self.shadow(keys),
            args: self.args(keys, other_args != Some(true)).map(Arc::new),
            other_args,
            lets: self.lets(keys),
            rules: self.rules(keys, &["require", "because", "message", "secret"]),
            remember: self
                .items(keys.get("remember"))
                .into_iter()
                .filter_map(|node| self.remember(node))
                .collect(),
            forget: self.items(keys.get("forget")).into_iter().filter_map(|node| self.forget(node)).collect(),
            untrusted: self.optional_expression(keys, "untrusted"),
            when_tainted,
            targets: self.targets(keys),
            vouches: self.vouches(keys),
            personal_data: keys.get("personal_data").and_then(|node| self.personal_data(node, &tiers)),
            keep: self.keep(keys.get("keep")),
            redact: self.texts(keys.get("redact")),
            adjust: self.texts(keys.get("adjust")),
            queues_unasked: queue.and_then(|queue| self.flag(queue.get("auto"))).unwrap_or(false),
            hold_expires: queue
                .and_then(|queue| self.span_of_time(queue.get("expires")?))
                .unwrap_or(HOLD_EXPIRES),
            may_sign: queue.and_then(|queue| self.optional_expression(queue, "may_sign")),
            instead: keys.get("instead").and_then(|node| self.text(node)),
            tiers,
        }
    }

    fn tiers(&mut self, node: &Node) -> Vec<(Option<Syntax>, Tier)> {
        let Body::List(cases) = &node.body else { return vec![(None, self.tier(node))] };
        let mut tiers = Vec::new();
        for (index, case) in cases.iter().enumerate() {
            let keys = self.keys(case, case.span, &["when", "is"]);
            let is_last = index + 1 == cases.len();
            let when = if is_last {
                self.optional_expression(keys, "when")
            } else {
                Some(self.required_expression(keys, "when", "args.force"))
            };
            tiers.push((when, self.required(keys, "is", "R5").map_or(Tier::R5, |node| self.tier(node))));
        }
        if tiers.last().is_none_or(|(when, _)| when.is_some()) {
            let span = cases.last().map_or(node.span, |case| case.span);
            self.fail::<()>(
                span,
                "the tiers must end in a case with no `when`",
                "add one, such as `{is: R5}`",
            );
        }
        tiers
    }

    fn tier(&mut self, node: &Node) -> Tier {
        let named = Tier::ALL.map(|tier| (tier.name(), tier));
        self.choice(node, "tier", &named).unwrap_or(Tier::R5)
    }

    fn args(&mut self, keys: Keys<'_>, closed: bool) -> Option<Shape> {
        let mut fields = self.fields(keys.get("args"), true);
        for Named { name, span } in self.texts(keys.get("optional")) {
            match fields.iter_mut().find(|field| field.name == name) {
                Some(field) => field.required = false,
                None => self.findings.errors.push(Diagnostic::unknown(
                    span,
                    "argument",
                    &name,
                    fields.iter().map(|field| field.name.as_str()),
                )),
            }
        }
        keys.get("args").map(|_| Shape::of_fields(fields, closed))
    }

    fn remember(&mut self, node: &Node) -> Option<RememberText> {
        let keys = self.keys(node, node.span, &["into", "key", "value", "each", "when", "ttl"]);
        let key = self.required_expression(keys, "key", "args.id");
        let value = self.required_expression(keys, "value", "result");
        let (each, when) = (self.optional_expression(keys, "each"), self.optional_expression(keys, "when"));
        let ttl = keys.get("ttl").and_then(|node| self.span_of_time(node));
        let into = self.required(keys, "into", "orders").and_then(|node| self.text(node))?.name;
        Some(RememberText { into, key, value, each, when, ttl })
    }

    fn forget(&mut self, node: &Node) -> Option<(Named, Syntax)> {
        let keys = self.keys(node, node.span, &["from", "key"]);
        let key = self.required_expression(keys, "key", "args.id");
        Some((self.required(keys, "from", "orders").and_then(|node| self.text(node))?, key))
    }

    fn personal_data(&mut self, node: &Node, tiers: &[(Option<Syntax>, Tier)]) -> Option<PersonalData> {
        let named =
            [("mask", PersonalData::Mask), ("deny", PersonalData::Deny), ("allow", PersonalData::Allow)];
        match self.choice(node, "treatment", &named)? {
            PersonalData::Allow if tiers.iter().any(|(_, tier)| *tier == Tier::R4) => self.fail(
                node.span,
                "an R4 tool cannot allow all personal data",
                "name the arguments that need it under `keep`",
            ),
            treatment => Some(treatment),
        }
    }

    fn keep(&mut self, node: Option<&Node>) -> Vec<(Named, Kinds)> {
        let Some(Node { body: Body::Map(fields), .. }) = node else {
            return self.texts(node).into_iter().map(|name| (name, Kinds::ALL)).collect();
        };
        let named = Kind::ALL.map(|kind| (kind.name(), kind));
        let mut kinds = |node| {
            self.items(Some(node))
                .into_iter()
                .filter_map(|item| self.choice(item, "kind of data", &named))
                .collect()
        };
        fields.iter().map(|field| (field.into(), kinds(&field.value))).collect()
    }
}
