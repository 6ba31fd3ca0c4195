//! CEL's grammar, with a span on every node.

use super::lexer::{Token, tokens};
use super::{Op, Val};
use crate::diagnostic::{Diagnostic, Span};
use crate::yaml::{Body, Node};

/// Bounds the recursion of everything that walks an expression.
pub(super) const DEPTH_MAX: usize = 64;

pub(crate) struct Syntax {
    pub(crate) span: Span,
    pub(super) form: Form,
    pub(super) operands: Vec<Syntax>,
    depth: usize,
}

pub(super) enum Form {
    Literal(Val<'static>),
    Word(String),
    /// Operands: the target and the key. A field is its name as a text.
    Select {
        optional: bool,
    },
    /// A method's receiver is its first operand.
    Call(String, Span),
    Not,
    Negate,
    And,
    Or,
    If,
    Binary(Op),
    List,
    /// Keys and values in turn.
    Map,
}

/// Reads a YAML scalar as an expression, and a YAML list or map as a literal made of expressions.
pub(crate) fn parse(node: &Node, source: &str) -> Result<Syntax, Diagnostic> {
    match &node.body {
        // YAML also spells these `True` and `TRUE`.
        Body::Scalar { .. } if node.to_json().is_boolean() => {
            Ok(Syntax::literal(node.span, Val::copied(&node.to_json())))
        }
        Body::Scalar { text, .. } if node.is_null() || text.trim().is_empty() => Err(Diagnostic::error(
            node.span,
            "an expression is missing here",
            "write one, such as `args.amount <= 100`",
        )),
        Body::Scalar { text, .. } => {
            let raw = source.get(node.span.start..node.span.end).unwrap_or_default();
            let mut tokens = tokens(text, raw, node.span.start)?;
            tokens.reverse();
            let mut parser = Parser { tokens, last: node.span, nesting: 0 };
            let syntax = parser.expression()?;
            match parser.peek() {
                Token::End => Ok(syntax),
                _ => Err(parser.expected("an operator")),
            }
        }
        Body::List(items) => Syntax::new(
            node.span,
            Form::List,
            items.iter().map(|item| parse(item, source)).collect::<Result<_, _>>()?,
        ),
        Body::Map(fields) => {
            let mut operands = Vec::new();
            for field in fields {
                operands.push(Syntax::literal(field.span, Val::text(&field.name)));
                operands.push(parse(&field.value, source)?);
            }
            Syntax::new(node.span, Form::Map, operands)
        }
    }
}

pub(super) fn too_deep(span: Span) -> Diagnostic {
    let message = format!("this expression passes the limit of {DEPTH_MAX} levels");
    Diagnostic::error(span, message, "split it into several rules, or add up a list with `sum`")
}

impl Syntax {
    pub(crate) fn unknown(span: Span) -> Self {
        Self::literal(span, Val::Unknown)
    }

    fn new(span: Span, form: Form, operands: Vec<Syntax>) -> Result<Self, Diagnostic> {
        let depth = operands.iter().map(|operand| operand.depth + 1).max().unwrap_or(0);
        if depth > DEPTH_MAX { Err(too_deep(span)) } else { Ok(Self { span, form, operands, depth }) }
    }

    fn literal(span: Span, value: Val<'static>) -> Self {
        Self { span, form: Form::Literal(value), operands: Vec::new(), depth: 0 }
    }
}

const LEVELS: [&[Op]; 3] = [
    &[Op::Eq, Op::Ne, Op::Lt, Op::Le, Op::Gt, Op::Ge, Op::In],
    &[Op::Add, Op::Sub],
    &[Op::Mul, Op::Div, Op::Rem],
];

struct Parser {
    /// The next token is the last.
    tokens: Vec<(Token, Span)>,
    /// The span of the token taken last.
    last: Span,
    nesting: usize,
}

type Parsed = Result<Syntax, Diagnostic>;

impl Parser {
    fn expression(&mut self) -> Parsed {
        self.nested(|parser| {
            let condition = parser.junction("||", Form::Or, |parser| {
                parser.junction("&&", Form::And, |parser| parser.binary(0))
            })?;
            if !parser.take("?") {
                return Ok(condition);
            }
            let then = parser.expression()?;
            parser.need(":")?;
            let operands = vec![condition, then, parser.expression()?];
            parser.node(Form::If, operands)
        })
    }

    fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        self.nesting += 1;
        let parsed = if self.nesting > DEPTH_MAX { Err(too_deep(self.last)) } else { parse(self) };
        self.nesting -= 1;
        parsed
    }

    fn junction(&mut self, symbol: &str, form: Form, operand: fn(&mut Self) -> Parsed) -> Parsed {
        let first = operand(self)?;
        if !self.is_at(symbol) {
            return Ok(first);
        }
        let mut operands = vec![first];
        while self.take(symbol) {
            operands.push(operand(self)?);
        }
        self.node(form, operands)
    }

