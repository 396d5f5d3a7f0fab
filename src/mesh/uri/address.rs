//! The `host:port` of a URI.

use std::fmt;
use std::io;
use std::net::{Ipv6Addr, SocketAddr};

use nix::net::if_::if_nametoindex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use tokio::net::lookup_host;
use url::Host;

use super::Problem;

const ESCAPED_IN_ZONE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    /// A name or an IP address, without brackets.
    pub host: String,
    /// The interface of a link-local IPv6 address, by name or number.
    pub zone: Option<String>,
    pub port: u16,
}

impl Address {
    pub(super) fn parse(text: &str, default_port: Option<u16>) -> Result<Self, Problem> {
        let end_of_host = match text.starts_with('[') {
            true => text.find(']').ok_or(Problem::Host)? + 1,
            false => text.find(':').unwrap_or(text.len()),
        };
        let (host, port) = text.split_at(end_of_host);
        let port = match port.strip_prefix(':') {
            Some(digits) => digits.parse().or(Err(Problem::Port))?,
            None if port.is_empty() => default_port.ok_or(Problem::NoPort)?,
            None => return Err(Problem::Host),
        };
        let (host, zone) = match host.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
            Some(literal) => parse_ipv6(literal).ok_or(Problem::Host)?,
            None => (Host::parse(host).or(Err(Problem::Host))?.to_string(), None),
        };
        // Options that lack their `?` would pass for part of a name, and be shown.
        if host.contains(['&', '=']) {
            return Err(Problem::Host);
        }
        Ok(Self { host, zone, port })
    }

    /// The socket addresses that this stands for. Link-local ones with no zone get `interface`.
    pub async fn resolve(&self, interface: Option<&str>) -> io::Result<Vec<SocketAddr>> {
        let zone = self.zone.as_deref().or(interface);
        let scope = zone.map(interface_index).transpose()?;
        let mut addresses: Vec<_> = lookup_host((&*self.host, self.port)).await?.collect();
        for address in &mut addresses {
            if let (SocketAddr::V6(address), Some(scope)) = (address, scope) {
                address.set_scope_id(scope);
            }
        }
        Ok(addresses)
    }
}

/// RFC 6874 writes the `%` before a zone as `%25`, and people write it as it is.
fn parse_ipv6(literal: &str) -> Option<(String, Option<String>)> {
    let (ip, zone) = match literal.split_once('%') {
        Some((_, "")) => return None,
        Some((ip, zone)) => {
            let escaped = zone.strip_prefix("25").filter(|rest| !rest.is_empty());
            let zone = percent_decode_str(escaped.unwrap_or(zone));
            (ip, Some(zone.decode_utf8().ok()?.into_owned()))
        }
        None => (literal, None),
    };
    Some((ip.parse::<Ipv6Addr>().ok()?.to_string(), zone))
}

pub fn interface_index(name: &str) -> io::Result<u32> {
    let index = if_nametoindex(name).ok().or_else(|| name.parse().ok());
    index.ok_or_else(|| io::Error::other(format!("there is no interface named {name:?}")))
}

impl From<SocketAddr> for Address {
    fn from(address: SocketAddr) -> Self {
        let zone = match address {
            SocketAddr::V6(it) if it.scope_id() != 0 => Some(it.scope_id().to_string()),
            _ => None,
        };
        Self {
            host: address.ip().to_canonical().to_string(),
            zone,
            port: address.port(),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, zone, port } = self;
        match zone {
            Some(zone) => {
                let zone = utf8_percent_encode(zone, ESCAPED_IN_ZONE);
                write!(f, "[{host}%25{zone}]:{port}")
            }
            None if host.contains(':') => write!(f, "[{host}]:{port}"),
            None => write!(f, "{host}:{port}"),
        }
    }
}
