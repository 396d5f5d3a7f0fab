//! The language in which a test says what a diff must hold.
//!
//! [`Spec::parse`] refuses whatever it does not understand, so no part of a spec passes unread.

#[cfg(test)]
pub mod fuzz;
mod pattern;
mod predicate;
mod score;
mod spec;
#[cfg(test)]
mod tests;
mod timed_text;

use std::fmt::Display;

pub use score::Verdict;
pub use spec::Spec;

/// Why a spec cannot be scored.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Fault(String);

impl Fault {
    pub fn new(reason: impl Display) -> Self {
        Self(reason.to_string())
    }

    fn at(self, place: impl Display) -> Self {
        Self(format!("{place}: {}", self.0))
    }
}

type Result<T> = std::result::Result<T, Fault>;

/// The start of a text that may be of any length, for a message.
fn excerpt(text: impl Display) -> String {
    const LONGEST: usize = 300;
    let mut text = text.to_string();
    if text.len() > LONGEST {
        text.truncate(text.floor_char_boundary(LONGEST));
        text.push('…');
    }
    text
}
