//! A bounded table whose entries leave by themselves once nobody uses them.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

type Table<K, V> = Mutex<HashMap<K, Entry<V>>>;

struct Entry<V> {
    value: Arc<V>,
    used: bool,
}

impl<V> Entry<V> {
    fn is_held(&self) -> bool {
        Arc::strong_count(&self.value) > 1
    }
}

/// An entry is dropped when it has been neither fetched nor held for one to two periods. An empty
/// table runs no timer.
pub struct IdleMap<K, V> {
    table: Arc<Table<K, V>>,
    capacity: usize,
    period: Duration,
}

impl<K, V> IdleMap<K, V>
where
    K: Clone + Eq + Hash + Send + 'static,
    V: Send + Sync + 'static,
{
    pub fn new(capacity: usize, period: Duration) -> Self {
        Self {
            table: Arc::default(),
            capacity,
            period,
        }
    }

    /// The entry for `key`, without counting as a use.
    pub fn peek(&self, key: &K) -> Option<Arc<V>> {
        Some(self.table.lock().get(key)?.value.clone())
    }

    /// The entry for `key`, made if need be. `None` if the table is full of entries that are held.
    pub fn get_or_insert(&self, key: K, make: impl FnOnce() -> V) -> Option<Arc<V>> {
        self.get_or_insert_within(usize::MAX, |_| false, key, make)
    }

    /// The same, for one of a group of keys that may have only `share` entries. Past that, it can
    /// take the place of none but its own.
    pub fn get_or_insert_within(
        &self,
        share: usize,
        is_kin: impl Fn(&K) -> bool,
        key: K,
        make: impl FnOnce() -> V,
    ) -> Option<Arc<V>> {
        let mut table = self.table.lock();
        if let Some(entry) = table.get_mut(&key) {
            entry.used = true;
            return Some(entry.value.clone());
        }
        let is_share_used = table.keys().filter(|key| is_kin(key)).count() >= share;
        if is_share_used || table.len() >= self.capacity {
            let rivals = table
                .iter()
                .filter(|(key, _)| !is_share_used || is_kin(key));
            let spare = rivals.filter(|(_, entry)| !entry.is_held());
            let stalest = spare.min_by_key(|(_, entry)| entry.used)?.0.clone();
            table.remove(&stalest);
        }
        let value = Arc::new(make());
        let entry = Entry {
            value: value.clone(),
            used: false,
        };
        table.insert(key.clone(), entry);
        let (table, watched) = (Arc::downgrade(&self.table), Arc::downgrade(&value));
        tokio::spawn(expire(table, key, watched, self.period));
        Some(value)
    }

    #[cfg(feature = "platform")]
    pub fn remove(&self, key: &K) {
        self.table.lock().remove(key);
    }

    pub fn clear(&self) {
        self.table.lock().clear();
    }
}

async fn expire<K: Eq + Hash, V>(
    table: Weak<Table<K, V>>,
    key: K,
    value: Weak<V>,
    period: Duration,
) -> Option<()> {
    loop {
        tokio::time::sleep(period).await;
        let table = table.upgrade()?;
        let mut table = table.lock();
        let entry = table.get_mut(&key);
        let entry = entry.filter(|entry| Arc::as_ptr(&entry.value) == value.as_ptr())?;
        let held = entry.is_held();
        if !std::mem::replace(&mut entry.used, held) && !held {
            return table.remove(&key).map(drop);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PERIOD: Duration = Duration::from_secs(60);

    #[tokio::test(start_paused = true)]
    async fn only_what_is_held_stays() {
        let map = IdleMap::new(2, PERIOD);
        let held = map.get_or_insert(1, || ()).unwrap();
        map.get_or_insert(2, || ());
        let also_held = map.get_or_insert(3, || ());
        assert!(map.peek(&2).is_none() && also_held.is_some());
        assert!(map.get_or_insert(4, || ()).is_none());

        drop(also_held);
        tokio::time::sleep(3 * PERIOD).await;
        assert!(map.peek(&1).is_some() && map.peek(&3).is_none());
        drop(held);
    }
}
