//! Exact look-ups in Linux's table of TCP sockets; see sock_diag(7). They take microseconds, where
//! reading `/proc/net/tcp` visits every bucket of that table and takes milliseconds.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use rustix::io::Errno;
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

pub struct Socket {
    pub uid: u32,
    pub inode: u32,
    pub listens: bool,
}

/// The account whose socket would accept a connection to `address`.
pub fn listening_account(address: SocketAddr) -> Option<u32> {
    let nobody: IpAddr = match address {
        SocketAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
        SocketAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
    };
    let socket = find(address, (nobody, 0).into()).ok()??;
    socket.listens.then_some(socket.uid)
}

/// The socket that is connected from `from` to `to`, or else the one that listens at `from`.
pub fn find(from: SocketAddr, to: SocketAddr) -> Result<Option<Socket>, Errno> {
    const SOCK_DIAG_BY_FAMILY: u16 = 20;
    const NLM_F_REQUEST: u16 = 1;
    const IPPROTO_TCP: u8 = 6;
    const TCP_LISTEN: u8 = 10;
    let family = match from {
        SocketAddr::V4(_) => AddressFamily::INET,
        SocketAddr::V6(_) => AddressFamily::INET6,
    };
    let address = |at: SocketAddr| match at.ip() {
        IpAddr::V4(ip) => (u128::from(ip.to_bits()) << 96).to_be_bytes(),
        IpAddr::V6(ip) => ip.octets(),
    };
    let request = [
        // nlmsghdr: length, type, flags, sequence and port
        &72u32.to_ne_bytes()[..],
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &NLM_F_REQUEST.to_ne_bytes(),
        &[0; 8],
        // inet_diag_req_v2: family, protocol, no extensions, any state
        &[family.as_raw() as u8, IPPROTO_TCP, 0, 0],
        &[0xff; 4],
        // inet_diag_sockid: ports, addresses, any interface, no cookie
        &from.port().to_be_bytes(),
        &to.port().to_be_bytes(),
        &address(from),
        &address(to),
        &[0; 4],
        &[0xff; 8],
    ]
    .concat();
    let socket = net::socket_with(
        AddressFamily::NETLINK,
        SocketType::DGRAM,
        SocketFlags::CLOEXEC,
        Some(netlink::SOCK_DIAG),
    )?;
    net::send(&socket, &request, SendFlags::empty())?;
    let mut reply = [0; 256];
    net::recv(&socket, &mut reply[..], RecvFlags::DONTWAIT)?;
    let word = |at: usize| u32::from_ne_bytes(std::array::from_fn(|i| reply[at + i]));
    let found = reply[4..6] == SOCK_DIAG_BY_FAMILY.to_ne_bytes();
    Ok(found.then(|| Socket {
        uid: word(80),
        inode: word(84),
        listens: reply[17] == TCP_LISTEN,
    }))
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn a_listener_is_found_at_each_address_that_it_takes() {
        let own = rustix::process::geteuid().as_raw();
        for (bound, elsewhere) in [("127.0.0.1:0", None), ("0.0.0.0:0", Some(own))] {
            let listener = TcpListener::bind(bound).unwrap();
            let port = listener.local_addr().unwrap().port();
            assert_eq!(listening_account(([127, 0, 0, 1], port).into()), Some(own));
            assert_eq!(listening_account(([127, 0, 0, 2], port).into()), elsewhere);
        }
    }
}
