//! For the types that have the same shape in both versions.

use std::collections::BTreeMap;
use std::sync::Arc;

/// Both conversions of a struct. A field moves as it is, or through the function that follows it. The fields after
/// `added` are the latest version's own, and start at their defaults. A field that is not listed does not compile.
macro_rules! both_ways {
    ($name:ident { $($field:ident $(: $how:expr)?),* } $(added { $($added:ident),* })?) => {
        impl From<crate::v1::$name> for crate::$name {
            fn from(old: crate::v1::$name) -> Self {
                let crate::v1::$name { $($field),* } = old;
                $($(let $field = $how($field);)?)*
                Self { $($field,)* $($($added: Default::default(),)*)? }
            }
        }

        impl From<crate::$name> for crate::v1::$name {
            fn from(new: crate::$name) -> Self {
                let crate::$name { $($field,)* $($($added: _,)*)? } = new;
                $($(let $field = $how($field);)?)*
                Self { $($field),* }
            }
        }
    };
}
pub(super) use both_ways;

pub(super) fn each<A: Into<B>, B>(items: Vec<A>) -> Vec<B> {
    items.into_iter().map(Into::into).collect()
}

pub(super) fn values<K: Ord, A: Into<B>, B>(map: BTreeMap<K, A>) -> BTreeMap<K, B> {
    map.into_iter().map(|(key, value)| (key, value.into())).collect()
}

pub(super) fn shared<A: Clone + Into<B>, B>(value: Arc<A>) -> Arc<B> {
    Arc::new(Arc::unwrap_or_clone(value).into())
}

pub(super) fn shared_values<K: Ord, A: Clone + Into<B>, B>(map: BTreeMap<K, Arc<A>>) -> BTreeMap<K, Arc<B>> {
    map.into_iter().map(|(key, value)| (key, shared(value))).collect()
}

pub(super) fn boxed<A: Into<B>, B>(value: Option<Box<A>>) -> Option<Box<B>> {
    value.map(|value| Box::new((*value).into()))
}
