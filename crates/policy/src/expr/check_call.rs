//! Checking functions and loops.

use std::sync::Arc;

use super::calendar::fixed_zone;
use super::check::{Variable, list, unknown};
use super::parser::Form;
use super::shell::effects_type;
use super::{
    Checker, Compiled, Expr, Function, Kind, Loop, LoopKind, RESERVED_NAMES, Syntax, Type, Val, numbers,
    zone_named,
};
use crate::diagnostic::{Diagnostic, Span, Warning};

/// What each use of a table of patterns holds for one of them.
const PATTERN_ENTRY_BYTES: usize = 32;

impl<'a> Checker<'a> {
    pub(super) fn call(&mut self, name: &str, span: Span, operands: &'a [Syntax]) -> Expr {
        if let Some((_, kind)) = LoopKind::NAMED.iter().find(|(known, _)| *known == name) {
            return self.repeat(*kind, name, span, operands);
        }
        if let Some((_, function)) = Function::NAMED.iter().find(|(known, _)| *known == name) {
            return self.function(*function, span, operands);
        }
        match (name, operands) {
            ("has", [operand]) => self.has(operand),
            ("orValue", [operand, default]) => {
                let Some(operand) = self.selection(operand) else { return unknown() };
                let default = self.check(default);
                let ty = Type::common([operand.ty.clone(), default.ty.clone()]);
                Expr::new(Kind::OrValue(operand.into(), default.into()), ty)
            }
            ("matches", [text, pattern]) => self.matches(text, pattern),
            ("confirmed", []) => self.confirmed(span),
            ("confirmed", _) => self.misused(name, span, "confirmed()"),
            ("has", _) => self.misused(name, span, "has(args.field)"),
            ("orValue", _) => self.misused(name, span, "args.?field.orValue(default)"),
            ("matches", _) => self.misused(name, span, "text.matches(pattern)"),
            _ => {
                let known = Function::NAMED
                    .iter()
                    .map(|(name, _)| *name)
                    .chain(LoopKind::NAMED.map(|(name, _)| name));
                self.report(Diagnostic::unknown(
                    span,
                    "function",
                    name,
                    known.chain(["has", "orValue", "matches", "confirmed"]),
                ))
            }
        }
    }

    fn misused(&mut self, name: &str, span: Span, usage: &str) -> Expr {
        self.fail(span, format!("`{name}` cannot take these arguments"), format!("write `{usage}`"))
    }

    pub(super) fn has(&mut self, operand: &'a Syntax) -> Expr {
        self.selection(operand)
            .map_or_else(unknown, |operand| Expr::new(Kind::Has(operand.into()), Type::Bool))
    }

    /// Something that can be missing.
    fn selection(&mut self, syntax: &'a Syntax) -> Option<Expr> {
        let expr = self.check(syntax);
        if matches!(expr.kind, Kind::Select { .. } | Kind::Variable(..) | Kind::Name(_) | Kind::Const(..)) {
            return Some(expr);
        }
        self.fail(
            syntax.span,
            "only a field or a key can be missing",
            "test the field that this is computed from",
        );
        None
    }

    fn function(&mut self, function: Function, span: Span, written: &'a [Syntax]) -> Expr {
        if function == Function::Known {
            return self.known(span, written);
        }
        if function == Function::Signed && !self.reads_session() {
            return self.misplaced("signed", span);
        }
        if !function.is_in_version_1() {
            self.findings.features.note(span, format!("the function `{}`", function.name()));
        }
        if function == Function::Shell && !self.scope.has_programs {
            let help =
                "list them under `programs`; `mitr policy init --pack coding-agent` prints the usual ones";
            return self.fail(span, "`shell` knows no programs", help);
        }
        let mut operands = self.all_typed(written, &Type::Any);
        if matches!(function, Function::Min | Function::Max) && operands.len() > 1 {
            operands = vec![list(operands)];
        }
        match (function, operands.as_slice()) {
            (Function::Get(_), [_, zone]) | (Function::AddMonths | Function::AddYears, [_, _, zone]) => {
                match zone.as_text().filter(|name| zone_named(name).is_none()) {
                    Some(name) if fixed_zone(name).is_none() => {
                        let help =
                            "write an IANA name, such as `Europe/Moscow`, or an offset, such as `+03:00`";
                        return self.fail(span, format!("unknown time zone `{name}`"), help);
                    }
                    Some(_) => self.findings.features.note(span, "an offset as a time zone"),
                    None => {}
                }
            }
            (Function::Get(_), [of]) if of.ty == Type::Duration => {
                self.findings.features.note(span, format!("`{}` of a duration", function.name()));
            }
            (Function::Round(_), [_, count])
                if count.ty == Type::Number
                    && count.as_const().is_some_and(|it| numbers::places(it).is_none()) =>
            {
                return self.fail(
                    span,
                    "this is always unknown",
                    "round to a whole number of places, from 0 to 18",
                );
            }
            _ => {}
        }
        let types: Vec<_> = operands.iter().map(|operand| &operand.ty).collect();
        match result_type(function, &types) {
            Some(ty) => Expr::new(Kind::Call(function, operands), ty),
            None => self.misused(function.name(), span, &usage(function)),
        }
    }

