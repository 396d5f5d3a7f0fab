//! The node as the client of a server that it does not publish.

use std::sync::Arc;
use std::time::Duration;

use axum::response::Response;
use bytes::Bytes;
use http::{HeaderMap, Method, Request, Uri};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::backend::{Backend, Client, NOBODY};
use super::bare;
use crate::access::Outbound;
use crate::bridge::Bridge;
use crate::config::Source;
use crate::web::{self, Problem};

/// Dropping it ends its session, and the program behind it.
pub struct Connection {
    client: Client,
    memory: bare::Memory,
    is_legacy: bool,
    capabilities: OnceCell<Option<Vec<String>>>,
}

impl Bridge {
    /// Nothing is sent or started until it is used. `is_legacy` says to try HTTP+SSE first.
    pub fn connect_mcp(
        &self,
        name: &str,
        source: &Source,
        outbound: &Outbound,
        is_legacy: bool,
    ) -> Connection {
        let backend = Backend::new(name, source, outbound, self.services.roster());
        Connection {
            client: Client::new(&Arc::new(backend), NOBODY, String::new()),
            memory: bare::Memory::keeping_sessions(Connection::IDLE_PERIOD),
            is_legacy,
            capabilities: OnceCell::new(),
        }
    }
}

impl Connection {
    /// A session ends after one to two of these without a call. The next call opens another.
    pub const IDLE_PERIOD: Duration = Duration::from_secs(10 * 60);

    /// Makes the handshake if it has not been made, and names what the server declared in it.
    /// `None` if the server has no handshake.
    pub async fn capabilities(&self, fields: &HeaderMap) -> Result<Option<&[String]>, Problem> {
        let greet = || async {
            let request = post(fields.clone(), Bytes::new());
            let reply = bare::greet(&self.memory, self.client.clone(), request, self.is_legacy);
            let reply: Value = serde_json::from_slice(&reply.await?).unwrap_or_default();
            let declared = reply["result"]["capabilities"].as_object();
            Ok::<_, Problem>(declared.map(|declared| declared.keys().take(64).cloned().collect()))
        };
        Ok(self.capabilities.get_or_try_init(greet).await?.as_deref())
    }

    /// Sends one request. The response is plain JSON, whatever the server's dialect.
    pub async fn call(&self, fields: HeaderMap, message: Bytes) -> Result<Response, Problem> {
        bare::call(&self.memory, self.client.clone(), post(fields, message)).await
    }
}

fn post(mut fields: HeaderMap, message: Bytes) -> Request<Bytes> {
    fields.remove(http::header::ACCEPT);
    web::request(Method::POST, Uri::default(), fields, message)
}
