//! A bound that callers share. One may take all of it, and the others still get in.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::error::{Class, Error};

/// Stands for one token.
pub(crate) type Holder = u64;

pub(crate) struct Bound {
    pub name: &'static str,
    pub max: u64,
    taken: Mutex<Taken>,
}

#[derive(Default)]
struct Taken {
    total: u64,
    by_holder: HashMap<Holder, u64>,
}

/// Given back when it is dropped.
pub(crate) struct Share {
    bound: Arc<Bound>,
    holder: Holder,
    size: u64,
}

pub(crate) fn too_many(name: &'static str, max: u64) -> Error {
    Error::new(
        Class::TooMany,
        name,
        format!("the limit {name} ({max}) is reached at this node; try again shortly"),
    )
}

impl Bound {
    pub fn new(name: &'static str, max: u64) -> Arc<Bound> {
        Arc::new(Bound { name, max, taken: Mutex::default() })
    }

    pub fn taken(&self) -> u64 {
        self.taken.lock().total
    }

    pub fn empty_share(self: &Arc<Bound>, holder: Holder) -> Share {
        Share { bound: self.clone(), holder, size: 0 }
    }

    pub fn take(self: &Arc<Bound>, holder: Holder, size: usize) -> Result<Share, Error> {
        let mut share = self.empty_share(holder);
        share.grow(size).map(|()| share)
    }
}

impl Share {
    /// Past the bound lies a reserve as large again. A holder gets in there only while it has at most a quarter of
    /// what is left of that, so the greedy stop first.
    pub fn grow(&mut self, size: usize) -> Result<(), Error> {
        let (size, max, mut taken) = (size as u64, self.bound.max, self.bound.taken.lock());
        let own = || taken.by_holder.get(&self.holder).unwrap_or(&0) + size;
        if taken.total + size > max && own() > (2 * max).saturating_sub(taken.total).div_ceil(4) {
            return Err(too_many(self.bound.name, max));
        }
        if size > 0 {
            *taken.by_holder.entry(self.holder).or_default() += size;
            taken.total += size;
            self.size += size;
        }
        Ok(())
    }

    pub fn give_back(&mut self) {
        let (size, mut taken) = (std::mem::take(&mut self.size), self.bound.taken.lock());
        taken.total -= size;
        if let Entry::Occupied(mut own) = taken.by_holder.entry(self.holder) {
            *own.get_mut() -= size;
            if *own.get() == 0 {
                own.remove();
            }
        }
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.give_back();
    }
}

#[cfg(test)]
mod tests {
    use super::Bound;

    #[test]
    fn twenty_greedy_holders_leave_room_for_a_modest_one() {
        let bound = Bound::new("places", 2048);
        let all_it_gets = |holder| std::iter::from_fn(|| bound.take(holder, 1).ok()).collect::<Vec<_>>();
        let taken: Vec<_> = (0..20).map(all_it_gets).collect();
        assert_eq!(taken[0].len(), 2048);
        assert!(bound.take(99, 1).is_ok() && bound.taken() < 2 * 2048);
        drop(taken);
        assert!(bound.taken() == 0 && bound.taken.lock().by_holder.is_empty());
    }
}
