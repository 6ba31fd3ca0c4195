//! The `schemas` files: MCP `tools/list` results.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value as Json;

use super::{Shares, Whole};
use crate::bundle::normalize;
use crate::diagnostic::{Diagnostic, Warning};
use crate::document::Named;
use crate::document::schema::admit_nulls;
use crate::expr::Patterns;
use crate::findings::Findings;
use crate::{Bundle, Shape, json};

/// Gives each listed schema to the tool that its name resolves to, unless that writes its own `args`.
pub(super) fn deal(whole: &Whole<'_>, bundle: &Bundle, shares: &mut [Shares], findings: &mut Findings) {
    let mut origins = HashMap::new();
    for Named { name: file, span } in &whole.document.schemas {
        let mut fail =
            |message: String, help: &str| findings.errors.push(Diagnostic::error(*span, message, help));
        let Some(text) = bundle.schemas.get(file) else {
            fail(format!("cannot read `{file}`"), "name a UTF-8 file, by its path from the policy's folder");
            continue;
        };
        let listed = json::tool_list(&normalize(text)).unwrap_or_else(|reason| {
            fail(format!("`{file}` is no `tools/list` result"), &reason);
            Vec::new()
        });
        for (name, tool) in listed {
            let Some((index, text)) =
                whole.names.find(&name).and_then(|index| Some((index, whole.document.tools.get(index)?)))
            else {
                continue;
            };
            let (None, Some(schema), Some(shares)) =
                (&text.args, tool.get("inputSchema"), shares.get_mut(index))
            else {
                continue;
            };
            if let Some(first) = origins.insert(name.clone(), file) {
                fail(
                    format!("`{name}` is listed in `{first}` already"),
                    "keep one schema for it, or write its `args`",
                );
            }
            let mut admitting = schema.clone();
            if admit_nulls(&mut admitting) && !whole.document.nullable {
                findings.warnings.push(Diagnostic::warning(
                    Warning::IgnoredNullable,
                    *span,
                    format!(
                        "`{file}` has OpenAPI's `nullable`, which is ignored, so a null there is refused"
                    ),
                    "add `nullable: true` at the top of the policy",
                ));
            }
            let schema = if whole.document.nullable { &admitting } else { schema };
            match shape(schema, text.other_args, &mut findings.patterns) {
                Ok(shape) => drop(shares.schemas.insert(name, Arc::new(shape))),
                Err(reason) => fail(format!("the schema of `{name}` in `{file}` is not valid"), &reason),
            }
        }
        findings.check_patterns(*span);
    }
}

fn shape(schema: &Json, other_args: Option<bool>, patterns: &mut Patterns) -> Result<Shape, String> {
    let mut schema = schema.clone();
    if let (Some(true), Json::Object(keywords)) = (other_args, &mut schema) {
        keywords.insert("additionalProperties".into(), true.into());
    }
    Shape::imported(&schema, other_args == Some(false), patterns)
}
