//! The bound on the rows that are in memory. Storage has all of them, so any may be dropped.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Sandbox, limits};

/// The bytes of templates and of environments' changes that are in memory.
#[derive(Clone, Default)]
pub struct Gauge(Arc<AtomicUsize>);

/// Bytes that a gauge counts until this is dropped.
pub struct Charge {
    gauge: Gauge,
    bytes: usize,
}

impl Gauge {
    pub fn charge(&self, bytes: usize) -> Charge {
        self.0.fetch_add(bytes, Ordering::Relaxed);
        Charge {
            gauge: self.clone(),
            bytes,
        }
    }
}

impl Charge {
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.gauge.0.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

impl Sandbox {
    /// For a worker that is itself using `own` bytes. If there are too many others, it drops unused
    /// templates, and then the environments that have been idle longest, with their templates.
    pub fn relieve_memory(&self, own: usize) {
        let exceeds = |limit| self.memory.0.load(Ordering::Relaxed) > own + limit;
        if !exceeds(limits::RESIDENT_BYTES) {
            return;
        }
        self.bases.drop_spares();
        let mut idle = Vec::new();
        for environment in self.environments.all() {
            let state = environment.state.try_lock();
            let used_at = state.ok().and_then(|it| Some(it.as_ref()?.used_at));
            idle.extend(used_at.map(|time| (time, environment)));
        }
        idle.sort_unstable_by_key(|(used_at, _)| *used_at);
        // Some room is made, so that the next call need not do this again.
        let is_short = |_: &_| exceeds(limits::RESIDENT_BYTES / 4 * 3);
        for (_, environment) in idle.into_iter().take_while(is_short) {
            if let Ok(mut state) = environment.state.try_lock() {
                *state = None;
            }
        }
    }
}
