use crate::web::path;

/// The kinds of route, by who may call them. `docs/security.md` has the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// For local programs: the node's user, `trusted_clients` and the operator's key.
    Bridge,
    /// The far ends of the bridge's routes. Any peer may ask, and each handler applies the allow
    /// list of what it serves. Locally they are operator routes.
    Mesh,
    /// For the node's user and the operator's key. Whatever is not listed is in this class.
    Operator,
}

impl Class {
    pub fn of(path: &str) -> Self {
        match path::shift(path).0 {
            "topology" | "send" | "recv" | "mcp" | "a2a" | "route" | "register" | "services"
            | "health" | "discover" | "publish" | "subscribe" => Self::Bridge,
            "mesh" => Self::Mesh,
            _ => Self::Operator,
        }
    }
}
