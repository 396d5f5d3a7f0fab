//! A text that a regex may read only for so long.
//!
//! A look-ahead can read the rest of the text again at every byte without backtracking once, and
//! the engine has no deadline of its own. But it asks for the bytes before each read.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::time::{Duration, Instant};

use fancy_regex::{Input, Match, Regex};

const TIME_ALLOWED: Duration = Duration::from_millis(250);
/// The most that one read counts for, so that a busy machine's pause fails no quick match.
const LONGEST_READ: Duration = Duration::from_millis(100);

pub struct TimedText<'a> {
    text: &'a str,
    read_at: Cell<Instant>,
    spent: Cell<Duration>,
}

struct OutOfTime;

impl<'a> TimedText<'a> {
    /// Whether `regex` is found in `text`, unless that takes too long to tell.
    pub fn search(text: &'a str, regex: &Regex) -> Option<bool> {
        let text = Self {
            text,
            read_at: Instant::now().into(),
            spent: Cell::default(),
        };
        match panic::catch_unwind(AssertUnwindSafe(|| regex.is_match(&text))) {
            Ok(found) => found.ok(),
            Err(cause) if cause.is::<OutOfTime>() => None,
            Err(cause) => panic::resume_unwind(cause),
        }
    }
}

impl Input for TimedText<'_> {
    type Match<'t>
        = Match<'t>
    where
        Self: 't;

    fn as_bytes(&self) -> &[u8] {
        let now = Instant::now();
        let read = now - self.read_at.replace(now);
        self.spent.update(|spent| spent + read.min(LONGEST_READ));
        if self.spent.get() > TIME_ALLOWED {
            // Unlike a panic, this prints nothing.
            panic::resume_unwind(Box::new(OutOfTime));
        }
        self.text.as_bytes()
    }

    fn len(&self) -> usize {
        self.text.len()
    }

    fn is_char_boundary(&self, at: usize) -> bool {
        self.text.is_char_boundary(at)
    }

    fn is_ascii(&self) -> bool {
        self.text.is_ascii()
    }

    fn prev_codepoint_ix(&self, at: usize) -> usize {
        Input::prev_codepoint_ix(self.text, at)
    }

    fn make_match(&self, start: usize, end: usize) -> Match<'_> {
        Input::make_match(self.text, start, end)
    }

    fn advance_position(&self, at: usize) -> usize {
        Input::advance_position(self.text, at)
    }
}
