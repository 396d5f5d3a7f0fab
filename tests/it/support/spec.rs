//! The description of a node that is yet to start.

use sapwood::identity::{Identity, PeerId};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{Backend, Node};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Sapwood,
    Axl,
    Stock,
}

/// The lowest key is the root. Only [`Spec::root`] makes keys whose first byte is below this.
const ROOT_LIMIT: u8 = 8;

pub struct Spec {
    pub(super) kind: Kind,
    pub(super) identity: Identity,
    pub(super) scheme: &'static str,
    pub(super) host: &'static str,
    pub(super) peers: Vec<String>,
    pub(super) settings: Map<String, Value>,
}

pub fn sapwood() -> Spec {
    Spec::new(Kind::Sapwood)
}

/// An AXL node, from `AXL_BIN`.
pub fn axl() -> Spec {
    Spec::new(Kind::Axl)
}

/// A stock Yggdrasil node with no TUN device, from `YGGDRASIL_BIN`.
pub fn stock() -> Spec {
    Spec::new(Kind::Stock)
}

impl Spec {
    pub fn new(kind: Kind) -> Self {
        Self {
            kind,
            identity: identity_where(|first| first >= ROOT_LIMIT),
            scheme: "tls",
            host: "127.0.0.1",
            peers: Vec::new(),
            settings: Map::new(),
        }
    }

    /// The id that the node will have, for the config of a node that starts before it.
    pub fn id(&self) -> PeerId {
        self.identity.id()
    }

    /// Makes this node the root of its tree.
    pub fn root(mut self) -> Self {
        self.identity = identity_where(|first| first < ROOT_LIMIT);
        self
    }

    /// Listens for links with this scheme instead of `tls`.
    pub fn scheme(mut self, scheme: &'static str) -> Self {
        self.scheme = scheme;
        self
    }

    /// Listens for links on this address instead of loopback.
    pub fn host(mut self, host: &'static str) -> Self {
        self.host = host;
        self
    }

    pub fn dial(self, node: &Node) -> Self {
        self.dial_uri(node.uri.clone())
    }

    pub fn dial_uri(mut self, uri: String) -> Self {
        self.peers.push(uri);
        self
    }

    /// Sets a config key, over the harness's own value if it has one. `null` removes the key.
    pub fn set(mut self, key: &str, value: impl Serialize) -> Self {
        self.settings.insert(key.into(), json!(value));
        self
    }

    pub fn router(self, router: &Backend) -> Self {
        self.router_port(router.port)
    }

    pub fn router_port(self, port: u16) -> Self {
        self.set("router_addr", "http://127.0.0.1")
            .set("router_port", port)
    }

    pub fn a2a_server(self, server: &Backend) -> Self {
        match self.kind {
            // AXL ignores `a2a_port` and appends `:9004` to the address, so let that land in the path.
            Kind::Axl => self.set("a2a_addr", server.url("/axl")),
            _ => self.a2a_port(server.port),
        }
    }

    pub fn a2a_port(self, port: u16) -> Self {
        assert_ne!(self.kind, Kind::Axl, "AXL would call port 9004 instead");
        self.set("a2a_addr", "http://127.0.0.1")
            .set("a2a_port", port)
    }

    /// Starts the node, and waits until it answers.
    pub async fn start(self) -> Node {
        Node::start(self).await
    }
}

fn identity_where(first_byte: impl Fn(u8) -> bool) -> Identity {
    std::iter::repeat_with(Identity::generate)
        .find(|identity| first_byte(identity.id().0[0]))
        .unwrap()
}
