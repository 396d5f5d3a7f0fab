use super::Scope;
use crate::web::path;

/// The kinds of route, by who may call them. `docs/security.md` has the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// The console's files and the API's description: for any local caller.
    Open,
    /// For local programs: the node's user, `trusted_clients` and the operator's key.
    Bridge,
    /// The far ends of the bridge's routes. Any peer may ask, and each handler applies the allow
    /// list of what it serves. Locally they are operator routes.
    Mesh,
    /// `/v1`: for any valid key, and for peers by grant.
    Platform,
    /// `/api/platform` and `/api/env`: for any valid key, and for peers by grant.
    Sandbox,
    /// For peers by grant. Locally they are operator routes.
    Terminals,
    /// For the node's user and the operator's key. Whatever is not listed is in this class.
    Operator,
}

/// The keyed routes that any local caller may use without a key, with all that is below them.
const KEYLESS: &[&str] = &[
    "/.well-known/agent.json",
    "/api/platform/health",
    "/oauth",
    "/v1/models",
    "/v1/oauth/callback",
    "/v1/oauth/providers",
];

impl Class {
    pub fn of(path: &str) -> Self {
        let (first, rest) = path::shift(path);
        let (second, rest) = path::shift(rest);
        match (first, second) {
            // A peer's shell is not for every program that may use the bridge.
            ("mcp", _) if path::shift(rest).0 == "terminals" => Self::Operator,
            (
                "topology" | "send" | "recv" | "mcp" | "a2a" | "route" | "register" | "services"
                | "health" | "discover" | "publish" | "subscribe" | "metrics" | "sign-in",
                _,
            ) => Self::Bridge,
            ("console" | "openapi.json", _) => Self::Open,
            _ if path == "/" => Self::Open,
            ("mesh", _) => Self::Mesh,
            ("v1" | "oauth", _) | (".well-known", "agent.json") => Self::Platform,
            ("api", "platform" | "env") => Self::Sandbox,
            ("api", "terminals" | "sessions" | "closed" | "worktrees") => Self::Terminals,
            _ => Self::Operator,
        }
    }

    /// The grant that opens this class to a peer.
    pub fn scope(self) -> Option<Scope> {
        match self {
            Self::Platform => Some(Scope::Platform),
            Self::Sandbox => Some(Scope::Sandbox),
            Self::Terminals => Some(Scope::Terminals),
            Self::Open | Self::Bridge | Self::Mesh | Self::Operator => None,
        }
    }

    pub fn is_keyed(self) -> bool {
        matches!(self, Self::Platform | Self::Sandbox)
    }

    pub fn is_keyless(path: &str) -> bool {
        KEYLESS.iter().any(|base| path::below(path, base).is_some())
    }
}
