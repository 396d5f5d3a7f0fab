//! Where a URL from a user or a model may lead: to the public internet, and to the hosts in
//! `outbound_allow`.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use ipnet::{IpNet, Ipv4Net, Ipv6Net};
use serde::Deserialize;
use url::Host;

use super::OutboundError;

const fn v4(a: u8, b: u8, c: u8, length: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::new(a, b, c, 0), length)
}

const fn v6(a: u16, b: u16, length: u8) -> Ipv6Net {
    Ipv6Net::new_assert(Ipv6Addr::new(a, b, 0, 0, 0, 0, 0, 0), length)
}

const CLOSED_V4: [Ipv4Net; 13] = [
    v4(0, 0, 0, 8),       // this network
    v4(10, 0, 0, 8),      // private
    v4(100, 64, 0, 10),   // carrier-grade NAT
    v4(127, 0, 0, 8),     // loopback
    v4(169, 254, 0, 16),  // link-local
    v4(172, 16, 0, 12),   // private
    v4(192, 0, 0, 24),    // protocol assignments
    v4(192, 0, 2, 24),    // documentation
    v4(192, 168, 0, 16),  // private
    v4(198, 18, 0, 15),   // benchmarking
    v4(198, 51, 100, 24), // documentation
    v4(203, 0, 113, 24),  // documentation
    v4(224, 0, 0, 3),     // multicast, reserved and broadcast
];

/// Loopback, unique local, link-local, multicast and Yggdrasil's 200::/7 all lie outside it.
const GLOBAL_V6: Ipv6Net = v6(0x2000, 0, 3);

const CLOSED_V6: [Ipv6Net; 4] = [
    v6(0x2001, 0, 23),     // protocol assignments, with Teredo
    v6(0x2001, 0xdb8, 32), // documentation
    v6(0x2002, 0, 16),     // 6to4, which leads to any IPv4 address
    v6(0x3fff, 0, 20),     // documentation
];

const NAT64: Ipv6Net = v6(0x64, 0xff9b, 96);

fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(ip) => !CLOSED_V4.iter().any(|net| net.contains(&ip)),
        IpAddr::V6(ip) if NAT64.contains(&ip) => {
            let [.., a, b, c, d] = ip.octets();
            is_public([a, b, c, d].into())
        }
        IpAddr::V6(ip) => GLOBAL_V6.contains(&ip) && !CLOSED_V6.iter().any(|it| it.contains(&ip)),
    }
}

/// An entry of `outbound_allow`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct AllowedHost {
    hosts: Hosts,
    port: Option<u16>,
}

#[derive(Clone, Debug)]
enum Hosts {
    /// Whatever this name resolves to.
    Name(String),
    /// These addresses, under any name.
    Network(IpNet),
}

impl AllowedHost {
    fn parse(text: &str) -> Option<Self> {
        let one = |ip: IpAddr| Hosts::Network(ip.to_canonical().into());
        let whole = text.parse().map(Hosts::Network);
        if let Ok(hosts) = whole.or_else(|_| text.parse().map(one)) {
            return Some(Self { hosts, port: None });
        }
        let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((host, port)) => (host, Some(port.parse().ok().filter(|&port| port != 0)?)),
            None => (text, None),
        };
        let hosts = match Host::parse(host).ok()? {
            Host::Domain(name) if name.contains(['*', ',']) => return None,
            Host::Domain(name) => Hosts::Name(name.trim_end_matches('.').to_owned()),
            Host::Ipv4(ip) => one(ip.into()),
            Host::Ipv6(ip) => one(ip.into()),
        };
        Some(Self { hosts, port })
    }

    fn covers(&self, name: &str, target: SocketAddr) -> bool {
        self.port.is_none_or(|port| port == target.port())
            && match &self.hosts {
                Hosts::Name(own) => own.eq_ignore_ascii_case(name.trim_end_matches('.')),
                Hosts::Network(network) => network.contains(&target.ip().to_canonical()),
            }
    }
}

impl TryFrom<String> for AllowedHost {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or(
            "expected a host, a host and port, or a network, such as \"localhost\", \
             \"127.0.0.1:11434\" or \"10.0.0.0/8\", with no scheme, path or wildcard",
        )
    }
}

/// The addresses of `host` that may be called. Connect to these, and never look the name up again:
/// a second answer may differ.
pub(super) async fn resolve(
    allowed: &[AllowedHost],
    host: &str,
    port: u16,
) -> Result<Vec<SocketAddr>, OutboundError> {
    let found = tokio::net::lookup_host((host, port)).await?;
    let open: Vec<_> = found.filter(|&at| permits(allowed, host, at)).collect();
    if open.is_empty() {
        return Err(OutboundError::Private(host.to_owned()));
    }
    Ok(open)
}

fn permits(allowed: &[AllowedHost], name: &str, target: SocketAddr) -> bool {
    is_public(target.ip()) || allowed.iter().any(|entry| entry.covers(name, target))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_public_addresses_are_open() {
        let closed = "0.0.0.0 0.1.2.3 10.1.2.3 100.64.0.1 100.127.255.255 127.0.0.1 127.9.9.9 \
            169.254.0.1 172.16.0.1 172.31.255.255 192.0.0.8 192.168.1.1 198.19.0.1 224.0.0.1 \
            240.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 \
            ::ffff:0:a00:1 64:ff9b::7f00:1 64:ff9b::c0a8:1 64:ff9b:1::808:808 200::1 3ff:ffff::1 \
            2001::1 2002:7f00:1::1 fc00::1 fd12::1 fe80::1 fec0::1 ff02::1";
        for address in closed.split_whitespace() {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
        let open = "1.1.1.1 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255 \
            ::ffff:8.8.8.8 64:ff9b::808:808 2001:4860::1 2606:4700::1";
        for address in open.split_whitespace() {
            assert!(is_public(address.parse().unwrap()), "{address}");
        }
    }

    #[test]
    fn an_entry_opens_what_it_names_and_no_more() {
        for (entry, name, target, expected) in [
            ("Models.lan", "models.lan.", "10.0.0.1:80", true),
            ("models.lan", "a.models.lan", "10.0.0.1:80", false),
            ("localhost", "127.0.0.1", "127.0.0.1:80", false),
            ("localhost:81", "localhost", "127.0.0.1:81", true),
            ("localhost:81", "localhost", "127.0.0.1:82", false),
            ("127.0.0.1", "localhost", "127.0.0.1:80", true),
            ("127.0.0.1", "localhost", "127.0.0.2:80", false),
            ("127.0.0.1:80", "x", "[::ffff:127.0.0.1]:80", true),
            ("::1", "x", "[::1]:80", true),
            ("[::1]", "x", "[::1]:80", true),
            ("[::1]:81", "x", "[::1]:80", false),
            ("10.0.0.0/8", "x", "10.9.9.9:1", true),
            ("10.0.0.0/8", "x", "192.168.0.1:1", false),
        ] {
            let allowed = [AllowedHost::parse(entry).unwrap()];
            let found = permits(&allowed, name, target.parse().unwrap());
            assert_eq!(found, expected, "{entry} for {name} at {target}");
        }
        for entry in [
            "",
            "*",
            "*.lan",
            "http://a",
            "a/b",
            "a:0",
            "a:b",
            "a b",
            "10.0.0.0/33",
        ] {
            assert!(AllowedHost::parse(entry).is_none(), "{entry}");
        }
    }
}
