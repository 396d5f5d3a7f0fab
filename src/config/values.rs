//! The config values that have a syntax of their own.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::PathBuf;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use crate::access::{Allow, Endpoint};
use crate::identity::{Identity, InvalidKey};
pub use crate::process::Program;
use crate::web::Problem;

/// Yggdrasil's `PrivateKey`. Empty text means none.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct HexKey(pub Option<Identity>);

impl TryFrom<String> for HexKey {
    type Error = InvalidKey;

    fn try_from(text: String) -> Result<Self, InvalidKey> {
        let key = (!text.is_empty()).then(|| Identity::from_hex(&text));
        key.transpose().map(Self)
    }
}

/// A network such as `172.17.0.0/16`, or one address.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Cidr(pub IpNet);

impl TryFrom<String> for Cidr {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
            .or_else(|_| text.parse::<IpAddr>().map(IpNet::from))
            .map(Self)
            .map_err(|_| format!("{text:?} is not an address or a network such as 172.17.0.0/16"))
    }
}

/// A published MCP server, and the peers that may use it.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "WrittenService", into = "WrittenService")]
pub struct ServiceConfig {
    pub source: Source,
    pub allow: Allow,
}

/// Where a service's calls go.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Url(Endpoint),
    /// A server that the node starts, and talks to over stdio.
    Command(Program),
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct WrittenService {
    /// `/register` has AXL's name for it.
    #[serde(alias = "endpoint")]
    url: Option<Endpoint>,
    command: Option<String>,
    args: Option<Vec<String>>,
    env: Option<BTreeMap<String, String>>,
    cwd: Option<PathBuf>,
    allow: Allow,
}

impl TryFrom<WrittenService> for ServiceConfig {
    type Error = &'static str;

    fn try_from(written: WrittenService) -> Result<Self, Self::Error> {
        let has_details = written.args.is_some() || written.env.is_some() || written.cwd.is_some();
        let source = match (written.url, written.command) {
            (Some(_), Some(_)) => return Err("a service takes a URL or a `command`, not both"),
            (None, None) => {
                return Err("a service needs a `url` (`endpoint` in /register) or a `command`");
            }
            (Some(_), None) if has_details => {
                return Err("`args`, `env` and `cwd` go only with a `command`");
            }
            (Some(url), None) => Source::Url(url),
            (None, Some(command)) => {
                let program = Program {
                    command,
                    args: written.args.unwrap_or_default(),
                    env: written.env.unwrap_or_default(),
                    cwd: written.cwd,
                };
                program.check()?;
                Source::Command(program)
            }
        };
        Ok(Self {
            source,
            allow: written.allow,
        })
    }
}

impl From<ServiceConfig> for WrittenService {
    fn from(ServiceConfig { source, allow }: ServiceConfig) -> Self {
        let (url, command, args, env, cwd) = match source {
            Source::Url(url) => (Some(url), None, None, None, None),
            Source::Command(it) => (None, Some(it.command), Some(it.args), Some(it.env), it.cwd),
        };
        Self {
            url,
            command,
            args,
            env,
            cwd,
            allow,
        }
    }
}

/// A service's name travels as one path segment and as a header.
pub fn check_service_name(name: &str) -> Result<(), Problem> {
    let fits = (1..=128).contains(&name.len())
        && !name.contains(|c: char| c.is_control() || c == '/')
        && !matches!(name, "." | "..")
        && name.trim() == name;
    fits.then_some(()).ok_or_else(|| {
        Problem::bad_request(format_args!(
            "invalid service name {:?}: expected 1 to 128 bytes with no slash or outer space",
            name.chars().take(140).collect::<String>()
        ))
    })
}

pub fn is_host(text: &str) -> bool {
    text.is_empty() || text.parse::<IpAddr>().is_ok() || url::Host::parse(text).is_ok()
}
