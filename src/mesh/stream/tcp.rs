//! TCP sockets as links want them.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpSocket, TcpStream};

use super::socket_for;

/// An idle link carries no frames. If the other end gave it up during an outage, only the kernel's
/// probes tell us to redial. They start about when a Sapwood node gives up, so one follows closely
/// on the outage's end.
const PROBES: TcpKeepalive = TcpKeepalive::new()
    .with_time(Duration::from_secs(10))
    .with_interval(Duration::from_secs(2));

pub async fn connect(address: SocketAddr, interface: Option<u32>) -> io::Result<TcpStream> {
    let socket = socket_for(address, socket2::Type::STREAM, interface)?;
    let socket = TcpSocket::from_std_stream(socket.into());
    let socket = socket.connect(address).await?;
    tune(&socket)?;
    Ok(socket)
}

pub fn tune(socket: &TcpStream) -> io::Result<()> {
    // The kernel would buffer megabytes, where no frame can overtake another or be dropped.
    // A kernel without the option costs only latency.
    #[cfg(target_os = "linux")]
    (SockRef::from(socket).set_tcp_notsent_lowat(super::MAX_UNSENT)).ok();
    SockRef::from(socket).set_tcp_keepalive(&PROBES)?;
    socket.set_nodelay(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_kernel_probes_an_idle_link() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let stream = connect(listener.local_addr().unwrap(), None).await.unwrap();
        let socket = SockRef::from(&stream);
        assert!(socket.keepalive().unwrap());
        assert_eq!(socket.tcp_keepalive_time().unwrap().as_secs(), 10);
        assert_eq!(socket.tcp_keepalive_interval().unwrap().as_secs(), 2);
    }
}
