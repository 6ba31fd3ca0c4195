//! Seeded policies, as YAML text, and the calls to try on them.
//!
//! Each policy has one tool, `act`, and reads only a few inputs from small domains, so that a test can
//! try every call.

use mitr_policy::analysis::Sketch;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use serde_json::{Value as Json, json};

pub const TOOL: &str = "act";
pub const ROLES: [&str; 3] = ["director", "auditor", "other"];

const TABLES: &str = "tables:
  limit: {clerk: 2, boss: 4}
  partial: {x: 1, y: 2.5}
  nested: {clerk: {x: 1, z: 3}, boss: {x: 2, y: 0, z: 5}}
  wide: {p: 9, q: 9, r: 8, s: 7, t: 6, u: 5, v: 4, w: 3, WIDE}
  odd: [-9, -7, -5, -3, -1, 1, 3, 5, 7, 9]
";

/// Z3 sees into these. A quotient times a fraction is a free value to it, so each quotient is rounded.
const LINEAR: [&str; 9] = [
    "floor(_ / -3, 2)",
    "round(_ / 3, 1)",
    "int(_ / -1.5)",
    "((_ - 3) % 2)",
    "(_ % -1.5)",
    "abs(_ - 3)",
    "round(_ - 2.5)",
    "ceil(_ * 0.3)",
    "floor(_ - 0.5)",
];
const NOT_LINEAR: [&str; 3] = ["(6 / _)", "(5 % (args.count - _))", "(double(_) * 0.5)"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Input {
    /// `args.count`, a whole number.
    Count,
    /// `args.price`, in halves.
    Price,
    /// `args.kind`, one of three texts.
    Kind,
    /// `args.urgent`, an optional boolean.
    Urgent,
    /// `args.extra`, an optional whole number.
    Extra,
    Role,
    Signers,
    Taint,
    Budget,
}

#[derive(Clone, Debug)]
pub enum Expr {
    Leaf(String),
    Number(f64),
    Not(Box<Expr>),
    Binary(Box<Expr>, &'static str, Box<Expr>),
    If(Box<[Expr; 3]>),
    /// A form, with `_` for its operand.
    Apply(&'static str, Box<Expr>),
}

#[derive(Clone, Debug)]
pub struct Draft {
    pub inputs: Vec<Input>,
    pub rules: Vec<Expr>,
    pub never: Option<Expr>,
    /// The tool is R5 where this holds, and R3 elsewhere.
    pub high_tier: Option<Expr>,
    pub count_max: u32,
    pub budget_limit: u32,
    /// The last rows of `tables.wide`.
    pub wide: &'static str,
}

pub struct Generator {
    pub rng: StdRng,
    pub inputs: Vec<Input>,
    /// Whether expressions may leave linear arithmetic.
    pub opaque: bool,
    /// Whether they may divide and round.
    pub divides: bool,
}

impl Generator {
    pub fn new(seed: u64, input_count: usize, opaque: bool) -> Self {
        use Input::*;
        let mut rng = StdRng::seed_from_u64(seed);
        let mut inputs = vec![Price, Kind, Urgent, Extra, Role, Signers, Taint, Budget];
        inputs.shuffle(&mut rng);
        inputs.truncate(input_count - 1);
        inputs.push(Count);
        Self { rng, inputs, opaque, divides: false }
    }

    /// Every other seed divides and rounds.
    pub fn mixed(seed: u64, input_count: usize, opaque: bool) -> Self {
        Self { divides: seed % 2 == 1, ..Self::new(seed, input_count, opaque) }
    }

    pub fn draft(&mut self) -> Draft {
        Draft {
            inputs: self.inputs.clone(),
            rules: (0..self.rng.random_range(1..=3)).map(|_| self.condition(2)).collect(),
            never: None,
            high_tier: self.rng.random_bool(0.3).then(|| self.comparison(0, false)),
            count_max: self.rng.random_range(3..=6),
            budget_limit: self.rng.random_range(3..=6),
            wide: "x: 2, y: 1",
        }
    }

    /// The policy after one edit, which may or may not change what it allows.
    pub fn edited(&mut self, draft: &Draft) -> Draft {
        let mut draft = draft.clone();
        if draft.rules.iter().any(|rule| rule.to_string().contains("tables.wide[")) {
            draft.wide =
                ["x: 2", "x: 2, y: 1, z: 4", "x: 0.5, y: 1", "x: 2, y: 5"].choose(&mut self.rng).unwrap();
            return draft;
        }
        let index = self.rng.random_range(0..draft.rules.len());
        match self.rng.random_range(0..8) {
            0 => draft.rules.push(self.condition(1)),
            1 if draft.rules.len() > 1 => drop(draft.rules.remove(index)),
            2 => draft.count_max = self.rng.random_range(3..=6),
            3 => draft.budget_limit = self.rng.random_range(3..=6),
            4 => draft.rules[index] = binary(draft.rules[index].clone(), "||", self.condition(1)),
            5 => draft.high_tier = self.rng.random_bool(0.7).then(|| self.comparison(0, false)),
            _ => draft.rules[index] = self.nudged(&draft.rules[index]),
        }
        draft
    }

    /// Something to guarantee: often a rule's opposite, a little moved, so that it is a close call.
    pub fn never(&mut self, draft: &Draft) -> Expr {
        match self.rng.random_bool(0.5) {
            true => Expr::Not(Box::new(self.nudged(&draft.rules[0]))),
            false => self.condition(2),
        }
    }

    pub fn condition(&mut self, depth: u32) -> Expr {
        match self.rng.random_range(if depth == 0 { 5..10 } else { 0..10 }) {
            0 => Expr::Not(Box::new(self.condition(depth - 1))),
            1 => binary(self.condition(depth - 1), "&&", self.condition(depth - 1)),
            2 | 3 => binary(self.condition(depth - 1), "||", self.condition(depth - 1)),
            4 => Expr::If(Box::new([(); 3].map(|()| self.condition(depth - 1)))),
            5 | 6 => self.test(),
            _ => self.comparison(depth, true),
        }
    }

    /// A call that is usually valid, and sometimes has a value that is missing, mistyped or extreme.
    pub fn call(&mut self, draft: &Draft) -> Sketch {
        let mut call = plain();
        for input in &draft.inputs {
            call = variants(&call, *input).choose(&mut self.rng).unwrap().clone();
        }
        if self.rng.random_bool(0.2) {
            let odd = r#"[null, "1", true, [], -3, 0.25, 1e-18, 1e400, 99999999999999999999, -6e19, "w"]"#;
            let odd: Vec<Json> = serde_json::from_str(odd).unwrap();
            let name = ["count", "price", "kind", "urgent", "extra"].choose(&mut self.rng).unwrap();
            call.args[name] = odd.choose(&mut self.rng).unwrap().clone();
        }
        call
    }

    fn comparison(&mut self, depth: u32, signatures: bool) -> Expr {
        let left = self.number(depth, signatures);
        let right = if self.rng.random_bool(0.7) { self.constant() } else { self.number(0, signatures) };
        binary(left, ["<", "<=", "<=", "<=", ">", ">=", "==", "!="].choose(&mut self.rng).unwrap(), right)
    }

    fn test(&mut self) -> Expr {
        let mut tests = Vec::new();
        for input in &self.inputs {
            tests.extend_from_slice(match input {
                Input::Count => &["args.count in tables.odd", "args.count in [0, 2, 3]"],
                Input::Kind => &["args.kind == 'x'", "args.kind in ['y', 'z']", "args.kind in tables.wide"],
                Input::Urgent => &["args.urgent", "has(args.urgent)", "args.urgent == (args.count > 2)"],
                Input::Extra => &["has(args.extra)", "args.extra == null"],
                Input::Role => &["agent.role == 'boss'", "agent.role != 'boss'"],
                Input::Signers => &["signed('director') >= 1", "signed('auditor') >= 1", "signed() >= 2"],
                Input::Taint => &["session.tainted", "!session.tainted"],
                Input::Price | Input::Budget => &[],
            });
        }
        if self.opaque {
            tests.extend(["[1, 4].exists(n, n * args.count * args.count == 4)", "string(args.count) != '2'"]);
        }
        leaf(tests.choose(&mut self.rng).unwrap())
    }

    fn number(&mut self, depth: u32, signatures: bool) -> Expr {
        if self.divides && self.rng.random_bool(0.5) {
            let forms: Vec<_> = LINEAR.iter().chain(NOT_LINEAR.iter().filter(|_| self.opaque)).collect();
            let form = forms.choose(&mut self.rng).unwrap();
            let operand = if depth == 0 { self.variable(signatures) } else { self.number(0, signatures) };
            return Expr::Apply(form, operand.into());
        }
        match self.rng.random_range(if depth == 0 { 5..10 } else { 0..10 }) {
            0 => binary(self.number(depth - 1, signatures), "+", self.number(0, signatures)),
            1 => binary(self.number(depth - 1, signatures), "-", self.constant()),
            2 => {
                let factor = Expr::Number(*[2.0, -1.0, 0.5, 1.5].choose(&mut self.rng).unwrap());
                binary(factor, "*", self.number(depth - 1, signatures))
            }
            3 => Expr::If(Box::new([self.test(), self.number(depth - 1, signatures), self.constant()])),
            4 if self.opaque => binary(leaf("args.count"), "*", self.number(0, false)),
            _ => self.variable(signatures),
        }
    }

    fn variable(&mut self, signatures: bool) -> Expr {
        let mut names = Vec::new();
        for input in &self.inputs {
            names.extend_from_slice(match input {
                Input::Count => &["args.count", "args.count", "args.count"],
                Input::Price => &["args.price", "args.price"],
                Input::Extra => &["args.extra", "args.?extra.orValue(1)"],
                Input::Kind if self.inputs.contains(&Input::Role) => {
                    &["tables.nested[agent.role][args.kind]"]
                }
                Input::Kind => &["tables.partial[args.kind]", "tables.wide[args.kind]"],
                Input::Role => &["tables.limit[agent.role]"],
                _ => &[],
            });
        }
        if signatures && self.inputs.contains(&Input::Signers) && self.rng.random_bool(0.2) {
            return binary(leaf("args.count"), "-", leaf("(signed('director') >= 1 ? 2 : 0)"));
        }
        leaf(names.choose(&mut self.rng).unwrap())
    }

    fn constant(&mut self) -> Expr {
        Expr::Number(*[0.0, 1.0, 1.5, 2.0, 2.0, 3.0, 3.0, 4.0, 5.0].choose(&mut self.rng).unwrap())
    }

    fn nudged(&mut self, expr: &Expr) -> Expr {
        match expr {
            Expr::Number(value) => Expr::Number(value + [-1.0, 0.0, 0.5, 1.0].choose(&mut self.rng).unwrap()),
            Expr::Binary(a, operator, b) => binary(self.nudged(a), operator, self.nudged(b)),
            Expr::Not(a) => Expr::Not(Box::new(self.nudged(a))),
            Expr::If(parts) => Expr::If(Box::new(parts.each_ref().map(|part| self.nudged(part)))),
            Expr::Apply(form, a) => Expr::Apply(form, self.nudged(a).into()),
            Expr::Leaf(_) => expr.clone(),
        }
    }
}

impl Draft {
    pub fn yaml(&self) -> String {
        let tier = match &self.high_tier {
            Some(when) => format!("[{{when: \"{when}\", is: R5}}, {{is: R3}}]"),
            None => "R5".into(),
        };
        let mut text = format!(
            "policy: generated\nagent:\n  role: {{enum: [clerk, boss]}}\n{TABLES}tools:\n  {TOOL}:
    tier: {tier}
    args:
      count: {{type: integer, minimum: 0, maximum: {}}}
      price: {{type: number, multipleOf: 0.5, exclusiveMinimum: 0, maximum: 2.5}}
      kind: {{enum: [x, y, z]}}
      urgent: {{type: boolean}}
      extra: {{type: integer, minimum: 0, exclusiveMaximum: 3}}
    optional: [urgent, extra]
    adjust: [count, price]
    rules:\n",
            self.count_max
        )
        .replace("WIDE", self.wide);
        for (index, rule) in self.rules.iter().enumerate() {
            text += &format!("      rule{index}: \"{rule}\"\n");
        }
        if self.inputs.contains(&Input::Budget) {
            let limit = self.budget_limit;
            text += &format!(
                "budgets:\n  total: {{tools: [{TOOL}], per: [], window: session, spend: args.count, limit: {limit}}}\n"
            );
        }
        if let Some(never) = &self.never {
            text += &format!("guarantees:\n  promise: {{tool: {TOOL}, never: \"{never}\"}}\n");
        }
        text
    }

    /// The same policy in other words.
    pub fn rewritten(&self) -> Self {
        Self { rules: self.rules.iter().rev().map(Expr::rewritten).collect(), ..self.clone() }
    }

    /// A call for every case that a policy over these inputs can tell apart.
    pub fn every_call(&self) -> Vec<Sketch> {
        let widen = |calls: Vec<Sketch>, input: &Input| {
            calls.iter().flat_map(|call| variants(call, *input)).collect()
        };
        let mut calls = self.inputs.iter().fold(vec![plain()], widen);
        // A token may lack a declared attribute.
        if self.inputs.contains(&Input::Role) {
            let bosses = calls.iter().filter(|call| call.agent["role"] == "boss");
            calls.extend(bosses.map(|call| Sketch { agent: json!({}), ..call.clone() }).collect::<Vec<_>>());
        }
        // A tainted session needs a signature at R5, whether or not a rule speaks of either.
        if !self.inputs.contains(&Input::Taint) {
            calls = widen(calls, &Input::Taint);
        }
        if !self.inputs.contains(&Input::Signers) {
            let signed = calls.iter().filter(|call| call.tainted).map(|call| signed_by(call, &["other"]));
            calls.extend(signed.collect::<Vec<_>>());
        }
        calls
    }
}

fn plain() -> Sketch {
    let args = json!({"count": 0, "price": 1, "kind": "x"});
    Sketch {
        tool: TOOL.into(),
        args,
        agent: json!({"role": "clerk"}),
        context: json!({}),
        ..Sketch::default()
    }
}

pub fn with_argument(call: &Sketch, name: &str, value: Json) -> Sketch {
    let mut call = call.clone();
    call.args[name] = value;
    call
}

/// The call with further signers.
pub fn signed_by(call: &Sketch, roles: &[&str]) -> Sketch {
    let further = roles.iter().map(|role| Some((*role).to_owned()));
    Sketch { signers: call.signers.iter().cloned().chain(further).collect(), ..call.clone() }
}

/// The call with each value that a policy can tell apart in one input.
pub fn variants(call: &Sketch, input: Input) -> Vec<Sketch> {
    let values = |name, values: Json| -> Vec<_> {
        values.as_array().unwrap().iter().map(|value| with_argument(call, name, value.clone())).collect()
    };
    let same = || call.clone();
    match input {
        Input::Count => values("count", json!([0, 1, 2, 3, 4, 5, 6])),
        Input::Price => values("price", json!([0.5, 1, 1.5, 2, 2.5])),
        Input::Kind => values("kind", json!(["x", "y", "z"])),
        Input::Urgent => [vec![same()], values("urgent", json!([true, false]))].concat(),
        Input::Extra => [vec![same()], values("extra", json!([0, 1, 2]))].concat(),
        Input::Role => ["clerk", "boss"].map(|role| Sketch { agent: json!({"role": role}), ..same() }).into(),
        Input::Signers => {
            let [director, auditor, other] = ROLES;
            let pairs = [[director, auditor], [director, other], [auditor, other], [other, other]];
            let alone = ROLES.map(|role| signed_by(call, &[role]));
            [same()].into_iter().chain(alone).chain(pairs.map(|roles| signed_by(call, &roles))).collect()
        }
        Input::Taint => [false, true].map(|tainted| Sketch { tainted, ..same() }).into(),
        Input::Budget => {
            (0..=6).map(|used| Sketch { used: [("total".into(), used.into())].into(), ..same() }).collect()
        }
    }
}

impl Expr {
    /// An equal form, in three-valued logic too.
    fn rewritten(&self) -> Self {
        let not = |expr| Self::Not(Box::new(expr));
        match self {
            Self::Binary(a, operator, b) => {
                let (a, b) = (a.rewritten(), b.rewritten());
                match *operator {
                    "&&" => not(binary(not(b), "||", not(a))),
                    "||" => not(binary(not(b), "&&", not(a))),
                    "<" => not(binary(a, ">=", b)),
                    "<=" => {
                        binary(binary(b, "+", Self::Number(1.0)), ">=", binary(a, "+", Self::Number(1.0)))
                    }
                    ">" => binary(b, "<", a),
                    "==" => binary(binary(a.clone(), "<=", b.clone()), "&&", binary(a, ">=", b)),
                    "+" => binary(b, "+", a),
                    _ => binary(a, operator, b),
                }
            }
            Self::If(parts) => {
                let [condition, then, otherwise] = parts.each_ref().map(Self::rewritten);
                Self::If(Box::new([not(condition), otherwise, then]))
            }
            Self::Not(a) => not(a.rewritten()),
            Self::Apply(form, a) => Self::Apply(form, a.rewritten().into()),
            Self::Leaf(_) | Self::Number(_) => self.clone(),
        }
    }
}

impl std::fmt::Display for Expr {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Leaf(text) => write!(f, "({text})"),
            Self::Number(value) => write!(f, "({value})"),
            Self::Not(a) => write!(f, "(!{a})"),
            Self::Apply(form, a) => f.write_str(&form.replace('_', &a.to_string())),
            Self::Binary(a, operator, b) => write!(f, "({a} {operator} {b})"),
            Self::If(parts) => write!(f, "({} ? {} : {})", parts[0], parts[1], parts[2]),
        }
    }
}

fn leaf(text: &str) -> Expr {
    Expr::Leaf(text.into())
}

fn binary(a: Expr, operator: &'static str, b: Expr) -> Expr {
    Expr::Binary(Box::new(a), operator, Box::new(b))
}
