//! What gossiping nodes send each other. All of it is in postcard's encoding.

use blake2::{Blake2s256, Digest};
use bytes::Bytes;
use iroh_gossip::proto::topic;
use serde::{Deserialize, Serialize};

use crate::web::Problem;

/// A node's key. `PeerId` would be written as hex.
pub type Key = [u8; 32];

/// The name of a swarm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
pub struct SwarmId(pub(super) [u8; 32]);

impl SwarmId {
    /// The swarm of all nodes. No topic hashes to it.
    pub const DIRECTORY: Self = Self([0; 32]);

    pub fn of_topic(name: &str) -> Self {
        Self(Blake2s256::digest(name).into())
    }
}

/// An exchange's body is any number of these, back to back.
#[derive(Deserialize, Serialize)]
pub struct Frame<'a> {
    pub swarm: SwarmId,
    /// A [`Message`], or nothing to say "I am not your neighbour in this swarm".
    pub message: &'a [u8],
}

pub type Message = topic::Message<Key>;

/// A [`Message`] with its fields in view. The library keeps them private, and passes a payload on
/// before it shows it, so whatever must be checked first is read through this.
#[derive(Debug, Deserialize, Serialize)]
pub enum View<'a> {
    Membership(Membership),
    Broadcast(#[serde(borrow)] Broadcast<'a>),
}

/// `Option<Unused>` stands for peer data, which the library would store without bound.
#[derive(Debug, Deserialize, Serialize)]
pub enum Membership {
    Join(Option<Unused>),
    ForwardJoin(Key, Option<Unused>, u16),
    Shuffle(Unused),
    ShuffleReply(Unused),
    Neighbour(u8, Option<Unused>),
    Disconnect(bool, bool),
}

#[derive(Debug, Deserialize, Serialize)]
pub enum Broadcast<'a> {
    Payload {
        id: [u8; 32],
        content: &'a [u8],
        reach: Reach,
    },
    Prune,
    Graft(Option<[u8; 32]>, u16),
    IHave(Vec<([u8; 32], u16)>),
}

#[derive(Debug, Deserialize, Serialize)]
pub enum Reach {
    Swarm { hops: u16 },
    Neighbours(Unused),
}

/// A part of the protocol that is neither sent nor accepted: it never decodes.
#[derive(Debug, Deserialize, Serialize)]
pub enum Unused {}

pub fn encode(value: &impl Serialize) -> Bytes {
    let encoded = postcard::to_stdvec(value);
    encoded.expect("every length is known in advance").into()
}

pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<T> {
    let (value, rest) = postcard::take_from_bytes(bytes).ok()?;
    rest.is_empty().then_some(value)
}

pub fn malformed() -> Problem {
    Problem::bad_request("the body is not gossip that this node understands")
}
