//! Loopback ports that no other test can take, even while their node is down.

use std::net::{Ipv4Addr, SocketAddr, TcpStream, UdpSocket};
use std::ops::Range;

/// Below the ephemeral range, so the system never hands one out for an outgoing connection.
const PORTS: Range<u16> = 20_000..26_000;

/// The right to listen on a port.
///
/// The claim is a UDP socket in the range above [`PORTS`]: it excludes other threads and other test
/// processes alike, and the system releases it however the test ends.
pub struct Port {
    pub number: u16,
    _claim: UdpSocket,
}

impl Port {
    pub fn claim() -> Self {
        (0..1000)
            .find_map(|_| Self::try_claim(rand::random_range(PORTS)))
            .expect("no free port")
    }

    fn try_claim(number: u16) -> Option<Self> {
        let twin = number + (PORTS.end - PORTS.start);
        let _claim = UdpSocket::bind((Ipv4Addr::LOCALHOST, twin)).ok()?;
        // Unlike a listener, an idle socket does no harm if a concurrent fork briefly inherits it.
        let probe = tokio::net::TcpSocket::new_v4().ok()?;
        probe.set_reuseaddr(true).ok()?;
        probe.bind((Ipv4Addr::LOCALHOST, number).into()).ok()?;
        Some(Self { number, _claim })
    }

    pub fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.number).into()
    }

    pub fn is_open(&self) -> bool {
        TcpStream::connect(self.address()).is_ok()
    }
}
