//! A message that is edited without being copied.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body::{Frame, SizeHint};
use serde_json::value::RawValue;

use crate::web::mcp::lines;

/// Below this, one copy costs less than several writes.
const WORTH_SHARING: usize = 32 << 10;

#[derive(Default)]
pub struct Pieces(VecDeque<Bytes>);

impl Pieces {
    /// `json` with each of `parts`, which must have been parsed from it, replaced by `text`.
    pub fn edit(json: &Bytes, parts: &[Option<&RawValue>], text: &Bytes) -> Self {
        let mut parts: Vec<&str> = parts.iter().flatten().map(|part| part.get()).collect();
        parts.sort_by_key(|part| part.as_ptr());
        let (mut pieces, mut done) = (VecDeque::new(), 0);
        for part in parts {
            let start = part.as_ptr().addr() - json.as_ptr().addr();
            pieces.extend([json.slice(done..start), text.clone()]);
            done = start + part.len();
        }
        pieces.push_back(json.slice(done..));
        Self(pieces)
    }

    pub fn push(&mut self, text: &'static str) {
        self.0.push_back(Bytes::from_static(text.as_bytes()));
    }

    pub fn append(&mut self, mut other: Self) {
        self.0.append(&mut other.0);
    }

    pub fn on_one_line(self) -> Self {
        Self(self.0.into_iter().map(lines::flatten).collect())
    }

    pub fn join(mut self) -> Bytes {
        match self.0.make_contiguous() {
            [whole] => std::mem::take(whole),
            pieces => pieces.concat().into(),
        }
    }

    /// The same bytes, in as few pieces as is cheap.
    pub fn compact(self) -> Self {
        match self.length() < WORTH_SHARING {
            true => self.join().into(),
            false => self,
        }
    }

    fn length(&self) -> usize {
        self.0.iter().map(Bytes::len).sum()
    }
}

impl From<Bytes> for Pieces {
    fn from(whole: Bytes) -> Self {
        Self([whole].into())
    }
}

impl Iterator for Pieces {
    type Item = Bytes;

    fn next(&mut self) -> Option<Bytes> {
        self.0.pop_front()
    }
}

impl http_body::Body for Pieces {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Poll::Ready(self.0.pop_front().map(|piece| Ok(Frame::data(piece))))
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.length() as u64)
    }
}
