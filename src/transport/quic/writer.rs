//! The sending half of a stream. What goes beyond a small exchange is bulk, and waits its turn.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use quinn::{SendStream, VarInt, WriteError};
use tokio::io::AsyncWrite;
use tokio::task::JoinHandle;

use super::ABANDONED;
use super::pacer::Pacer;
use crate::transport::budget::SMALL;

/// Resets its stream unless finished. Left to itself, a dropped stream would end cleanly, and a cut
/// body would pass for a whole one.
pub struct Writer {
    stream: SendStream,
    pacer: Arc<Pacer>,
    written: usize,
    finished: bool,
}

impl Writer {
    pub fn new(stream: SendStream, pacer: Arc<Pacer>) -> Self {
        Self {
            stream,
            pacer,
            written: 0,
            finished: false,
        }
    }

    pub async fn write(&mut self, mut chunk: Bytes) -> Result<(), WriteError> {
        if !chunk.is_empty() && self.stays_small(chunk.len()) {
            self.written += chunk.len();
            return self.stream.write_chunk(chunk).await;
        }
        while !chunk.is_empty() {
            // Boxed, to keep small the future of every small exchange.
            let allowed = match self.pacer.try_turn(chunk.len()) {
                Some(allowed) => allowed,
                None => Box::pin(self.pacer.turn(chunk.len())).await,
            };
            self.stream.write_chunk(chunk.split_to(allowed)).await?;
            self.count_bulk(allowed);
        }
        Ok(())
    }

    /// Lets the stream end cleanly when this is dropped.
    pub fn finish(&mut self) {
        self.finished = true;
    }

    pub fn reset(&mut self, code: VarInt) {
        let _ = self.stream.reset(code);
    }

    /// For a protocol that marks the ends of its own messages.
    pub fn into_pipe(mut self) -> Pipe {
        self.finish();
        Pipe {
            writer: self,
            allowed: 0,
            turn: None,
        }
    }

    fn stays_small(&self, more: usize) -> bool {
        self.written + more <= SMALL
    }

    fn count_bulk(&mut self, bytes: usize) {
        self.written = SMALL;
        self.pacer.wrote(bytes);
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if !self.finished {
            self.reset(ABANDONED);
        }
    }
}

pub struct Pipe {
    writer: Writer,
    /// What is left of the last turn.
    allowed: usize,
    /// A task, since a write that is not polled again must not hold up the other streams' turns.
    turn: Option<JoinHandle<usize>>,
}

impl Pipe {
    fn poll_turn(&mut self, cx: &mut Context<'_>, wanted: usize) -> Poll<io::Result<usize>> {
        let pacer = &self.writer.pacer;
        if self.turn.is_none()
            && let Some(allowed) = pacer.try_turn(wanted)
        {
            return Poll::Ready(Ok(allowed));
        }
        let turn = self.turn.get_or_insert_with(|| {
            let pacer = pacer.clone();
            tokio::spawn(async move { pacer.turn(wanted).await })
        });
        let allowed = ready!(Pin::new(turn).poll(cx));
        self.turn = None;
        Poll::Ready(Ok(allowed?))
    }
}

impl AsyncWrite for Pipe {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        if self.writer.stays_small(bytes.len()) {
            let count = ready!(Pin::new(&mut self.writer.stream).poll_write(cx, bytes))?;
            self.writer.written += count;
            return Poll::Ready(Ok(count));
        }
        if self.allowed == 0 {
            self.allowed = ready!(self.poll_turn(cx, bytes.len()))?;
        }
        let bytes = &bytes[..bytes.len().min(self.allowed)];
        let count = ready!(Pin::new(&mut self.writer.stream).poll_write(cx, bytes))?;
        self.allowed -= count;
        self.writer.count_bulk(count);
        Poll::Ready(Ok(count))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.writer.stream).poll_shutdown(cx)
    }
}
