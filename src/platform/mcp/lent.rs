//! A sandbox environment's MCP server, lent to one run.

use http::{HeaderMap, Method, header};
use serde::Deserialize;
use serde_json::{Value, json};

use super::protocol;
use crate::config::Secret;
use crate::platform::Platform;
use crate::platform::api::{Error, Result};
use crate::platform::tools::{Spec, header_value};
use crate::web::{self, headers, jsonrpc, path};

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Lent {
    pub environment_id: String,
    pub token: Secret,
}

impl Lent {
    pub(in crate::platform) async fn tools(&self, platform: &Platform) -> Result<Vec<Spec>> {
        let ask = |method: String, params| async move { self.ask(platform, &method, params).await };
        protocol::specs(protocol::list(protocol::TOOLS, ask).await?)
    }

    pub(in crate::platform) async fn call(
        &self,
        platform: &Platform,
        name: &str,
        arguments: Value,
    ) -> Result<Value> {
        let params = json!({ "name": name, "arguments": arguments });
        protocol::output(self.ask(platform, "tools/call", params).await?)
    }

    /// It has no rights but those of the token.
    async fn ask(&self, platform: &Platform, method: &str, params: Value) -> Result<Value> {
        let route = format!("/api/env/{}/mcp", path::encode(&self.environment_id));
        let bearer = format!("Bearer {}", self.token.reveal());
        let bearer = header_value(&header::AUTHORIZATION, &bearer)?;
        let fields = HeaderMap::from_iter([
            (header::CONTENT_TYPE, headers::JSON),
            (header::ACCEPT, headers::JSON_OR_EVENTS),
            (header::AUTHORIZATION, bearer),
        ]);
        let message = protocol::request(method, params).into();
        let request = web::request(Method::POST, path::to_uri(route)?, fields, message);
        let response = platform.entrance.serve_keyed(request).await;
        let status = response.status();
        let content = protocol::read(response.into_body()).await?;
        if status.is_success() {
            return protocol::result(&content);
        }
        Err(Error::bad_gateway(format_args!(
            "environment {:.100} answered {status}: {}",
            self.environment_id,
            jsonrpc::complaint(&content)
        )))
    }
}
