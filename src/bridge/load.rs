//! What peers' exchanges hold at this node: descriptors while they are open, and memory while their
//! replies are unread.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use http_body::{Body as _, Frame, SizeHint};
use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};

use super::share::{Acquaintances, Holder, Ledger};
use crate::access::Caller;
use crate::identity::PeerId;
use crate::web::Problem;

const MAX_OPEN: u64 = 4096;
/// With fewer exchanges open than this, nobody is asked whose they are.
const UNCOUNTED: usize = 128;
/// For links, databases, children and local callers.
const OTHER_DESCRIPTORS: u64 = 1024;
const DESCRIPTORS_PER_EXCHANGE: u64 = 2;

const MAX_UNREAD: u64 = 1 << 30;
const MAX_UNREAD_BY_ONE: u64 = 256 << 20;
/// The limit on open exchanges bounds what pieces up to this size can take.
const SMALL_PIECE: usize = 64 << 10;

pub struct Load {
    known: Acquaintances,
    open: Arc<Mutex<Ledger>>,
    unread: Arc<Mutex<Ledger>>,
}

/// An entry in a ledger, until it is dropped.
pub struct Place {
    ledger: Arc<Mutex<Ledger>>,
    entry: Option<(Holder, u64)>,
}

impl Load {
    pub fn new(known: Acquaintances) -> Self {
        let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let room = descriptors.saturating_sub(OTHER_DESCRIPTORS) / DESCRIPTORS_PER_EXCHANGE;
        let ledger = |limit| Arc::new(Mutex::new(Ledger::new(limit)));
        Self {
            known,
            open: ledger(room.clamp(UNCOUNTED as u64, MAX_OPEN)),
            unread: ledger(MAX_UNREAD),
        }
    }

    /// A place for an exchange that may hold a file or a connection to a backend.
    pub fn admit(&self, caller: Caller) -> Result<Place, Problem> {
        let mut place = Place {
            ledger: self.open.clone(),
            entry: None,
        };
        if let Caller::Peer(peer) = caller
            && Arc::strong_count(&self.open) > UNCOUNTED
        {
            let (holder, mut open) = (self.known.holder(peer), self.open.lock());
            if !open.admits(holder, 1) {
                return Err(Problem::busy(format_args!(
                    "too many exchanges are open: this node has had its share of the peer's {}",
                    open.limit()
                )));
            }
            open.add(holder, 1);
            place.entry = Some((holder, 1));
        }
        Ok(place)
    }

    /// Has a large reply count against its caller until it is sent, and cuts it if too many do.
    pub fn meter(&self, caller: Caller, response: Response) -> Response {
        let size = response.body().size_hint().upper();
        match caller {
            Caller::Peer(peer) if size.is_none_or(|size| size > SMALL_PIECE as u64) => response
                .map(|body| {
                    Body::new(Metered {
                        body,
                        peer,
                        known: self.known.clone(),
                        unread: self.unread.clone(),
                    })
                }),
            _ => response,
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        if let Some((holder, amount)) = self.entry {
            self.ledger.lock().remove(holder, amount);
        }
    }
}

struct Metered {
    body: Body,
    peer: PeerId,
    known: Acquaintances,
    unread: Arc<Mutex<Ledger>>,
}

/// Bytes that count for as long as any slice of them is kept.
struct Counted {
    piece: Bytes,
    _place: Place,
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.piece
    }
}

impl Metered {
    fn count(&self, piece: Bytes) -> Result<Bytes, Problem> {
        let (holder, size) = (self.known.holder(self.peer), piece.len() as u64);
        let mut unread = self.unread.lock();
        if unread.held_by(self.peer) >= MAX_UNREAD_BY_ONE || !unread.admits(holder, size) {
            return Err(Problem::busy("the peer has left too many replies unread"));
        }
        unread.add(holder, size);
        let _place = Place {
            ledger: self.unread.clone(),
            entry: Some((holder, size)),
        };
        Ok(Bytes::from_owner(Counted { piece, _place }))
    }
}

impl http_body::Body for Metered {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let mut frame = ready!(Pin::new(&mut self.body).poll_frame(cx)).transpose()?;
        let piece = frame.as_mut().and_then(Frame::data_mut);
        if let Some(piece) = piece.filter(|piece| piece.len() > SMALL_PIECE) {
            *piece = (self.count(std::mem::take(piece))).map_err(axum::Error::new)?;
        }
        Poll::Ready(frame.map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