    fn matches(&mut self, text: &'a Syntax, written: &'a Syntax) -> Expr {
        let (text, pattern) = (self.typed(text, &Type::Text), self.typed(written, &Type::Text));
        let mut compiled = Compiled::new();
        let mut pending: Vec<_> = self.origin(&pattern).into_iter().collect();
        // A table of maps may hold other texts beside its patterns.
        let mut all_are_patterns = true;
        while let Some(value) = pending.pop().filter(|_| !self.findings.patterns.is_full()) {
            match value {
                Val::List(items) => pending.extend(items.iter()),
                Val::Map(map) => {
                    all_are_patterns = false;
                    pending.extend(map.entries().into_iter().map(|(_, value)| value));
                }
                Val::Text(source) => match self.findings.patterns.compile(&source) {
                    Ok(regex) => drop(compiled.insert(source.shared(), regex)),
                    Err(reason) if all_are_patterns => {
                        return self.fail(
                            written.span,
                            format!("`{}` is no regular expression", &*source),
                            reason,
                        );
                    }
                    Err(_) => {}
                },
                _ => {}
            }
        }
        self.findings.check_patterns(written.span);
        self.findings.count_bytes(written.span, PATTERN_ENTRY_BYTES * compiled.len());
        if let Some(class) = compiled.values().filter_map(|pattern| pattern.wide_class.as_ref()).min() {
            self.findings.warnings.push(Diagnostic::warning(Warning::UnicodeClass,
                written.span,
                format!("`{class}` in a pattern covers all of Unicode, and not only ASCII as in CEL"),
                "write a class such as `[0-9]` or `[A-Za-z0-9_]`, or start the pattern with `(?u)` if you mean it",
            ));
        }
        Expr::new(Kind::Matches(text.into(), pattern.into(), Arc::new(compiled)), Type::Bool)
    }

    fn origin(&self, expr: &Expr) -> Option<Val<'static>> {
        expr.origin(|slot| self.variables.get(slot)?.origin.clone())
    }

    fn repeat(&mut self, kind: LoopKind, name: &str, span: Span, operands: &'a [Syntax]) -> Expr {
        let (variables, filter) = match (kind, operands) {
            (LoopKind::Map, [_, x, filter, _]) => (vec![x], Some(filter)),
            (LoopKind::TransformList, [_, i, x, filter, _]) => (vec![i, x], Some(filter)),
            (
                LoopKind::All | LoopKind::Exists | LoopKind::ExistsOne | LoopKind::TransformList,
                [_, i, x, _],
            ) => (vec![i, x], None),
            (_, [_, x, _]) if kind != LoopKind::TransformList => (vec![x], None),
            _ => (Vec::new(), None),
        };
        let word = |syntax: &Syntax| match &syntax.form {
            Form::Word(word) if word == "item" || !RESERVED_NAMES.contains(&word.as_str()) => {
                Some(Arc::from(word.as_str()))
            }
            _ => None,
        };
        let names: Vec<Arc<str>> = variables.into_iter().map(word).collect::<Option<_>>().unwrap_or_default();
        let (false, [written, .., body]) = (names.is_empty(), operands) else {
            let variables = if kind == LoopKind::TransformList { "i, x" } else { "x" };
            return self.misused(name, span, &format!("list.{name}({variables}, …)"));
        };
        let over = self.check(written);
        let types = match (&over.ty, names.len()) {
            (Type::List(_), 2) => vec![Type::Number, over.ty.element()],
            (Type::List(_), _) => vec![over.ty.element()],
            (Type::Map(_), _) => vec![Type::Text, over.ty.element()],
            (Type::Any, _) => vec![Type::Any, Type::Any],
            (other, _) => {
                return self.fail(
                    written.span,
                    format!("expected a list or a map, found {other}"),
                    "check the field's name and its schema",
                );
            }
        };
        let first = types.first().cloned().unwrap_or(Type::Any);
        let origin = self.origin(&over);
        let outer = self.variables.len();
        self.variables.extend(names.iter().zip(types).map(|(name, ty)| Variable {
            name: name.clone(),
            ty,
            origin: origin.clone(),
        }));
        let filter = filter.map(|filter| self.typed(filter, &Type::Bool));
        let maps = matches!(kind, LoopKind::Map | LoopKind::TransformList);
        let body = self.typed(body, if maps { &Type::Any } else { &Type::Bool });
        self.variables.truncate(outer);
        let ty = match kind {
            _ if maps => Type::list(body.ty.clone()),
            LoopKind::Filter => Type::list(first),
            _ => Type::Bool,
        };
        Expr::new(Kind::Loop(Box::new(Loop { kind, over, variables: names, filter, body })), ty)
    }
}

