//! JSON-RPC calls to a chain's server, whose URL is a secret.

use std::time::Duration;

use http::{HeaderMap, Method, header};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use url::Position;

use crate::access::{Endpoint, Outbound};
use crate::config::ChainId;
use crate::platform::api::Error;
use crate::web::{self, body, headers, jsonrpc};

const PATIENCE: Duration = Duration::from_secs(15);
const MAX_REPLY: usize = 4 << 20;

/// Shorter parts of a URL, such as "v2", are no secret.
const SHORTEST_SECRET: usize = 6;

/// JSON-RPC's errors for a server that is over its limit or at fault. They say nothing of the call.
const UNDECIDED: [i32; 3] = [429, -32005, jsonrpc::INTERNAL_ERROR];

pub struct Rpc<'a> {
    pub outbound: &'a Outbound,
    pub url: &'a Endpoint,
    pub chain: ChainId,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The call may have arrived all the same.
    #[error("cannot reach chain {0}: {1}")]
    Unreachable(ChainId, String),
    #[error("chain {0} refused: {1}")]
    Refused(ChainId, String),
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::bad_gateway(failure)
    }
}

impl Rpc<'_> {
    pub async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        params: Value,
    ) -> Result<T, Failure> {
        let unreachable = |cause: &str| Failure::Unreachable(self.chain, self.censor(cause));
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let reply = tokio::time::timeout(PATIENCE, Box::pin(self.post(&call))).await;
        let reply = reply.map_err(|_| unreachable("its server did not answer in time"))?;
        let reply = reply.map_err(|error| unreachable(&error.to_string()))?;
        let odd = || unreachable(&format!("its server gave no valid answer to {method}"));
        let message = jsonrpc::Message::parse(&reply).map_err(|_| odd())?;
        match message.error_object() {
            Some(error) if UNDECIDED.contains(&error.code) => Err(unreachable(&error.message)),
            Some(error) => Err(Failure::Refused(self.chain, self.censor(&error.message))),
            None if message.id.is_none() => Err(odd()),
            None => jsonrpc::view(message.result.unwrap_or(RawValue::NULL)).ok_or_else(odd),
        }
    }

    async fn post(&self, call: &Value) -> anyhow::Result<bytes::Bytes> {
        let target = self.url.url()[Position::BeforePath..Position::AfterQuery].parse()?;
        let fields = HeaderMap::from_iter([(header::CONTENT_TYPE, headers::JSON)]);
        let request = web::request(Method::POST, target, fields, jsonrpc::to_bytes(call));
        let response = self.outbound.send(self.url, request).await?;
        let status = response.status();
        anyhow::ensure!(status.is_success(), "its server answered {status}");
        Ok(body::read_reply(response.into_body(), MAX_REPLY).await?)
    }

    /// Servers quote the keys that they dislike, and a key may be any part of the URL.
    fn censor(&self, text: &str) -> String {
        let parts = self.url.url()[Position::BeforeUsername..].split(|c| "/?&=:@.".contains(c));
        let secrets = parts.filter(|part| part.len() >= SHORTEST_SECRET);
        let hide = |text: String, secret| {
            let decoded = web::path::decode(secret);
            text.replace(secret, "***").replace(&*decoded, "***")
        };
        format!("{:.300}", secrets.fold(text.to_owned(), hide))
    }
}
