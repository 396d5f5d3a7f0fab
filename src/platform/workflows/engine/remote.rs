//! Tools on other peers, named as `sapwood://PEER/SERVICE/TOOL`.

use serde_json::Value;

use crate::platform::Platform;
use crate::platform::api::{Error, Result};
use crate::platform::mcp::protocol;
use crate::platform::peers::{self, Target};
use crate::platform::tools::Invocation;
use crate::web::path;

pub fn is_address(name: &str) -> bool {
    name.starts_with(Target::SCHEME)
}

pub async fn call(
    platform: &Platform,
    address: &str,
    arguments: &Value,
    by: &Invocation,
) -> Result<Value> {
    let malformed = || Error::bad_request("toolName must be such as sapwood://PEER/SERVICE/TOOL");
    let (service, tool) = address.rsplit_once('/').ok_or_else(malformed)?;
    let target: Target = service.parse().map_err(|_| malformed())?;
    let params = protocol::call_params(&path::decode(tool), arguments.clone(), by);
    let request = protocol::request("tools/call", params);
    let response = peers::call_service(platform, &by.owner, &target, request).await?;
    protocol::output(protocol::result(&response)?)
}
