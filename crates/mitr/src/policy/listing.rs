//! A tool's matrix, for people.

use mitr_policy::matrix::{Matrix, Sort, Source, Term, ToolMatrix, Value};

pub(super) fn tool(matrix: &Matrix, tool: &ToolMatrix) -> String {
    let show = |term: &Term| bare(matrix, term);
    let facts = tool.facts.iter().enumerate().map(|(index, fact)| {
        let sort = match fact.sort {
            Sort::Bool => "bool",
            Sort::Number => "number",
            Sort::Text => "text",
        };
        let opaque = if matches!(fact.source, Source::Opaque { .. }) { "  (opaque to Z3)" } else { "" };
        format!("f{index:<3}{sort:<7}{}{opaque}", fact.name)
    });
    let tiers = tool.tiers.iter().map(|case| match case.when {
        Term::Const(Value::Bool(true)) => format!("R{}", case.is),
        _ => format!("R{} when {}", case.is, show(&case.when)),
    });
    let sections: [(&str, Vec<String>); 5] = [
        ("tier", tiers.collect()),
        ("facts", facts.collect()),
        (
            "predicates",
            tool.predicates
                .iter()
                .enumerate()
                .map(|(index, term)| format!("p{index:<3}{}", show(term)))
                .collect(),
        ),
        ("rules", tool.rules.iter().map(|rule| format!("{}: {}", rule.name, show(&rule.term))).collect()),
        (
            "guarantees",
            tool.guarantees.iter().map(|it| format!("{}: never {}", it.name, show(&it.never))).collect(),
        ),
    ];
    let mut text = format!("{}{}\n", tool.name, if tool.shadow { " (shadow)" } else { "" });
    for (title, lines) in sections.iter().filter(|(_, lines)| !lines.is_empty()) {
        text += &format!("  {title}\n    {}\n", lines.join("\n    "));
    }
    text
}

fn bare(matrix: &Matrix, term: &Term) -> String {
    let joined = |joint: &str| {
        term.operands().into_iter().map(|part| operand(matrix, part)).collect::<Vec<_>>().join(joint)
    };
    let table = |index: &usize| matrix.tables.get(*index).map_or("", |table| &table.name);
    match term {
        Term::Const(Value::Bool(value)) => value.to_string(),
        Term::Const(Value::Number(number)) => number.to_string(),
        Term::Const(Value::Text(index)) => {
            format!("'{}'", matrix.texts.get(*index as usize).map_or("", String::as_str))
        }
        Term::Const(Value::Unknown) | Term::Unknown(_) => "unknown".into(),
        Term::Fact(index) => format!("f{index}"),
        Term::Predicate(index) => format!("p{index}"),
        Term::Tier => "tier".into(),
        Term::Not(_) => format!("!{}", joined("")),
        Term::And(_) => joined(" && "),
        Term::Or(_) => joined(" || "),
        Term::If(condition, then, otherwise) => {
            format!(
                "{} ? {} : {}",
                operand(matrix, condition),
                operand(matrix, then),
                operand(matrix, otherwise)
            )
        }
        Term::Eq(..) => joined(" == "),
        Term::Lt(..) => joined(" < "),
        Term::Le(..) => joined(" <= "),
        Term::Add(..) => joined(" + "),
        Term::Sub(..) => joined(" - "),
        Term::Lookup(index, _) => format!("{}[{}]", table(index), joined(", ")),
        Term::Member(index, _) => format!("{} in {}", joined(", "), table(index)),
        _ => {
            let (before, after) = term.affixes();
            format!("{before}{}{after}", joined(""))
        }
    }
}

fn operand(matrix: &Matrix, term: &Term) -> String {
    let is_tight = term.operands().is_empty()
        || matches!(term, Term::Not(_) | Term::Lookup(..))
        || term.affixes().1.ends_with(')');
    if is_tight { bare(matrix, term) } else { format!("({})", bare(matrix, term)) }
}
