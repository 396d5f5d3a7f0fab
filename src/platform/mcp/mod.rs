//! MCP servers, whose tools agents use. The protocol's dialects are the bridge's affair.

mod address;
mod import;
mod lent;
mod link;
mod marketplace;
pub(super) mod protocol;
mod routes;
mod server;

use serde_json::{Map, Value};

pub use self::lent::Lent;
pub use self::link::Links;
pub use self::routes::routes;
use self::server::Server;
use super::Platform;
use super::api::Result;
use super::tools::Invocation;
use super::tools::catalog::Imported;

pub async fn call_tool(
    platform: &Platform,
    tool: &Imported,
    arguments: Map<String, Value>,
    by: &Invocation,
) -> Result<Value> {
    let server = Server::load(platform, &tool.server_id).await?;
    let params = protocol::call_params(&tool.spec.name, arguments.into(), by);
    let client = server.client_for(platform, by)?;
    protocol::output(client.request("tools/call", params).await?)
}
