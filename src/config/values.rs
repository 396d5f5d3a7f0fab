//! The config values that have a syntax of their own.

use std::net::IpAddr;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use crate::access::{Allow, Endpoint};
use crate::identity::{Identity, InvalidKey};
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
#[serde(deny_unknown_fields)]
pub struct ServiceConfig {
    pub url: Endpoint,
    pub allow: Allow,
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
