//! Keys that differ only in letter case from a name that the policy declares or reads in the same place.
//!
//! Go's `encoding/json` takes `Repo` for `repo`, so such a key could run with a value that no rule saw.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value as Json;

use crate::parts::Parts;

/// The names in one document. It is a graph, since a schema can refer to itself; the first place is the top.
#[derive(Default)]
pub(crate) struct Spellings(Vec<Place>);

/// The names of one object, and where its values lead.
#[derive(Default)]
struct Place {
    fields: BTreeMap<String, Vec<usize>>,
    /// Each name by its folded form.
    folded: BTreeMap<String, String>,
    /// The places of every item or value.
    each: Vec<usize>,
    /// Further places of the same value.
    same: Vec<usize>,
}

/// A key in another case, and the name that it could be taken for.
pub(crate) struct Misspelling<'a> {
    /// The keys and positions down to it, the last first.
    pub(crate) path: Vec<String>,
    pub(crate) name: &'a str,
}

/// Equal for two keys if Unicode's simple case folding, which Go uses, makes them equal.
pub fn folded(key: &str) -> String {
    key.to_lowercase().to_uppercase()
}

impl Spellings {
    pub(crate) fn of_parts(parts: &Parts) -> Self {
        let mut this = Self::default();
        this.add_parts(parts);
        this
    }

    /// `base` gives the schema in which the references under a top-level field are looked up.
    pub(crate) fn of_schema<'s>(top: &'s Json, base: impl Fn(&'s Json) -> &'s Json) -> Self {
        let (mut places, mut numbers) = (Vec::new(), HashMap::from([(std::ptr::from_ref(top), 0)]));
        let mut met = vec![(top, top)];
        while let Some((schema, own_base)) = met.get(places.len()).copied() {
            let is_top = places.is_empty();
            let number = |schema: &'s Json| {
                *numbers.entry(std::ptr::from_ref(schema)).or_insert_with(|| {
                    met.push((schema, if is_top { base(schema) } else { own_base }));
                    met.len() - 1
                })
            };
            places.push(Place::of_schema(schema, own_base, number));
        }
        Self(places)
    }

    fn add_parts(&mut self, parts: &Parts) -> usize {
        let (number, mut place) = (self.0.len(), Place::default());
        self.0.push(Place::default());
        parts.fields.iter().for_each(|(name, parts)| place.name(name).push(self.add_parts(parts)));
        place.each.extend(parts.each.iter().map(|parts| self.add_parts(parts)));
        self.0.get_mut(number).into_iter().for_each(|slot| *slot = std::mem::take(&mut place));
        number
    }
}

impl<'a> Misspelling<'a> {
    /// The first key in `value` that is misspelt for the names of these documents together.
    pub(crate) fn find(documents: impl Iterator<Item = &'a Spellings> + Clone, value: &Json) -> Option<Self> {
        // Most calls are flat, and use only the names at the top.
        let tops = || documents.clone().filter_map(|document| document.0.first());
        let is_plain = |(key, value)| !has_keys(value) && tops().any(|top| top.fields.contains_key(key));
        if value.as_object().is_some_and(|fields| fields.iter().all(is_plain)) {
            return None;
        }
        Self::find_at(documents.map(|document| (document, 0)).collect(), value)
    }

    fn find_at(numbers: Vec<(&'a Spellings, usize)>, value: &Json) -> Option<Self> {
        let places = reached(numbers);
        let below = |key: &str, value: &Json| {
            let numbers = places.iter().flat_map(|(document, place)| {
                place
                    .fields
                    .get(key)
                    .into_iter()
                    .flatten()
                    .chain(&place.each)
                    .map(|number| (*document, *number))
            });
            let mut found = Self::find_at(numbers.collect(), value)?;
            found.path.push(key.to_owned());
            Some(found)
        };
        match value {
            _ if places.is_empty() => None,
            Json::Array(items) => {
                let mut nested = items.iter().enumerate().filter(|(_, item)| has_keys(item));
                nested.find_map(|(index, item)| below(&index.to_string(), item))
            }
            Json::Object(fields) => fields.iter().find_map(|(key, value)| {
                let found = taken_for(&places, key).map(|name| Self { path: vec![key.clone()], name });
                found.or_else(|| has_keys(value).then(|| below(key, value))?)
            }),
            _ => None,
        }
    }
}

fn has_keys(value: &Json) -> bool {
    value.is_object() || value.is_array()
}

/// These places and all that are of the same value, each once, if they have anything to say.
fn reached(mut pending: Vec<(&Spellings, usize)>) -> Vec<(&Spellings, &Place)> {
    let mut places = Vec::<(_, &Place)>::new();
    while let Some((document, number)) = pending.pop() {
        let Some(place) = document.0.get(number) else { continue };
        let is_blank = place.fields.is_empty() && place.each.is_empty() && place.same.is_empty();
        if !is_blank && !places.iter().any(|(_, known)| std::ptr::eq(*known, place)) {
            places.push((document, place));
            pending.extend(place.same.iter().map(|number| (document, *number)));
        }
    }
    places
}

fn taken_for<'p>(places: &[(&Spellings, &'p Place)], key: &str) -> Option<&'p str> {
    if places.iter().any(|(_, place)| place.fields.contains_key(key)) {
        return None;
    }
    let folded = folded(key);
    places.iter().find_map(|(_, place)| place.folded.get(&folded)).map(String::as_str)
}

impl Place {
    fn of_schema<'s>(schema: &'s Json, base: &'s Json, mut number: impl FnMut(&'s Json) -> usize) -> Self {
        let mut place = Self::default();
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            let listed = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter();
            let named = value.as_object().into_iter().flatten();
            match keyword.as_str() {
                "properties" => named.for_each(|(name, schema)| place.name(name).push(number(schema))),
                "required" => listed.filter_map(Json::as_str).for_each(|name| _ = place.name(name)),
                "dependentRequired" | "dependentSchemas" | "dependencies" => {
                    named.for_each(|(name, schema)| {
                        let others = schema.as_array().into_iter().flatten().filter_map(Json::as_str);
                        others.chain([name.as_str()]).for_each(|name| _ = place.name(name));
                        place.same.push(number(schema));
                    })
                }
                "allOf" | "anyOf" | "oneOf" | "not" | "if" | "then" | "else" => {
                    place.same.extend(listed.map(&mut number));
                }
                "$ref" | "$dynamicRef" => {
                    place.same.extend(targets(value, base).into_iter().map(&mut number))
                }
                "patternProperties" => place.each.extend(named.map(|(_, schema)| number(schema))),
                "items"
                | "prefixItems"
                | "contains"
                | "additionalItems"
                | "additionalProperties"
                | "unevaluatedItems"
                | "unevaluatedProperties" => place.each.extend(listed.map(&mut number)),
                _ => {}
            }
        }
        place
    }

    fn name(&mut self, name: &str) -> &mut Vec<usize> {
        self.folded.insert(folded(name), name.to_owned());
        self.fields.entry(name.to_owned()).or_default()
    }
}

/// What a reference names. One that is no plain pointer may name the top or any definition.
fn targets<'s>(reference: &Json, base: &'s Json) -> Vec<&'s Json> {
    let target = reference.as_str().and_then(|reference| base.pointer(reference.strip_prefix('#')?));
    let definitions = ["$defs", "definitions"].into_iter().filter_map(|key| base.get(key)?.as_object());
    target.map_or_else(|| definitions.flat_map(|named| named.values()).chain([base]).collect(), |it| vec![it])
}
