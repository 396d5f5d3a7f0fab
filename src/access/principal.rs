use std::sync::Arc;

use futures_util::future::BoxFuture;
use http::Extensions;

use super::Caller;
use crate::identity::PeerId;
use crate::web::Problem;

/// Who owns what a request on a keyed route makes.
#[derive(Clone, Debug)]
pub struct Principal {
    /// As it was written. Compare with [`Self::owner`].
    pub id: Arc<str>,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Operator,
    User,
    Agent,
    Peer(PeerId),
    /// The holder of a token for one sandbox environment, whose id is the principal's.
    Environment,
}

impl Principal {
    /// The id under which the operator owns things. No key is issued for it.
    pub const OPERATOR: &str = "operator";

    pub fn new(id: &str, kind: Kind) -> Self {
        Self {
            id: id.into(),
            kind,
        }
    }

    pub fn operator() -> Self {
        Self::new(Self::OPERATOR, Kind::Operator)
    }

    pub fn peer(peer: PeerId) -> Self {
        Self::new(&peer.to_string(), Kind::Peer(peer))
    }

    /// The principal of a request that has passed the guard, unless it came without a key.
    pub fn of(request: &Extensions) -> Option<Self> {
        request.get().cloned().or(match request.get()? {
            Caller::Operator => Some(Self::operator()),
            &Caller::Peer(peer) => Some(Self::peer(peer)),
            Caller::Local | Caller::Keyed | Caller::Anonymous => None,
        })
    }

    pub fn is_operator(&self) -> bool {
        self.kind == Kind::Operator
    }

    /// The form of the id that is stored and compared: ids have no case.
    pub fn owner(&self) -> String {
        self.id.to_lowercase()
    }

    /// Whether it may read, change and run what belongs to `owner`.
    pub fn reaches(&self, owner: &str) -> bool {
        self.is_operator() || self.owner() == owner.to_lowercase()
    }
}

/// Keys that a part of the node has issued.
pub trait Keyring: Send + Sync {
    /// Whom `key` stands for, if it is one of these and still valid.
    fn holder<'a>(&'a self, key: &'a str) -> BoxFuture<'a, Result<Option<Principal>, Problem>>;
}
