//! The framing of MCP over stdio: one message to a line.

use std::io;

use bytes::{Bytes, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt};

const READ_SIZE: usize = 16 << 10;

/// Cuts a stream into lines, looking at each byte once.
pub struct Lines<R> {
    reader: R,
    buffer: BytesMut,
    scanned: usize,
    limit: usize,
}

pub enum Line {
    Whole(Bytes),
    /// The start of a line that is over the limit. Its rest follows.
    Part(Bytes),
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub fn new(reader: R, limit: usize) -> Self {
        Self {
            reader,
            buffer: BytesMut::new(),
            scanned: 0,
            limit,
        }
    }

    /// The next line, trimmed, or `None` at the end. Cancelling this loses nothing.
    pub async fn next(&mut self) -> io::Result<Option<Line>> {
        loop {
            let within_limit = self.buffer.len().min(self.limit.saturating_add(1));
            if let Some(at) = memchr::memchr(b'\n', &self.buffer[self.scanned..within_limit]) {
                return Ok(Some(Line::Whole(self.take(self.scanned + at + 1))));
            }
            self.scanned = within_limit;
            if self.scanned > self.limit {
                return Ok(Some(Line::Part(self.take(self.scanned))));
            }
            self.buffer.reserve(READ_SIZE);
            if self.reader.read_buf(&mut self.buffer).await? == 0 {
                return Ok((self.scanned > 0).then(|| Line::Whole(self.take(self.scanned))));
            }
        }
    }

    fn take(&mut self, length: usize) -> Bytes {
        self.scanned = 0;
        let line = self.buffer.split_to(length).freeze();
        // An idle reader must not keep the memory of its longest line.
        if length > 4 * READ_SIZE {
            self.buffer = BytesMut::from(&self.buffer[..]);
        }
        line.slice_ref(line.trim_ascii())
    }
}

/// Valid JSON on one line. A raw line break in it can only be white space.
pub fn flatten(json: Bytes) -> Bytes {
    if memchr::memchr2(b'\n', b'\r', &json).is_none() {
        return json;
    }
    let mut flat = Vec::from(json);
    flat.retain(|byte| !matches!(byte, b'\n' | b'\r'));
    flat.into()
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn lines_survive_any_ending_and_any_cut(
            sent in prop::collection::vec("[a-zé{}]{1,12}", 0..6),
            ending in prop::sample::select(vec!["\n", "\r\n"]),
            cut: prop::sample::Index,
        ) {
            let text = sent.join(ending);
            let (head, tail) = text.as_bytes().split_at(cut.index(text.len() + 1));
            let mut lines = Lines::new(AsyncReadExt::chain(head, tail), 100);
            let mut seen = Vec::new();
            while let Some(Ok(Some(Line::Whole(line)))) = lines.next().now_or_never() {
                seen.push(line);
            }
            prop_assert_eq!(seen, sent);
        }
    }
}
