//! MCP's structured results must be objects, so FastMCP sends any other as `{"result": …}`.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{Outcome, Tool};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wrapper<'a> {
    #[serde(borrow)]
    result: &'a RawValue,
}

impl Outcome<'_> {
    /// Without such a wrapper, if the policy does not name it and reads the result as what is inside.
    pub(crate) fn unwrapped(self, tool: &Tool) -> Self {
        let object = self.result.filter(|text| text.trim_start().starts_with('{'));
        let Some(Wrapper { result }) = object.and_then(|text| serde_json::from_str(text).ok()) else {
            return self;
        };
        let keys = || tool.result_parts.iter().flat_map(|parts| parts.fields.keys());
        let reads_fields = keys().any(|key| key.parse::<usize>().is_err());
        let reads_items =
            tool.result_parts.iter().any(|parts| parts.each.is_some() || !parts.fields.is_empty());
        let names_it = keys().any(|key| &**key == "result");
        let fits = match result.get().chars().next() {
            Some('{') => reads_fields && !names_it,
            Some('[') => !reads_fields,
            // A tool that found nothing must not seem to have found an object.
            Some('n') => tool.result_parts[0].fields.is_empty() && !names_it,
            _ => !reads_items,
        };
        if fits { Self { result: Some(result.get()), ..self } } else { self }
    }
}
