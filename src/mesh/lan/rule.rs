//! Which interfaces take part in LAN discovery, and how.

use std::collections::BTreeMap;
use std::fmt;
use std::io;
use std::net::{Ipv6Addr, SocketAddrV6};

use nix::ifaddrs::getifaddrs;
use nix::net::if_::{InterfaceFlags, if_nametoindex};
use regex_lite::Regex;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use crate::mesh::proto::hello::MAX_PASSWORD_LEN;
use crate::mesh::uri::{Address, LinkUri, Place};

/// An entry of `MulticastInterfaces`.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "PascalCase")]
pub struct LanRule {
    #[serde(alias = "regex", deserialize_with = "read_regex")]
    regex: Option<Regex>,
    #[serde(alias = "beacon")]
    pub(super) beacon: bool,
    #[serde(alias = "listen")]
    pub(super) listen: bool,
    #[serde(alias = "port")]
    pub(super) port: u16,
    #[serde(alias = "priority")]
    priority: u8,
    #[serde(alias = "password", deserialize_with = "read_password")]
    pub(super) password: Vec<u8>,
}

impl Default for LanRule {
    fn default() -> Self {
        Self {
            regex: None,
            beacon: true,
            listen: true,
            port: 0,
            priority: 0,
            password: Vec::new(),
        }
    }
}

fn read_regex<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Regex>, D::Error> {
    let regex = Regex::new(&String::deserialize(from)?);
    regex
        .map(Some)
        .map_err(|error| D::Error::custom(format_args!("invalid Regex: {error}")))
}

fn read_password<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
    let password = String::deserialize(from)?.into_bytes();
    let too_long = || D::Error::custom("a Password may be at most 64 bytes long");
    (password.len() <= MAX_PASSWORD_LEN)
        .then_some(password)
        .ok_or_else(too_long)
}

impl fmt::Debug for LanRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "LanRule({:?})", self.regex)
    }
}

impl LanRule {
    /// The URI for listening or dialling at `address` under this rule.
    pub(super) fn uri(&self, address: SocketAddrV6) -> LinkUri {
        let address = Address::from(std::net::SocketAddr::V6(address));
        let mut uri = LinkUri::new(Place::Tcp { address, tls: true });
        (uri.password, uri.priority) = (self.password.clone(), self.priority);
        uri
    }

    fn covers(&self, name: &str) -> bool {
        (self.beacon || self.listen) && self.regex.as_ref().is_none_or(|it| it.is_match(name))
    }
}

/// An interface on which discovery can run.
#[derive(PartialEq)]
pub struct Interface {
    pub name: String,
    pub link_local: Ipv6Addr,
    /// The position of the first rule that covers it.
    pub rule: usize,
}

/// The interfaces that qualify at this moment, by index.
pub fn scan(rules: &[LanRule]) -> io::Result<BTreeMap<u32, Interface>> {
    let wanted =
        InterfaceFlags::IFF_UP | InterfaceFlags::IFF_RUNNING | InterfaceFlags::IFF_MULTICAST;
    let usable = getifaddrs()?.filter(|it| {
        it.flags.contains(wanted) && !it.flags.contains(InterfaceFlags::IFF_POINTOPOINT)
    });
    let found = usable.filter_map(|it| {
        let (name, ip) = (it.interface_name, it.address?.as_sockaddr_in6()?.ip());
        let index = if_nametoindex(&*name).ok()?;
        let interface = Interface {
            link_local: ip.is_unicast_link_local().then_some(ip)?,
            rule: rules.iter().position(|rule| rule.covers(&name))?,
            name,
        };
        Some((index, interface))
    });
    Ok(found.collect())
}
