//! A link's life on its byte stream: the hello, then frames in both directions.

use std::convert::Infallible;
use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::sync::watch;
use tokio::task::yield_now;

use super::crowd::{self, Occupant, Source};
use super::driver::{Driver, LinkSlot, State, Unlisted};
use super::proto::hello::{self, HelloError};
use super::proto::{LinkError, LinkId};
use super::read_buffer::ReadBuffer;
use super::stream::{Opening, Stream};
use super::uri::LinkUri;
use crate::identity::PeerId;

/// For any handshakes and the hello together.
const GREETING_TIMEOUT: Duration = Duration::from_secs(6);
/// While the node has this many links, an unlisted one is taken only in place of another.
pub const MAX_LINKS: usize = 512;
/// How much a reader takes in before it lets other tasks run.
const READ_BUDGET: usize = 128 << 10;
/// With more than this unread, a reader waits for as long as the consumers are catching up.
const UNREAD_TARGET: usize = 512 << 10;

/// Why a link could not be made, or ended.
#[derive(Debug, thiserror::Error)]
pub enum ConnectionError {
    #[error("{0}")]
    Io(io::Error),
    #[error("the other end closed the connection")]
    Closed,
    #[error("no hello within {} s", GREETING_TIMEOUT.as_secs())]
    NoHello,
    #[error(transparent)]
    Hello(#[from] HelloError),
    #[error("the other end has this node's own key")]
    OwnKey,
    #[error("the other end's key is {0}, which is not one of those allowed")]
    UnexpectedKey(PeerId),
    #[error(transparent)]
    Protocol(#[from] LinkError),
}

impl From<io::Error> for ConnectionError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::Closed,
            _ => Self::Io(error),
        }
    }
}

/// A stream on which hellos have been exchanged.
pub struct Greeted {
    pub peer: PeerId,
    priority: u8,
    stream: Stream,
}

/// Exchanges hellos on the stream that `opening` gives. Empty `expected_keys` admit any key.
pub async fn greet(
    driver: &Driver,
    uri: &LinkUri,
    expected_keys: &[PeerId],
    opening: Opening,
) -> Result<Greeted, ConnectionError> {
    let exchange = async {
        let mut stream = opening.await?;
        let ours = hello::encode(&driver.identity, uri.priority, &uri.password);
        stream.write_all(&ours).await?;
        stream.flush().await?;
        // Exact reads leave in the stream any frames that came along with the hello.
        let mut header = [0; hello::HEADER_LEN];
        stream.read_exact(&mut header).await?;
        let mut body = vec![0; hello::body_len(&header)?];
        stream.read_exact(&mut body).await?;

        let theirs = hello::decode(&body, &uri.password)?;
        if theirs.key == driver.id {
            return Err(ConnectionError::OwnKey);
        }
        if !expected_keys.is_empty() && !expected_keys.contains(&theirs.key) {
            return Err(ConnectionError::UnexpectedKey(theirs.key));
        }
        Ok(Greeted {
            peer: theirs.key,
            priority: theirs.priority.max(uri.priority),
            stream,
        })
    };
    let timed = tokio::time::timeout(GREETING_TIMEOUT, exchange).await;
    timed.unwrap_or(Err(ConnectionError::NoHello))
}

/// A link that the state machine knows of, until this is dropped.
pub struct Connection {
    pub link: LinkId,
    driver: Arc<Driver>,
    closed: watch::Receiver<Option<LinkError>>,
}

impl Greeted {
    /// Keeps a link that will not be redialled until it ends, if there is room for it.
    pub async fn carry(self, driver: Arc<Driver>, unlisted: Unlisted) {
        let (peer, uri) = (self.peer, unlisted.uri.clone());
        let side = if unlisted.inbound { "from" } else { "at" };
        if !make_room(&mut driver.lock(), unlisted.source) {
            return tracing::debug!("refused a link {side} {uri}: there are {MAX_LINKS} already");
        }
        tracing::info!("linked to {peer}, {side} {uri}");
        let error = self.join(&driver, Some(unlisted)).1.await;
        tracing::info!("lost the link to {peer}, {side} {uri}: {error}");
    }

