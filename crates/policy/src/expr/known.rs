//! Checking `known()`.

use super::{Checker, Expr, Function, Kind, Name, Syntax, Type};
use crate::diagnostic::{Diagnostic, Span};

impl<'a> Checker<'a> {
    pub(super) fn known(&mut self, span: Span, operands: &'a [Syntax]) -> Expr {
        if !self.is_deciding() {
            return self.fail(
                span,
                "`known()` cannot be used here",
                "the user's words come only with a call",
            );
        }
        self.findings.features.note(span, "`known()`");
        let (value, kind) = match operands {
            [value] => {
                let value = self.check(value);
                let kind = self.kind_of(&value);
                (value, kind)
            }
            [value, written] => {
                let (value, kind) = (self.check(value), self.typed(written, &Type::Text));
                let Some(name) = kind.as_text() else {
                    return self.fail(
                        written.span,
                        "a kind must be a constant text",
                        "write `known(x, 'address')`",
                    );
                };
                let kinds = self.scope.kinds;
                if !kinds.contains(name) {
                    return self.report(Diagnostic::unknown(
                        written.span,
                        "kind",
                        name,
                        kinds.iter().map(String::as_str),
                    ));
                }
                (value, Some(kind))
            }
            _ => {
                return self.fail(
                    span,
                    "`known` cannot take these arguments",
                    "write `known(x)` or `known(x, 'kind')`",
                );
            }
        };
        Expr::new(Kind::Call(Function::Known, [value].into_iter().chain(kind).collect()), Type::Bool)
    }

    /// The kind of one of the tool's targets.
    fn kind_of(&self, value: &Expr) -> Option<Expr> {
        let (root, keys) = value.chain();
        let (Kind::Name(Name::Args), [key]) = (&root.kind, keys.as_slice()) else { return None };
        let target =
            self.scope.targets.iter().find(|target| Some(&*target.argument.name) == key.as_text())?;
        Some(Expr::text(&target.kind))
    }
}
