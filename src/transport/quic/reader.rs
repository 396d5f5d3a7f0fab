//! The receiving half of a stream. It never lets a cut body pass for a whole one.

use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use axum::body::Body;
use bytes::{Buf, Bytes, BytesMut};
use http_body::{Frame, SizeHint};
use quinn::RecvStream;
use tokio::io::{AsyncRead, ReadBuf};
use tokio::sync::OwnedSemaphorePermit;

use super::pulse::Busy;
use super::wire;
use crate::transport::Error;
use crate::transport::peers::Peer;

/// At the calling end: the exchange's place, and the peer, which must not be forgotten meanwhile.
type Calling = (OwnedSemaphorePermit, Arc<Peer>);

pub struct Reader {
    stream: RecvStream,
    unread: Bytes,
    _busy: Busy,
    _calling: Option<Calling>,
}

impl Reader {
    pub fn new(stream: RecvStream, busy: Busy, calling: Option<Calling>) -> Self {
        Self {
            stream,
            unread: Bytes::new(),
            _busy: busy,
            _calling: calling,
        }
    }

    /// Exactly `count` bytes.
    pub async fn take(&mut self, count: usize) -> Result<Bytes, Error> {
        let mut gathered = BytesMut::new();
        loop {
            let missing = count - gathered.len();
            if self.unread.len() >= missing {
                let last = self.unread.split_to(missing);
                if gathered.is_empty() {
                    return Ok(last);
                }
                gathered.extend_from_slice(&last);
                return Ok(gathered.freeze());
            }
            gathered.extend_from_slice(&self.unread);
            let chunk = self.stream.read_chunk(usize::MAX, true).await?;
            self.unread = chunk.ok_or_else(|| broken("it ended early"))?.bytes;
        }
    }

    /// A head, as `parse` reads it.
    pub async fn head<T>(&mut self, parse: fn(Bytes) -> Option<T>) -> Result<T, Error> {
        let size = self.take(4).await?.get_u32() as usize;
        if size > wire::MAX_HEAD {
            return Err(broken("its head is too large"));
        }
        parse(self.take(size).await?).ok_or_else(|| broken("its head is malformed"))
    }

    /// Whether the next `count` bytes came in the same packet as the last.
    pub fn holds(&self, count: u64) -> bool {
        self.unread.len() as u64 >= count
    }

    /// The rest, as a body.
    pub fn into_body(self, length: Option<u64>) -> Body {
        Body::new(StreamBody {
            reader: self,
            remaining: length,
        })
    }
}

impl AsyncRead for Reader {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.unread.is_empty() {
            return AsyncRead::poll_read(Pin::new(&mut self.stream), cx, buffer);
        }
        let count = self.unread.len().min(buffer.remaining());
        buffer.put_slice(&self.unread.split_to(count));
        Poll::Ready(Ok(()))
    }
}

fn broken(cause: &str) -> Error {
    Error::Broken(cause.to_owned())
}

struct StreamBody {
    reader: Reader,
    remaining: Option<u64>,
}

impl http_body::Body for StreamBody {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        if self.is_end_stream() {
            return Poll::Ready(None);
        }
        let mut data = std::mem::take(&mut self.reader.unread);
        if data.is_empty() {
            // `read_chunk` keeps no state of its own, so it can be made anew for each poll.
            let chunk = ready!(pin!(self.reader.stream.read_chunk(usize::MAX, true)).poll(cx))?;
            match chunk {
                Some(chunk) => data = chunk.bytes,
                None => return Poll::Ready(self.remaining.map(|_| Err(broken("it ended early")))),
            }
        }
        if let Some(remaining) = &mut self.remaining {
            let left = remaining.checked_sub(data.len() as u64);
            *remaining = left.ok_or_else(|| broken("its body is longer than declared"))?;
        }
        Poll::Ready(Some(Ok(Frame::data(data))))
    }

    fn is_end_stream(&self) -> bool {
        self.remaining == Some(0)
    }

    fn size_hint(&self) -> SizeHint {
        self.remaining.map(SizeHint::with_exact).unwrap_or_default()
    }
}
