//! Read buffers that are large while a link is busy and small while it is not.

use std::io::{self, IoSlice};
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};

const SMALL: usize = 8 << 10;
/// Room for the largest frame and as much again.
const LARGE: usize = 256 << 10;
/// A burst ends with a read no longer than this: an acknowledgement or a keepalive.
const TRICKLE: usize = 256;

#[derive(Default)]
pub struct ReadBuffer {
    bytes: Vec<u8>,
    consumed: usize,
}

impl ReadBuffer {
    pub fn unread(&self) -> &[u8] {
        &self.bytes[self.consumed..]
    }

    pub fn consume(&mut self, len: usize) {
        self.consumed += len;
    }

    /// Reads once, keeping what is unread. Returns 0 at the end of the stream. Cancel-safe.
    pub async fn fill(&mut self, from: &mut (impl AsyncRead + Unpin)) -> io::Result<usize> {
        let filled = self.bytes.len();
        self.bytes.drain(..self.consumed);
        self.consumed = 0;
        if filled >= SMALL {
            self.bytes.reserve_exact(LARGE - self.bytes.len());
        } else if self.bytes.capacity() == 0 || (1..=TRICKLE).contains(&filled) {
            self.bytes.shrink_to(SMALL);
            self.bytes.reserve_exact(SMALL - self.bytes.len());
        }
        from.read_buf(&mut self.bytes).await
    }
}

/// Reads ahead for rustls, which would otherwise make a system call for every 4 KiB.
pub struct ReadAhead<S> {
    stream: S,
    buffer: ReadBuffer,
}

impl<S> ReadAhead<S> {
    pub fn new(stream: S) -> Self {
        Self {
            stream,
            buffer: ReadBuffer::default(),
        }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for ReadAhead<S> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        out: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Self { stream, buffer } = self.get_mut();
        if buffer.unread().is_empty() {
            ready!(pin!(buffer.fill(stream)).poll(cx))?;
        }
        let len = buffer.unread().len().min(out.remaining());
        out.put_slice(&buffer.unread()[..len]);
        buffer.consume(len);
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for ReadAhead<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn it_grows_for_a_burst_keeps_what_is_unread_and_shrinks_after() {
        let burst: Vec<u8> = (0..100_000u32).map(|it| (it % 251) as u8).collect();
        let (mut buffer, mut source) = (ReadBuffer::default(), &burst[..]);
        assert_eq!(buffer.fill(&mut source).await.unwrap(), SMALL);
        buffer.consume(10);
        buffer.fill(&mut source).await.unwrap();
        assert_eq!(buffer.unread(), &burst[10..]);

        for _ in 0..2 {
            buffer.consume(buffer.unread().len());
            buffer.fill(&mut &[1, 1][..]).await.unwrap();
        }
        assert_eq!(buffer.bytes.capacity(), SMALL);
    }
}
