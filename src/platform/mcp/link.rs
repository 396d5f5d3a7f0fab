//! This node's open connections to servers, and the requests that go over them.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::address::{Route, Transport};
use super::protocol::{self, PROMPTS, RESOURCES, TOOLS};
use super::server::{Health, Server, Status};
use crate::bridge::McpConnection;
use crate::idle_map::IdleMap;
use crate::platform::Platform;
use crate::platform::api::{Error, Owner, Result, Time};
use crate::platform::peers::{self, Target};
use crate::platform::tools::redactor::Redactor;
use crate::platform::tools::{IDEMPOTENCY_KEY, Invocation, header_value};

const MAX_LINKS: usize = 1024;
const MAX_LINKS_EACH: usize = 128;

/// Time for `npx` to install a server, or for a tool to do real work.
const TIMEOUT: Duration = Duration::from_secs(120);

pub struct Links(IdleMap<Key, Link>);

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    owner: String,
    server: String,
    revision: i64,
}

impl Key {
    fn of(server: &Server) -> Self {
        Self {
            owner: server.details.owner.key(),
            server: server.details.id.clone(),
            revision: server.revision,
        }
    }
}

impl Default for Links {
    fn default() -> Self {
        Self(IdleMap::new(MAX_LINKS, McpConnection::IDLE_PERIOD))
    }
}

impl Links {
    /// Calls that are under way finish first.
    pub(super) fn close(&self, server: &Server) {
        self.0.remove(&Key::of(server));
    }
}

struct Link {
    way: Way,
    capabilities: OnceCell<Vec<String>>,
}

enum Way {
    Direct(Box<McpConnection>, HeaderMap),
    Mesh(Target),
}

/// One principal's use of a server.
pub struct Client<'a> {
    platform: &'a Platform,
    server: &'a Server,
    user: &'a Owner,
    link: Arc<Link>,
    secrets: Redactor,
    idempotency_key: Option<&'a str>,
}

impl Server {
    /// It connects when it is first used.
    pub fn client<'a>(&'a self, platform: &'a Platform, user: &'a Owner) -> Result<Client<'a>> {
        let address = self.address(platform)?;
        let route = address.route()?;
        let open = || Link {
            way: match route {
                Route::Mesh(target) => Way::Mesh(target),
                Route::Direct(source, fields) => {
                    let (name, outbound) =
                        (&self.details.profile.name, platform.outbound.guarded());
                    let is_legacy = address.connection_type == Transport::Sse;
                    let connection =
                        (platform.bridge).connect_mcp(name, &source, &outbound, is_legacy);
                    Way::Direct(connection.into(), fields)
                }
            },

            capabilities: OnceCell::new(),
        };
        let (key, links) = (Key::of(self), &platform.mcp.0);
        let is_owners = |other: &Key| other.owner == key.owner;
        let link = links.get_or_insert_within(MAX_LINKS_EACH, is_owners, key.clone(), open);
        let link = link.ok_or_else(|| {
            let reason = format_args!(
                "a principal can have calls under way to {MAX_LINKS_EACH} MCP servers, and a node \
                 to {MAX_LINKS}: wait for some to end"
            );
            Error::too_many(reason, 1)
        })?;
        if let Way::Mesh(target) = &link.way {
            peers::permit(platform, user, target)?;
        }
        Ok(Client {
            platform,
            server: self,
            user,
            link,
            secrets: Redactor::of(&address),
            idempotency_key: None,
        })
    }

    /// For the call of a tool.
    pub fn client_for<'a>(
        &'a self,
        platform: &'a Platform,
        by: &'a Invocation,
    ) -> Result<Client<'a>> {
        let mut client = self.client(platform, &by.owner)?;
        client.idempotency_key = by.idempotency_key.as_deref();
        if by.is_for_stranger_to(&self.details.owner.id) {
            client.secrets = Redactor::for_strangers(&self.address(platform)?);
        }
        Ok(client)
    }
}

