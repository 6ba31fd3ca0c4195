//! Turns remembered facts from text into values, at the cost of what the policy reads of them.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::expr::Val;
use crate::json::{Excerpt, Unread};
use crate::parts::Parts;

/// A `remember` can wrap a result, so this is above any limit on results.
const DEPTH_MAX: usize = 200;
/// A shorter fact is read whole, each time. A longer one counts as at least this much while it is kept.
const SHORT_BYTES: usize = 8 << 10;
const KEPT_BYTES_MAX: usize = 64 << 20;

#[derive(Default)]
pub(crate) struct Memory {
    /// What any of the policy's expressions reads of `seen`.
    parts: Parts,
    kept: Mutex<HashMap<Place, Kept>>,
}

/// The address of a fact's text, its collection and its key.
type Place = (usize, Arc<str>, String);

/// What the policy reads of a long fact.
struct Kept {
    /// Keeps the address from being used again. It takes no memory while the state holds the fact.
    text: Arc<str>,
    value: Val<'static>,
    bytes: usize,
}

impl Memory {
    pub(crate) fn new(parts: Parts) -> Self {
        Self { parts, kept: Mutex::default() }
    }

    /// What the policy reads of any fact in a collection. `None` if it never reads the collection.
    pub(crate) fn parts_of(&self, collection: &str) -> Option<Parts> {
        self.parts.fields.get(collection).map(Parts::element)
    }

    /// `None` if the text is no JSON.
    pub(crate) fn read(&self, collection: &Arc<str>, key: &str, text: &Arc<str>) -> Option<Val<'static>> {
        let read = |parts: &[&Parts]| {
            Some(Val::copied(&Excerpt::read(text, parts, Unread::Dropped, DEPTH_MAX, usize::MAX).ok()?.value))
        };
        if text.len() < SHORT_BYTES {
            return read(&[Parts::WHOLE]);
        }
        let place = (text.as_ptr().addr(), collection.clone(), key.to_owned());
        if let Some(kept) = self.kept.lock().get(&place) {
            return Some(kept.value.clone());
        }
        let value = read(&Parts::below(&Parts::below(&[&self.parts], collection), key))?;
        let bytes = value.bytes().max(SHORT_BYTES);
        if let Some(mut room) = KEPT_BYTES_MAX.checked_sub(bytes) {
            let mut all = self.kept.lock();
            // The order is arbitrary, so no session is the first to go every time.
            let is_over = |_: &_, kept: &mut Kept| {
                let stays = Arc::strong_count(&kept.text) > 1 && kept.bytes <= room;
                room -= if stays { kept.bytes } else { 0 };
                !stays
            };
            let dropped: Vec<_> = all.extract_if(is_over).collect();
            all.insert(place, Kept { text: text.clone(), value: value.clone(), bytes });
            // Freeing takes long, so no other reader waits for it.
            drop((all, dropped));
        }
        Some(value)
    }
}
