use serde::{Deserialize, Serialize};

/// Some of a record's members, as JSON text on one line: `"a":1,"b":2`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fields(String);

impl Fields {
    /// `part` is a struct.
    pub fn of(part: &impl Serialize) -> Fields {
        Fields(String::with_capacity(768)).and(part)
    }

    pub fn and(self, part: &impl Serialize) -> Fields {
        let mut bytes = self.0.into_bytes();
        let start = bytes.len();
        // Records have only text keys, and a vector takes every write.
        let _ = serde_json::to_writer(&mut bytes, part);
        bytes.pop();
        if start == 0 || bytes.len() == start + 1 {
            bytes.remove(start);
        } else if let Some(brace) = bytes.get_mut(start) {
            *brace = b',';
        }
        Fields(String::from_utf8(bytes).unwrap_or_default())
    }

    pub fn then(self, later: &Fields) -> Fields {
        let parts = [self.as_str(), later.as_str()];
        Fields(parts.join(if parts.contains(&"") { "" } else { "," }))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<String> for Fields {
    fn from(text: String) -> Fields {
        Fields(text)
    }
}

impl From<Fields> for String {
    fn from(fields: Fields) -> String {
        fields.0
    }
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
