//! LAN discovery: sends beacons on the configured interfaces, and dials the nodes that it hears.

mod rule;

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::net::{Ipv6Addr, SocketAddr, SocketAddrV6};
use std::sync::Arc;
use std::time::Duration;

use tokio::net::UdpSocket;
use tokio::task::AbortHandle;
use tokio::time::{Instant, timeout_at};

use self::rule::Interface;
pub use self::rule::LanRule;
use super::dialer;
use super::driver::{Driver, Unlisted};
use super::listener::{self, Accepting};
use super::proto::beacon::{self, Beacon};
use super::uri::Place;

const GROUP: Ipv6Addr = Ipv6Addr::new(0xff02, 0, 0, 0, 0, 0, 0, 0x114);
const PORT: u16 = 9001;
/// The pause between rounds grows by this, and starts again when an interface comes.
const PAUSE_STEP: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// For the links that beacons have led to, and the attempts under way.
const MAX_DIALLED: usize = 256;

/// A machine with no IPv6 can still use its other links, so a failure here is only logged.
pub fn start(driver: &Arc<Driver>, rules: Vec<LanRule>) {
    if !rules.iter().any(|rule| rule.beacon || rule.listen) {
        return;
    }
    let socket = match rules.iter().any(|rule| rule.listen).then(bind).transpose() {
        Ok(socket) => socket,
        Err(error) => {
            tracing::warn!("cannot hear LAN beacons, on UDP port {PORT}: {error}");
            None
        }
    };
    let discovery = Discovery {
        driver: driver.clone(),
        rules,
        socket,
        segments: BTreeMap::new(),
        dialled: HashMap::new(),
    };
    driver.spawn(discovery.run());
}

/// The port is shared with any other node on this machine.
fn bind() -> io::Result<UdpSocket> {
    let socket = socket2::Socket::new(socket2::Domain::IPV6, socket2::Type::DGRAM, None)?;
    socket.set_only_v6(true)?;
    socket.set_reuse_address(true)?;
    #[cfg(not(target_os = "linux"))]
    socket.set_reuse_port(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&SocketAddrV6::new(Ipv6Addr::UNSPECIFIED, PORT, 0, 0).into())?;
    UdpSocket::from_std(socket.into())
}

struct Discovery {
    driver: Arc<Driver>,
    rules: Vec<LanRule>,
    socket: Option<UdpSocket>,
    /// By the index of their interface.
    segments: BTreeMap<u32, Segment>,
    dialled: HashMap<SocketAddrV6, AbortHandle>,
}

/// Our presence on one interface.
struct Segment {
    interface: Interface,
    /// The listener, and the beacon that tells of it.
    offer: Option<(Accepting, Vec<u8>)>,
    has_warned: bool,
}

impl Discovery {
    async fn run(mut self) {
        let mut pause = Duration::ZERO;
        loop {
            if self.follow_interfaces() {
                pause = Duration::ZERO;
            }
            for (index, segment) in &mut self.segments {
                let rule = &self.rules[segment.interface.rule];
                if rule.beacon
                    && let Err(error) = segment.announce(&self.driver, *index, rule).await
                    // A new address cannot be used until it is known to be unique.
                    && error.kind() != io::ErrorKind::AddrNotAvailable
                    && !std::mem::replace(&mut segment.has_warned, true)
                {
                    tracing::warn!("cannot offer links on {}: {error}", segment.interface.name);
                }
            }
            pause = LONGEST_PAUSE.min(pause + PAUSE_STEP);
            let next_round = Instant::now() + pause.mul_f64(rand::random_range(0.8..=1.0));
            timeout_at(next_round, self.listen()).await.ok();
        }
    }

    /// Returns whether any interface is new.
    fn follow_interfaces(&mut self) -> bool {
        let mut found = match rule::scan(&self.rules) {
            Ok(found) => found,
            Err(error) => {
                tracing::warn!("cannot list the network interfaces: {error}");
                return false;
            }
        };
        self.segments.retain(|index, segment| {
            let stays = found.get(index) == Some(&segment.interface);
            if let Some(socket) = self.socket.as_ref().filter(|_| !stays) {
                socket.leave_multicast_v6(&GROUP, *index).ok();
            }
            stays
        });
        found.retain(|index, _| !self.segments.contains_key(index));
        let any_new = !found.is_empty();
        for (index, interface) in found {
            tracing::info!("looking for nodes on {}", interface.name);
            if let Some(socket) = &self.socket
                && self.rules[interface.rule].listen
                && let Err(error) = socket.join_multicast_v6(&GROUP, index)
            {
                tracing::warn!("cannot hear beacons on {}: {error}", interface.name);
            }
            let segment = Segment {
                interface,
                offer: None,
                has_warned: false,
            };
            self.segments.insert(index, segment);
        }
        any_new
    }

    /// Never ends.
    async fn listen(&mut self) {
        let mut datagram = [0; beacon::LEN];
        while let Some(socket) = &self.socket {
            match socket.recv_from(&mut datagram).await {
                Ok((len, SocketAddr::V6(from))) => self.hear(&datagram[..len], from),
                _ => break,
            }
        }
        std::future::pending().await
    }

    /// There is no redial: the next beacon serves.
    fn hear(&mut self, datagram: &[u8], mut from: SocketAddrV6) {
        // Only a link-local source has a scope, so nothing that was routed here gets further.
        let Some(segment) = self.segments.get(&from.scope_id()) else {
            return;
        };
        let rule = &self.rules[segment.interface.rule];
        let beacon = Beacon::decode(datagram, &rule.password);
        let Some(beacon) = beacon.filter(|it| rule.listen && it.key != self.driver.id) else {
            return;
        };
        from.set_port(beacon.port);
        self.dialled.retain(|_, task| !task.is_finished());
        if self.dialled.len() >= MAX_DIALLED || self.dialled.contains_key(&from) {
            return;
        }
        let (driver, mut uri) = (self.driver.clone(), rule.uri(from));
        uri.pinned_keys.push(beacon.key);
        let task = self.driver.spawn(async move {
            match dialer::dial(&driver, &uri).await {
                Ok(greeted) => {
                    let unlisted = Unlisted {
                        uri: uri.to_string(),
                        inbound: false,
                        source: SocketAddr::V6(from).into(),
                    };
                    greeted.carry(driver, unlisted).await;
                }
                Err(error) => tracing::debug!("cannot link to {uri}: {error}"),
            }
        });
        self.dialled.insert(from, task);
    }
}

impl Segment {
    async fn announce(
        &mut self,
        driver: &Arc<Driver>,
        index: u32,
        rule: &LanRule,
    ) -> io::Result<()> {
        let own = |port| SocketAddrV6::new(self.interface.link_local, port, 0, index);
        let (_, beacon) = match &mut self.offer {
            Some(offer) => offer,
            vacant => {
                // As in Yggdrasil, it is the password that limits who links here, not a key list.
                let listener =
                    listener::bind(&driver.identity, rule.uri(own(rule.port)), &[]).await?;
                let Place::Tcp { address, .. } = &listener.uri().place else {
                    unreachable!("a rule makes only tls URIs");
                };
                let (key, port) = (driver.id, address.port);
                let beacon = Beacon { key, port }.encode(&rule.password);
                vacant.insert((listener.start(driver), beacon))
            }
        };
        // Others dial the source address, so it must be the listener's.
        let socket = UdpSocket::bind(own(0)).await?;
        let group = SocketAddrV6::new(GROUP, PORT, 0, index);
        socket.send_to(beacon, group).await.map(drop)
    }
}
