//! The formulas for JSON Schemas against the real validator, on generated schemas.

use mitr_policy::{Bundle, Policy};
use mitr_solver::{Change, diff};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::{Value as Json, json};

use crate::{compile, seeds, with_tool};

const SCALARS: &str = r#"[null, true, false, -1, 0, 0.3, 0.5, 1, 1.0, 1.5, 2, 3, 1e-19, 1.0000000000000000001, 1e30, "", "a", "b", "ab", "яяя"]"#;

fn schema(rng: &mut StdRng, depth: u32) -> Json {
    let mut keywords = serde_json::Map::new();
    for _ in 0..rng.random_range(1..=2) {
        let (keyword, value) = keyword(rng, depth);
        keywords.insert(keyword.into(), value);
    }
    keywords.into()
}

fn keyword(rng: &mut StdRng, depth: u32) -> (&'static str, Json) {
    let (keywords, values): (&[_], _) = match rng.random_range(0..if depth == 0 { 9 } else { 15 }) {
        0..3 => (
            &["type"],
            json!([
                "integer",
                "number",
                "string",
                "array",
                "object",
                ["integer", "null"],
                ["string", "boolean"]
            ]),
        ),
        3 => (&["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], json!([0, 0.5, 1, 2])),
        4 => (&["multipleOf"], json!([0.1, 0.5, 1, 2])),
        5 => (&["minLength", "maxLength", "minItems", "maxItems"], json!([0, 1, 2])),
        6 => (&["enum"], json!([[1, "a"], [0.5, null], ["a", "b"], [true, [1]]])),
        7 if rng.random() => (&["pattern"], json!(["^a"])),
        7 => (&["uniqueItems"], json!([true])),
        8 if rng.random() => (&["required"], json!([["a"], ["b"]])),
        8 => (&["additionalProperties"], json!([false])),
        9 | 10 => (&["items", "items", "not", "additionalProperties"], json!([schema(rng, depth - 1)])),
        11 | 12 => (&["properties"], json!([{"a": schema(rng, depth - 1)}, {"b": schema(rng, depth - 1)}])),
        _ => {
            (&["anyOf", "anyOf", "allOf", "oneOf"], json!([[schema(rng, depth - 1), schema(rng, depth - 1)]]))
        }
    };
    (keywords.choose(rng).unwrap(), values.as_array().unwrap().choose(rng).unwrap().clone())
}

/// The schema with one keyword dropped or set, at its top or further in.
fn edited(rng: &mut StdRng, schema: &Json) -> Json {
    let mut edited = schema.clone();
    let places = ["", "/items", "/not", "/properties/a", "/properties/b", "/anyOf/0", "/allOf/1", "/oneOf/0"];
    let places: Vec<_> = places.into_iter().filter(|place| schema.pointer(place).is_some()).collect();
    let keywords = edited.pointer_mut(places.choose(rng).unwrap()).unwrap().as_object_mut().unwrap();
    if rng.random() {
        keywords.remove(&keywords.keys().next().unwrap().clone());
    }
    if rng.random_bool(0.7) {
        let (keyword, value) = keyword(rng, 1);
        keywords.insert(keyword.into(), value);
    }
    edited
}

fn calls() -> Vec<Json> {
    let scalars: Vec<Json> = serde_json::from_str(SCALARS).unwrap();
    let nested = scalars.iter().flat_map(|it| {
        [
            json!([it]),
            json!([it, 1]),
            json!(["a", it, it]),
            json!({"a": it}),
            json!({"b": it}),
            json!({"a": it, "b": 1}),
            json!({"c": it}),
            json!([[it]]),
        ]
    });
    let values = scalars.iter().cloned().chain(nested).chain([json!([]), json!({})]);
    values.map(|value| json!({"v": value})).chain([json!({}), json!({"v": 1, "w": 1})]).collect()
}

/// With the schema written in the policy, or imported.
fn policy(schema: &Json, is_required: bool, is_imported: bool) -> Policy {
    if !is_imported {
        let optional = if is_required { "" } else { "v" };
        return compile(&with_tool(&format!("tier: R2, args: {{v: {schema}}}, optional: [{optional}]")));
    }
    let required = if is_required { json!(["v"]) } else { json!([]) };
    let whole = json!({"type": "object", "properties": {"v": {"$ref": "#/$defs/v"}}, "required": required, "$defs": {"v": schema}});
    let listed = json!({"tools": [{"name": "act", "inputSchema": whole}]}).to_string();
    let source = with_tool("tier: R2") + "schemas: [tools.json]\n";
    Policy::compile(&Bundle::gather("policy.yaml", &source, |_| Some(listed.clone()))).unwrap()
}

#[test]
fn no_difference_between_two_schemas_is_missed() {
    let (calls, mut counts) = (calls(), [0; 3]);
    for seed in seeds(300) {
        let rng = &mut StdRng::seed_from_u64(seed);
        let one = schema(rng, 2);
        let other = edited(rng, &one);
        let (is_required, is_imported) = (rng.random(), rng.random_bool(0.3));
        let old = policy(&one, is_required, is_imported);
        let new = policy(&other, is_required != rng.random_bool(0.1), is_imported != rng.random_bool(0.1));
        let found = diff(&old, &new);
        let accepts = |policy: &Policy, args| policy.tools()[0].shape("act").unwrap().accepts(args);
        for (lax, strict, said) in [
            (&new, &old, [Change::Looser, Change::Undecided]),
            (&old, &new, [Change::Stricter, Change::SameOrStricter]),
        ] {
            let finding = found.tools[0].findings.iter().find(|finding| said.contains(&finding.change));
            let missed =
                calls.iter().find(|args| finding.is_none() && accepts(lax, args) && !accepts(strict, args));
            assert_eq!(missed, None, "seed {seed}: {found}\n{one}\n{other}");
            counts[finding.map_or(0, |finding| 1 + usize::from(finding.example.is_none()))] += 1;
        }
    }
    println!("proved, refuted, undecided: {counts:?}");
    assert!(counts[0] > 150 && counts[1] > 150 && counts[2] < counts[1] / 2, "{counts:?}");
}
