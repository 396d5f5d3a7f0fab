//! TCP sockets as links want them.

use std::io;
use std::net::SocketAddr;

use tokio::net::{TcpSocket, TcpStream};

use super::socket_for;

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
    (socket2::SockRef::from(socket).set_tcp_notsent_lowat(super::MAX_UNSENT)).ok();
    socket.set_nodelay(true)
}