    /// Adds the link, and returns its id and the future that carries its frames until it ends.
    pub fn join(
        self,
        driver: &Arc<Driver>,
        unlisted: Option<Unlisted>,
    ) -> (LinkId, impl Future<Output = ConnectionError> + use<>) {
        let (close, closed) = watch::channel(None);
        let link = driver.with(|state, now| {
            let link = state.node.add_link(now, self.peer, self.priority);
            let slot = LinkSlot {
                unlisted,
                writer: None,
                closed: close,
            };
            state.links.insert(link, slot);
            link
        });
        let driver = driver.clone();
        let connection = Connection {
            link,
            driver,
            closed,
        };
        (link, connection.run(self.stream))
    }
}

/// Ends an unlisted link if there are too many. Returns whether there is room for one more.
fn make_room(state: &mut State, newcomer: Source) -> bool {
    if state.links.len() < MAX_LINKS {
        return true;
    }
    let unlisted = state.links.iter().filter_map(|(id, slot)| {
        let source = slot.unlisted.as_ref()?.source;
        let proven = state.node.link(*id)?.0.round_trip.is_some();
        Some((*id, Occupant { source, proven }))
    });
    let (ids, occupants): (Vec<_>, Vec<_>) = unlisted.unzip();
    let loser = crowd::gives_way(&occupants, newcomer).and_then(|it| state.links.remove(&ids[it]));
    loser
        .map(|slot| slot.closed.send_replace(Some(LinkError::Displaced)))
        .is_some()
}

impl Connection {
    async fn run(self, stream: Stream) -> ConnectionError {
        let (reader, writer) = tokio::io::split(stream);
        let mut closed = self.closed.clone();
        tokio::select! {
            biased;
            Ok(()) = closed.changed() => closed.borrow().map_or(ConnectionError::Closed, Into::into),
            Err(error) = self.read(reader) => error,
            Err(error) = self.write(writer) => error.into(),
        }
    }

    async fn read(&self, mut stream: ReadHalf<Stream>) -> Result<Infallible, ConnectionError> {
        let mut buffer = ReadBuffer::default();
        let (mut taken, mut paused) = (0, false);
        loop {
            if !paused && buffer.fill(&mut stream).await? == 0 {
                return Err(ConnectionError::Closed);
            }
            let progress = (self.driver)
                .with(|state, now| state.node.receive(now, self.link, buffer.unread()));
            if let Some(error) = *self.closed.borrow() {
                return Err(error.into());
            }
            buffer.consume(progress.consumed);
            (taken, paused) = (taken + progress.consumed, progress.paused);
            if let Some(later) = progress.wait_until {
                paused = true;
                tokio::time::sleep_until(later.into()).await;
            } else if paused || taken >= READ_BUDGET {
                taken = 0;
                self.let_consumers_run().await;
            }
        }
    }

    /// Never waits for a consumer that is stuck: that would hold up every other frame.
    async fn let_consumers_run(&self) {
        let mut before = usize::MAX;
        loop {
            yield_now().await;
            let unread = self.driver.lock().unread_bytes();
            if unread <= UNREAD_TARGET || unread >= before {
                return;
            }
            before = unread;
        }
    }

    async fn write(&self, mut stream: WriteHalf<Stream>) -> io::Result<Infallible> {
        let mut batch = Vec::new();
        loop {
            self.next_batch(&mut batch).await;
            let mut slices: Vec<_> = batch.iter().map(|frame| IoSlice::new(frame)).collect();
            let mut rest = &mut slices[..];
            while !rest.is_empty() {
                match stream.write_vectored(rest).await? {
                    0 => return Err(io::ErrorKind::WriteZero.into()),
                    written => IoSlice::advance_slices(&mut rest, written),
                }
            }
            stream.flush().await?;
            batch.clear();
        }
    }

    async fn next_batch(&self, batch: &mut Vec<Vec<u8>>) {
        poll_fn(|cx| {
            self.driver.with(|state, now| {
                state.node.transmit(now, self.link, batch);
                if !batch.is_empty() {
                    return Poll::Ready(());
                }
                if let Some(slot) = state.links.get_mut(&self.link) {
                    slot.writer.get_or_insert_with(|| cx.waker().clone());
                }
                Poll::Pending
            })
        })
        .await;
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.driver.with(|state, now| {
            state.links.remove(&self.link);
            state.node.remove_link(now, self.link);
        });
    }
}
