//! Checking `value in lists.NAME`.
//!
//! `lists` is no reserved name, so a policy that has a `let` or a variable of that name keeps its meaning.

use super::parser::Form;
use super::{Checker, Expr, Function, Kind, Syntax, Type};
use crate::diagnostic::Diagnostic;

impl<'a> Checker<'a> {
    /// The key of `lists.KEY`, if that is what is written.
    pub(super) fn list_key(&self, syntax: &'a Syntax) -> Option<&'a Syntax> {
        let (Form::Select { .. }, [target, key]) = (&syntax.form, syntax.operands.as_slice()) else {
            return None;
        };
        matches!(&target.form, Form::Word(word) if word == "lists" && !self.is_defined(word)).then_some(key)
    }

    pub(super) fn listed(&mut self, written: &'a Syntax, key: &'a Syntax) -> Expr {
        if !self.is_deciding() {
            return self.fail(
                key.span,
                "a list cannot be used here",
                "it is read only while a call is decided",
            );
        }
        let (value, name) = (self.check(written), self.check(key));
        let Some(text) = name.as_text() else {
            return self.fail(key.span, "a list's name must be constant", "write `value in lists.NAME`");
        };
        let mut declared = self.scope.lists.iter().map(|list| list.name.as_str());
        if self.scope.lists.is_empty() {
            let help = format!("declare it: `lists: {{{text}: {{keys: caseless}}}}`");
            return self.fail(key.span, format!("unknown list `{text}`"), help);
        } else if !declared.clone().any(|known| known == text) {
            return self.report(Diagnostic::unknown(key.span, "list", text, &mut declared));
        }
        if !value.ty.can_be(&Type::Text) && !value.ty.can_be(&Type::Number) {
            let help = format!("for several values write `values.exists(x, x in lists.{text})`");
            return self.fail(written.span, format!("a list holds texts, and this is {}", value.ty), help);
        }
        Expr::new(Kind::Call(Function::Listed, vec![value, name]), Type::Bool)
    }
}

impl Expr {
    /// The value and the list's name, if it is a look-up.
    pub(crate) fn as_listed(&self) -> Option<(&Expr, &str)> {
        let Kind::Call(Function::Listed, operands) = &self.kind else { return None };
        Some((operands.first()?, operands.last()?.as_text()?))
    }
}