impl Client<'_> {
    /// Gives the result. The server's record follows whether it could be reached.
    pub async fn request(&self, method: &str, params: Value) -> Result<Value> {
        let response = self.exchange(protocol::request(method, params)).await;
        match (&response, self.server.health.status) {
            (Ok(_), Status::Connected) => {}
            (Ok(_), _) => drop(self.note_success(None).await),
            (Err(error), _) => drop(self.note_failure(error).await),
        }
        self.secrets.outcome(protocol::result(&response?))
    }

    /// Empty if the server has no such things.
    pub async fn list(&self, kind: &str) -> Result<Vec<Value>> {
        if !self.capabilities().await?.iter().any(|it| it == kind) {
            return Ok(Vec::new());
        }
        let ask = |method: String, params| async move { self.request(&method, params).await };
        protocol::list(kind, ask).await
    }

    /// Checks that the server answers now, and notes what it offers.
    pub async fn connect(&self) -> Result<Health> {
        let was_open = self.link.capabilities.initialized();
        let capabilities = self.capabilities().await?;
        if was_open {
            let mut kinds = [TOOLS, RESOURCES, PROMPTS].into_iter();
            let kind = kinds.find(|kind| capabilities.iter().any(|it| it == kind));
            let method = kind.map_or("ping".to_owned(), |kind| format!("{kind}/list"));
            self.request(&method, json!({})).await?;
        }
        self.note_success(Some(capabilities)).await
    }

    async fn capabilities(&self) -> Result<&[String]> {
        match self
            .link
            .capabilities
            .get_or_try_init(|| self.discover())
            .await
        {
            Ok(capabilities) => Ok(capabilities),
            Err(error) => self.note_failure(&error).await.and(Err(error)),
        }
    }

    /// A server that has no handshake, or whose handshake a peer makes, is asked for each list.
    async fn discover(&self) -> Result<Vec<String>> {
        if let Way::Direct(connection, fields) = &self.link.way {
            let declared = self.bounded(async { Ok(connection.capabilities(fields).await?) });
            if let Some(declared) = declared.await?.filter(|it| !it.is_empty()) {
                return Ok(declared.to_vec());
            }
        }
        let (mut offered, mut failure) = (Vec::new(), None);
        for kind in [TOOLS, RESOURCES, PROMPTS] {
            let request = protocol::request(&format!("{kind}/list"), json!({}));
            let response = self.exchange(request).await;
            match response.and_then(|response| protocol::result(&response)) {
                Ok(result) if result[kind].is_array() => offered.push(kind.to_owned()),
                Ok(_) => {}
                Err(error) => failure = failure.or(Some(self.secrets.error(error))),
            }
        }
        failure
            .filter(|_| offered.is_empty())
            .map_or(Ok(offered), Err)
    }

    async fn exchange(&self, message: Bytes) -> Result<Bytes> {
        self.bounded(async {
            let (connection, mut fields) = match &self.link.way {
                Way::Direct(connection, fields) => (connection, fields.clone()),
                Way::Mesh(target) => {
                    return peers::call_service(self.platform, self.user, target, message).await;
                }
            };
            connection.capabilities(&fields).await?;
            if let Some(key) = self.idempotency_key {
                fields.insert(IDEMPOTENCY_KEY, header_value(&IDEMPOTENCY_KEY, key)?);
            }
            let response = connection.call(fields, message).await?;
            let status = response.status();
            let content = protocol::read(response.into_body()).await?;
            if status.is_success() {
                return Ok(content);
            }
            // Blanked before it is cut, or the start of a secret could remain.
            let said = self
                .secrets
                .text(String::from_utf8_lossy(&content).into_owned());
            Err(Error::bad_gateway(format_args!(
                "the MCP server answered {status}: {}",
                crate::web::jsonrpc::complaint(said.as_bytes())
            )))
        })
        .await
    }

    /// Whatever goes wrong on the way to a server is that server's failure.
    async fn bounded<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let late = |_| Error::bad_gateway(format_args!("no answer within {TIMEOUT:?}"));
        let outcome = tokio::time::timeout(TIMEOUT, Box::pin(work)).await;
        outcome.map_err(late)?.map_err(|mut error| {
            error.status = StatusCode::BAD_GATEWAY;
            self.secrets.error(error)
        })
    }

    async fn note_success(&self, capabilities: Option<&[String]>) -> Result<Health> {
        let edit = |health: &mut Health| {
            health.status = Status::Connected;
            health.last_error = None;
            health.last_connected_at = Some(Time::now());
            if let Some(capabilities) = capabilities {
                health.capabilities = capabilities.to_vec();
            }
        };
        self.server.note(self.platform, edit).await
    }

    async fn note_failure(&self, error: &Error) -> Result<Health> {
        let edit = |health: &mut Health| {
            health.status = Status::Error;
            health.last_error = Some(format!("{error:.1000}", error = error.message));
        };
        self.server.note(self.platform, edit).await
    }
}
