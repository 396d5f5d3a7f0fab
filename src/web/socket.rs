//! Settings for the TCP connections that carry HTTP.

use std::io;

use tokio::net::TcpStream;

/// Has small writes go out at once.
pub fn tune(stream: &TcpStream) -> io::Result<()> {
    // Loopback has no path to model. BBR, a common default, would pace it with timers all the same.
    #[cfg(target_os = "linux")]
    if stream.peer_addr()?.ip().is_loopback() {
        let _ = rustix::net::sockopt::set_tcp_congestion(stream, "reno");
    }
    stream.set_nodelay(true)
}
