use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use axum::response::Response;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::{Allow, Caller};
use crate::config::check_service_name;
use crate::identity::PeerId;
use crate::store::{Database, StoreError};
use crate::web::{Problem, body};

/// Something that a peer can be granted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub enum Scope {
    Service(String),
    /// Running one hosted agent, with its tools.
    Agent(String),
    /// The A2A server at `a2a_addr`.
    A2a,
    Platform,
    Sandbox,
    Terminals,
}

impl FromStr for Scope {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        match text.split_once(':') {
            Some(("service", name)) => {
                check_service_name(name).map(|()| Self::Service(name.into()))
            }
            Some(("agent", id)) if check_service_name(id).is_ok() => Ok(Self::Agent(id.into())),
            None if text == "a2a" => Ok(Self::A2a),
            None if text == "platform" => Ok(Self::Platform),
            None if text == "sandbox" => Ok(Self::Sandbox),
            None if text == "terminals" => Ok(Self::Terminals),
            _ => Err(Problem::bad_request(format_args!(
                "unknown scope {text:?}: expected service:NAME, agent:ID, a2a, platform, sandbox \
                 or terminals"
            ))),
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Service(name) => write!(f, "service:{name}"),
            Self::Agent(id) => write!(f, "agent:{id}"),
            Self::A2a => f.write_str("a2a"),
            Self::Platform => f.write_str("platform"),
            Self::Sandbox => f.write_str("sandbox"),
            Self::Terminals => f.write_str("terminals"),
        }
    }
}

impl TryFrom<String> for Scope {
    type Error = Problem;

    fn try_from(text: String) -> Result<Self, Problem> {
        text.parse()
    }
}

impl From<Scope> for String {
    fn from(scope: Scope) -> Self {
        scope.to_string()
    }
}

/// One decision of the operator's.
#[derive(Debug, Deserialize, Serialize, JsonSchema)]
pub struct Grant {
    pub peer: PeerId,
    pub scope: Scope,
    /// False for a revocation that overrides an allow list.
    pub granted: bool,
}

/// What the operator has granted and revoked. These decisions outrank allow lists.
pub struct Grants {
    database: Database,
    decisions: Mutex<BTreeMap<PeerId, BTreeMap<Scope, bool>>>,
    changes: watch::Sender<()>,
}

impl Grants {
    pub async fn load(database: Database) -> anyhow::Result<Self> {
        let rows: Vec<([u8; 32], String, bool)> = database
            .with(|db| {
                db.prepare("SELECT peer, scope, granted FROM grants")?
                    .query_map([], |row| row.try_into())?
                    .collect()
            })
            .await?;
        let mut decisions = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (peer, scope, granted) in rows {
            let scopes = decisions.entry(PeerId(peer)).or_default();
            scopes.insert(scope.parse()?, granted);
        }
        Ok(Self {
            database,
            decisions: Mutex::new(decisions),
            changes: watch::Sender::new(()),
        })
    }

    /// Whether `caller` may use `scope`, whose own list is `allow`.
    pub fn permit(&self, caller: Caller, scope: &Scope, allow: &Allow) -> bool {
        let Caller::Peer(peer) = caller else {
            return true;
        };
        let decisions = self.decisions.lock();
        let decision = decisions.get(&peer).and_then(|scopes| scopes.get(scope));
        decision.copied().unwrap_or_else(|| allow.admits(caller))
    }

    /// Passes only a peer that has been granted `scope`.
    pub fn require(&self, peer: PeerId, scope: &Scope) -> Result<(), Problem> {
        let decisions = self.decisions.lock();
        match decisions.get(&peer).and_then(|scopes| scopes.get(scope)) {
            Some(true) => Ok(()),
            _ => Err(Problem::forbidden(format_args!(
                "this peer has no grant for {scope}: the node's operator can give one with \
                 `sapwood grant {peer} {scope}`"
            ))),
        }
    }

    /// Whether the peer holds any grant.
    pub fn names(&self, peer: &PeerId) -> bool {
        let decisions = self.decisions.lock();
        let scopes = decisions.get(peer);
        scopes.is_some_and(|scopes| scopes.values().any(|&granted| granted))
    }

    pub fn list(&self) -> Vec<Grant> {
        let decisions = self.decisions.lock();
        let of_peer = |(&peer, scopes): (&PeerId, &BTreeMap<Scope, bool>)| {
            let grant = |(scope, &granted): (&Scope, &bool)| Grant {
                peer,
                scope: scope.clone(),
                granted,
            };
            scopes.iter().map(grant).collect::<Vec<_>>()
        };
        decisions.iter().flat_map(of_peer).collect()
    }

    /// Records a decision, or with `None` leaves the matter to the allow list again.
    pub async fn decide(
        &self,
        peer: PeerId,
        scope: Scope,
        granted: Option<bool>,
    ) -> Result<(), StoreError> {
        let name = scope.to_string();
        self.database
            .with(|db| match granted {
                Some(granted) => db.execute(
                    "INSERT OR REPLACE INTO grants VALUES (?, ?, ?)",
                    (peer.0, name, granted),
                ),
                None => db.execute(
                    "DELETE FROM grants WHERE peer = ? AND scope = ?",
                    (peer.0, name),
                ),
            })
            .await?;
        let mut decisions = self.decisions.lock();
        let scopes = decisions.entry(peer).or_default();
        match granted {
            Some(granted) => scopes.insert(scope, granted),
            None => scopes.remove(&scope),
        };
        self.recheck();
        Ok(())
    }

    /// Has every open exchange look at its permission again.
    pub fn recheck(&self) {
        self.changes.send_replace(());
    }

    /// Changes whenever who may call what may have, as when a service comes or goes.
    pub fn watch(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// Waits until `permitted`, which must have passed just now, fails.
    pub fn refusal<F>(&self, permitted: F) -> impl Future<Output = Problem> + use<F>
    where
        F: Fn() -> Result<(), Problem>,
    {
        let mut changes = self.changes.subscribe();
        async move {
            while changes.changed().await.is_ok() {
                if let Err(refusal) = permitted() {
                    return refusal;
                }
            }
            Problem::busy("the node is stopping")
        }
    }

    /// Runs `exchange` if `permitted` passes, and cuts it off, body included, once it fails.
    pub async fn while_permitted(
        &self,
        permitted: impl Fn() -> Result<(), Problem> + Send + 'static,
        exchange: impl Future<Output = Result<Response, Problem>>,
    ) -> Result<Response, Problem> {
        permitted()?;
        let mut refusal = Box::pin(self.refusal(permitted));
        let response = tokio::select! {
            biased;
            refusal = &mut refusal => return Err(refusal),
            response = exchange => response?,
        };
        Ok(response.map(|content| body::until(content, refusal)))
    }
}
