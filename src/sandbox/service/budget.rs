//! A bound on the work of one call, which nothing can interrupt.

use std::cell::Cell;

/// The steps that a call has left. Each service says what a step is.
pub struct Budget(Cell<usize>);

pub struct Exhausted;

impl Budget {
    pub fn new(steps: usize) -> Self {
        Self(Cell::new(steps))
    }

    pub fn spend(&self, steps: usize) -> Result<(), Exhausted> {
        let left = self.0.get().checked_sub(steps);
        self.0.set(left.unwrap_or(0));
        left.map(drop).ok_or(Exhausted)
    }

    pub fn exhaust(&self) {
        self.0.set(0);
    }
}