fn result_type(function: Function, operands: &[&Type]) -> Option<Type> {
    use Function as F;
    use Type::{Any, Bool, Duration, List, Map, Number, Text, Time};
    Some(match (function, operands) {
        (F::Signed, [] | [Text | Any])
        | (F::Size, [Text | List(_) | Map(_) | Any])
        | (F::Number, [Text | Number | Any]) => Number,
        (F::Sum, [list @ (List(_) | Any)]) => match list.element() {
            Number => Number,
            // The sum of an empty list is the number 0.
            Any | Duration => Any,
            _ => return None,
        },
        (F::Min | F::Max, [list @ (List(_) | Any)]) if list.element().is_ordered() => list.element(),
        (F::Sort, [list @ (List(_) | Any)]) if list.element().is_ordered() => Type::list(list.element()),
        (F::Distinct, [list @ (List(_) | Any)]) => Type::list(list.element()),
        (F::Flatten, [list @ (List(_) | Any)]) => match list.element() {
            inner @ List(_) => inner,
            other => Type::list(other),
        },
        (F::StartsWith | F::EndsWith | F::Contains | F::Within, [Text | Any, Text | Any]) => Bool,
        (F::Split, [Text | Any, Text | Any]) | (F::Argv, [Text | Any]) => Type::list(Text),
        (F::LowerAscii | F::UpperAscii | F::Trim | F::Host, [Text | Any])
        | (F::String, [Any | Bool | Number | Text | Time | Duration]) => Text,
        (F::Absolute, [Text | Any, Text | Any, Text | Any]) => Text,
        (F::Touches, [Text | Any, patterns]) if patterns.can_be(&Type::list(Text)) => Bool,
        (F::Shell, [Text | Any, Text | Any, Text | Any, Text | Any]) => effects_type(),
        (F::Timestamp | F::Date, [Text | Time | Any]) => Time,
        (F::Duration, [Text | Duration | Any]) => Duration,
        (F::Get(_), [Time | Any] | [Time | Any, Text | Any])
        | (F::Round(_), [Number | Any] | [Number | Any, Number | Any])
        | (F::Int, [Number | Text | Time | Any])
        | (F::Double, [Number | Text | Any]) => Number,
        (F::Get(part), [Duration]) if part.of_duration(0.into()).is_some() => Number,
        (F::AddMonths | F::AddYears, [Time | Any, Number | Any] | [Time | Any, Number | Any, Text | Any]) => {
            Time
        }
        (F::Abs, [same @ (Number | Duration | Any)]) => Type::clone(same),
        (F::Json, [Text | Any]) => Any,
        (
            F::Replace,
            [Text | Any, Text | Any, Text | Any] | [Text | Any, Text | Any, Text | Any, Number | Any],
        )
        | (F::Substring, [Text | Any, Number | Any] | [Text | Any, Number | Any, Number | Any]) => Text,
        _ => return None,
    })
}

fn usage(function: Function) -> String {
    let name = function.name();
    let usage = match function {
        Function::Signed => "signed()` or `signed('role')",
        Function::Known => "known(x)",
        Function::Size => "size(text, list or map)",
        Function::Sum => "numbers.sum()",
        Function::Min => "list.min()` or `min(a, b)",
        Function::Max => "list.max()` or `max(a, b)",
        Function::Sort => "list.sort()`, for numbers, texts or times; `list.map(x, x.field).sort()",
        Function::Distinct => "list.distinct()",
        Function::Flatten => "list.flatten()",
        Function::StartsWith => "text.startsWith(text)",
        Function::EndsWith => "text.endsWith(text)",
        Function::Contains | Function::Glob | Function::Listed => "text.contains(text)` or `item in list",
        Function::Split => "text.split(separator)",
        Function::LowerAscii => "text.lowerAscii()",
        Function::Trim => "text.trim()",
        Function::String => "string(scalar)",
        Function::Number => "number(text)",
        Function::Timestamp => "timestamp(text)",
        Function::Duration => "duration('24h')",
        Function::Date => "date(time)",
        Function::Get(_) => return format!("time.{name}()"),
        Function::AddMonths | Function::AddYears => return format!("time.{name}(count)"),
        Function::Round(_) => return format!("{name}(number)` or `{name}(number, places)"),
        Function::Abs => "abs(number or duration)",
        Function::Int => "int(number, text or time)",
        Function::Double => "double(number or text)",
        Function::Json => "json(text)",
        Function::Replace => "text.replace(old, new)",
        Function::Substring => "text.substring(start)` or `text.substring(start, end)",
        Function::UpperAscii => "text.upperAscii()",
        Function::Within => "within(path, folder)",
        Function::Host => "host(url)",
        Function::Argv => "argv(command)",
        Function::Absolute => "absolute(path, cwd, home)",
        Function::Touches => "touches(path, patterns)",
        Function::Shell => "shell(command, cwd, project, home)",
    };
    usage.to_owned()
}
