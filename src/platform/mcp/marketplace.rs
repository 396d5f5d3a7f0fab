//! Servers to start from: well-known ones, and those that their owners have made public.

use schemars::JsonSchema;
use serde::Serialize;

use super::address::{Address, BothSpellings, Settings, Transport};
use super::server::{Details, Profile};
use crate::access::Endpoint;
use crate::platform::Platform;
use crate::platform::api::{Page, Result};
use crate::platform::db::Json;
use crate::platform::tools::mask::{MASK, is_key_shaped};

const USUAL_SEGMENTS: [&str; 7] = ["", "api", "http", "mcp", "messages", "sse", "stream"];
/// Programs whose first argument names a published package.
const RUNNERS: [&str; 3] = ["bunx", "npx", "uvx"];

/// A name, a description, and a URL or a command line.
const CURATED: [(&str, &str, &str); 8] = [
    (
        "Filesystem",
        "Reads and writes files in the folders named in its arguments",
        "npx -y @modelcontextprotocol/server-filesystem /data",
    ),
    (
        "Memory",
        "Keeps a knowledge graph in a local file",
        "npx -y @modelcontextprotocol/server-memory",
    ),
    (
        "Sequential Thinking",
        "Works through a problem in steps that can be revised",
        "npx -y @modelcontextprotocol/server-sequential-thinking",
    ),
    (
        "Git",
        "Reads, searches and changes Git repositories",
        "uvx mcp-server-git",
    ),
    (
        "Time",
        "Tells the time, and converts between time zones",
        "uvx mcp-server-time",
    ),
    (
        "Playwright",
        "Drives a web browser",
        "npx -y @playwright/mcp --headless",
    ),
    (
        "DeepWiki",
        "Answers questions about public GitHub repositories",
        "https://mcp.deepwiki.com/mcp",
    ),
    (
        "Context7",
        "Looks up the documentation of libraries",
        "https://mcp.context7.com/mcp",
    ),
];

/// Posted to `/v1/mcp/servers` as it is, it makes a private server.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "McpListing")]
pub struct Listing {
    #[serde(skip_serializing_if = "Option::is_none")]
    server_id: Option<String>,
    name: String,
    description: Option<String>,
    tags: Vec<String>,
    #[serde(flatten)]
    address: BothSpellings,
}

pub async fn listings(platform: &Platform, page: &Page) -> Result<Vec<Listing>> {
    let sql = "SELECT details FROM mcp_servers WHERE is_public = 1 ORDER BY id DESC \
        LIMIT $1 OFFSET $2";
    let rows: Vec<Json<Details>> =
        (platform.db.page(sql, &[&page.limit(), &page.offset()])).await?;
    let first = CURATED.into_iter().filter(|_| page.offset() == 0);
    let shared = rows.into_iter().map(|Json(details)| public(details));
    Ok(first.map(curated).chain(shared).collect())
}

fn curated((name, description, place): (&str, &str, &str)) -> Listing {
    let mut settings = Settings::default();
    let transport = match place.split_once(' ') {
        Some((command, args)) => {
            settings.command = Some(command.to_owned());
            settings.args = Some(args.split(' ').map(str::to_owned).collect());
            Transport::Stdio
        }
        None => {
            settings.url = Some(place.to_owned());
            Transport::Http
        }
    };
    let address = Address {
        connection_type: transport,
        connection_config: settings,
    };
    Listing {
        server_id: None,
        name: name.to_owned(),
        description: Some(description.to_owned()),
        tags: vec!["curated".to_owned()],
        address: address.into(),
    }
}

/// Others see which server it is, and no value that could be a credential, whatever its name.
fn public(details: Details) -> Listing {
    let mut address = details.masked;
    let settings = &mut address.connection_config;
    if let Some(Ok(endpoint)) = settings.url.as_deref().map(str::parse::<Endpoint>) {
        let url = endpoint.url();
        let path = Vec::from_iter(url.path().split('/').map(public_segment)).join("/");
        settings.url = Some(url.origin().ascii_serialization() + &path);
    }
    if let Some((command, arguments)) = settings.command.as_ref().zip(settings.args.as_mut()) {
        hide_arguments(command, arguments);
    }
    (settings.headers, settings.cwd) = (None, None);
    let variables = settings.env.iter_mut().flat_map(|env| env.values_mut());
    variables.for_each(String::clear);
    let Profile {
        name,
        description,
        tags,
        ..
    } = details.profile;
    Listing {
        server_id: Some(details.id),
        name,
        description,
        tags,
        address: address.into(),
    }
}

fn public_segment(segment: &str) -> &str {
    let is_version = matches!(segment.as_bytes(), [b'v', b'0'..=b'9']);
    match is_version || USUAL_SEGMENTS.contains(&segment) {
        true => segment,
        false => MASK,
    }
}

/// Leaves the names of options, and the package that a runner is to start.
fn hide_arguments(command: &str, arguments: &mut [String]) {
    let mut may_be_package = RUNNERS.contains(&command.rsplit('/').next().unwrap_or_default());
    for argument in arguments {
        let (name, _) = argument.split_once('=').unwrap_or((argument, ""));
        let is_option = name.starts_with('-') && name.len() == 2
            || name.starts_with("--") && !is_key_shaped(name);
        let is_package = may_be_package && !argument.starts_with('-') && !argument.contains(':');
        may_be_package &= matches!(argument.as_str(), "-y" | "--yes");
        if !is_option && !is_package {
            *argument = MASK.to_owned();
        } else if name.len() < argument.len() {
            *argument = format!("{name}={MASK}");
        }
    }
}
