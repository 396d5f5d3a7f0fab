//! A bound on the bytes of a list, which its `limit` alone does not give.

use super::value::{Value, size_of_row};
use crate::platform::api::{Error, Result};

const MAX_PAGE: usize = 64 << 20;

/// What a list may still take. Its first entry always fits, so every entry can be reached.
pub struct Room {
    left: usize,
    is_used: bool,
}

impl Room {
    pub const PAGE: Self = Self::of(MAX_PAGE);
    pub(super) const ANY: Self = Self::of(usize::MAX);

    const fn of(left: usize) -> Self {
        Self {
            left,
            is_used: false,
        }
    }

    pub fn admit(&mut self, bytes: usize) -> Result<()> {
        if std::mem::replace(&mut self.is_used, true) && bytes > self.left {
            return Err(Error::bad_request(format_args!(
                "this list is over {} MiB: ask for a lower limit",
                MAX_PAGE >> 20
            )));
        }
        self.left = self.left.saturating_sub(bytes);
        Ok(())
    }

    pub(super) fn admit_row(&mut self, row: &[Value]) -> Result<()> {
        self.admit(size_of_row(row))
    }
}
