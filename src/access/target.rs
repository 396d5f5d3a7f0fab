use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Scope;
use crate::config::check_service_name;
use crate::web::{Problem, path};

/// Something on the mesh: `sapwood://PEER/SERVICE` or `sapwood://PEER/agents/ID`.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Target {
    /// An id, an alias, or `self`.
    pub peer: String,
    /// [`Scope::Service`] or [`Scope::Agent`]: the grant that the peer must have given.
    pub scope: Scope,
}

impl Target {
    pub const SCHEME: &str = "sapwood://";

    pub fn service(&self) -> Option<&str> {
        match &self.scope {
            Scope::Service(name) => Some(name),
            _ => None,
        }
    }

    pub fn agent(&self) -> Option<&str> {
        match &self.scope {
            Scope::Agent(id) => Some(id),
            _ => None,
        }
    }
}

impl FromStr for Target {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let rest = text.strip_prefix(Self::SCHEME).unwrap_or_default();
        let segments: Vec<_> = rest.trim_end_matches('/').split('/').collect();
        let (peer, name, scope): (_, _, fn(String) -> Scope) = match segments[..] {
            [peer, "agents", id] if !peer.is_empty() => (peer, id, Scope::Agent),
            [peer, service] if !peer.is_empty() => (peer, service, Scope::Service),
            _ => {
                return Err(Problem::bad_request(
                    "expected sapwood://PEER/SERVICE or sapwood://PEER/agents/ID",
                ));
            }
        };
        let name = path::decode(name);
        check_service_name(&name)?;
        Ok(Self {
            peer: peer.to_owned(),
            scope: scope(name.into_owned()),
        })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}/", Self::SCHEME, self.peer)?;
        match self.agent() {
            Some(id) => write!(f, "agents/{id}"),
            None => f.write_str(&path::encode(self.service().unwrap_or_default())),
        }
    }
}

impl TryFrom<String> for Target {
    type Error = Problem;

    fn try_from(text: String) -> Result<Self, Problem> {
        text.parse()
    }
}

impl From<Target> for String {
    fn from(target: Target) -> Self {
        target.to_string()
    }
}
