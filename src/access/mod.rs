//! Who may call what, and where the node itself may call.

mod allow;
mod class;
#[cfg(feature = "platform")]
mod clients;
mod endpoint;
mod grants;
mod guard;
mod key;
mod local;
mod outbound;
mod principal;
mod reach;
#[cfg(target_os = "linux")]
pub mod sock_diag;
#[cfg(target_os = "linux")]
mod socket_owner;
mod target;

pub use allow::Allow;
pub use class::Class;
pub use endpoint::Endpoint;
pub use grants::{Grant, Grants, Scope};
pub use guard::{ApiKeyHeader, Guard};
pub use key::OperatorKey;
pub use local::LocalClient;
pub use outbound::{Outbound, OutboundError};
pub use principal::{Keyring, Kind as PrincipalKind, Principal};
pub use reach::AllowedHost;
pub use target::Target;

use crate::identity::PeerId;

/// Who a request is from. The guard puts one in the extensions of each request that it admits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    /// The node's user on an operator route, or whoever holds the operator's key.
    Operator,
    /// A local program that may use the bridge.
    Local,
    /// The holder of some other key, on a keyed route. A [`Principal`] comes with it.
    Keyed,
    /// Anyone on this machine, on a route that needs no key.
    Anonymous,
    /// Another node, by the key of its session.
    Peer(PeerId),
}

impl Caller {
    /// The id that the caller goes by, given this node's own.
    pub fn id(self, own: PeerId) -> PeerId {
        match self {
            Self::Peer(peer) => peer,
            _ => own,
        }
    }
}