    fn binary(&mut self, level: usize) -> Parsed {
        let Some(operators) = LEVELS.get(level) else { return self.unary() };
        let mut left = self.binary(level + 1)?;
        while let Some(op) = operators.iter().find(|op| self.take(op.text())) {
            let operands = vec![left, self.binary(level + 1)?];
            left = self.node(Form::Binary(*op), operands)?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Parsed {
        let form = match self.peek() {
            Token::Symbol("!") => Form::Not,
            Token::Symbol("-") => Form::Negate,
            _ => return self.member(),
        };
        self.next();
        let start = self.last;
        let operand = self.nested(Self::unary)?;
        Syntax::new(start.to(self.last), form, vec![operand])
    }

    fn member(&mut self) -> Parsed {
        let mut target = self.primary()?;
        loop {
            target = if self.take("[") {
                let optional = self.take("?");
                let key = self.expression()?;
                self.need("]")?;
                self.node(Form::Select { optional }, vec![target, key])?
            } else if self.take(".") {
                self.after_dot(target)?
            } else {
                return Ok(target);
            };
        }
    }

    fn after_dot(&mut self, target: Syntax) -> Parsed {
        let optional = self.take("?");
        let name = match self.peek() {
            Token::Word(name) => name.clone(),
            Token::Symbol("in") => "in".to_owned(),
            _ => return Err(self.expected("a field's name")),
        };
        self.next();
        let span = self.last;
        if optional || !self.take("(") {
            return self
                .node(Form::Select { optional }, vec![target, Syntax::literal(span, Val::text(&name))]);
        }
        let mut operands = vec![target];
        operands.extend(self.items(")")?);
        self.node(Form::Call(name, span), operands)
    }

    fn primary(&mut self) -> Parsed {
        if matches!(self.peek(), Token::End)
            || matches!(self.peek(), Token::Symbol(s) if !["(", "[", "{"].contains(s))
        {
            return Err(self.expected("a value"));
        }
        let token = self.next();
        let start = self.last;
        let (form, operands) = match token {
            Token::Number(number) => (Form::Literal(Val::Number(number)), Vec::new()),
            Token::Text(text) => (Form::Literal(Val::text(&text)), Vec::new()),
            Token::Word(name) if self.take("(") => (Form::Call(name, start), self.items(")")?),
            Token::Word(word) => match word.as_str() {
                "true" | "false" => (Form::Literal(Val::Bool(word == "true")), Vec::new()),
                "null" => (Form::Literal(Val::Missing), Vec::new()),
                _ => (Form::Word(word), Vec::new()),
            },
            Token::Symbol("[") => (Form::List, self.items("]")?),
            Token::Symbol("{") => (Form::Map, self.items("}")?),
            Token::Symbol(_) | Token::End => {
                let inner = self.expression()?;
                self.need(")")?;
                return Ok(Syntax { span: start.to(self.last), ..inner });
            }
        };
        Syntax::new(start.to(self.last), form, operands)
    }

    /// Expressions up to `close`, split by commas; in a map, each is a pair split by a colon.
    fn items(&mut self, close: &str) -> Result<Vec<Syntax>, Diagnostic> {
        let mut items = Vec::new();
        while !self.take(close) {
            items.push(self.expression()?);
            if close == "}" {
                self.need(":")?;
                items.push(self.expression()?);
            }
            if !self.take(",") {
                self.need(close)?;
                break;
            }
        }
        Ok(items)
    }

    /// A node from its first operand to the token taken last.
    fn node(&self, form: Form, operands: Vec<Syntax>) -> Parsed {
        Syntax::new(operands.first().map_or(self.last, |first| first.span.to(self.last)), form, operands)
    }

    fn peek(&self) -> &Token {
        self.tokens.last().map_or(&Token::End, |(token, _)| token)
    }

    fn next(&mut self) -> Token {
        let (token, span) = self.tokens.pop().unwrap_or((Token::End, self.last));
        self.last = span;
        token
    }

    fn is_at(&self, symbol: &str) -> bool {
        matches!(self.peek(), Token::Symbol(found) if *found == symbol)
    }

    fn take(&mut self, symbol: &str) -> bool {
        self.is_at(symbol) && self.next() != Token::End
    }

    fn need(&mut self, symbol: &str) -> Result<(), Diagnostic> {
        if self.take(symbol) { Ok(()) } else { Err(self.expected(&format!("`{symbol}`"))) }
    }

    fn expected(&self, what: &str) -> Diagnostic {
        let span = self.tokens.last().map_or(self.last, |(_, span)| *span);
        match self.peek() {
            Token::End => {
                let help =
                    "finish the expression; quote it if it holds ` #`, or a comma inside `{…}` or `[…]`";
                Diagnostic::error(span, format!("expected {what} after this"), help)
            }
            _ => Diagnostic::error(
                span,
                format!("expected {what} here"),
                "expressions are written as in CEL: `a && !b || c`",
            ),
        }
    }
}
