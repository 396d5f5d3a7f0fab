//! One TCP connection over the mesh. Each has a smoltcp interface of its own, driven by the task
//! that uses it, so connections share no lock and a packet costs the same however many there are.

use std::io::{self, ErrorKind};
use std::time::Duration;

use bytes::Bytes;
use smoltcp::iface::{Config, Interface, SocketHandle, SocketSet};
use smoltcp::phy::{Device, DeviceCapabilities, Medium, RxToken, TxToken};
use smoltcp::socket::tcp::{CongestionControl, Socket, SocketBuffer, State};
use smoltcp::wire::{HardwareAddress, IpCidr};
use tokio::time::{Instant, timeout};

use super::flows::{Flow, Stray};
use crate::identity::PeerId;
use crate::mesh::{Mesh, Protocol, address_of};

/// AXL refuses larger packets.
const MTU: usize = 1280;
const WINDOW: usize = 256 << 10;

/// How long the other end may go without acknowledging anything that we have sent.
const ACK_TIMEOUT: Duration = Duration::from_secs(9);

/// A restarted AXL node loses the first packets that reach it, and TCP's own back-off would leave
/// it unused for seconds after that.
const SYN_INTERVAL: Duration = Duration::from_millis(400);

/// Resets the connection if dropped before it has closed.
pub struct Stream {
    flow: Flow,
    host: Host,
    socket: SocketHandle,
}

impl Stream {
    pub async fn connect(flow: Flow) -> io::Result<Self> {
        let id = flow.id;
        let mut stream = Self::new(flow);
        let socket = stream.host.sockets.get_mut::<Socket<'_>>(stream.socket);
        let remote = (address_of(&id.peer), id.remote_port);
        socket
            .connect(stream.host.interface.context(), remote, id.local_port)
            .map_err(io::Error::other)?;
        stream.host.wire.recording = Some(Vec::new());
        stream.host.transmit();
        let syn = stream.host.wire.recording.take().unwrap_or_default();
        let answered = |socket: &mut Socket<'_>| socket.state() != State::SynSent;
        while timeout(SYN_INTERVAL, stream.until(answered)).await.is_err() {
            stream.flow.mesh().send(id.peer, Protocol::Ipv6, &syn);
        }
        if !stream.socket().is_active() {
            return Err(ErrorKind::ConnectionRefused.into());
        }
        Ok(stream)
    }

    /// Answers `syn`.
    pub fn accept(flow: Flow, syn: Bytes) -> io::Result<Self> {
        let port = flow.id.local_port;
        let mut stream = Self::new(flow);
        stream.socket().listen(port).map_err(io::Error::other)?;
        stream.host.receive(syn);
        Ok(stream)
    }

    fn new(flow: Flow) -> Self {
        let buffer = || SocketBuffer::new(vec![0; WINDOW]);
        let mut socket = Socket::new(buffer(), buffer());
        socket.set_nagle_enabled(false);
        socket.set_ack_delay(None);
        socket.set_congestion_control(CongestionControl::Cubic);
        let mut host = Host::new(flow.mesh(), flow.id.peer);
        let socket = host.sockets.add(socket);
        Self { flow, host, socket }
    }

    /// Waits for the end of the handshake that [`Self::accept`] began.
    pub async fn established(&mut self) {
        self.until(|socket| socket.state() != State::SynReceived)
            .await;
    }

    /// Waits for something to read. False if the connection has ended instead.
    pub async fn readable(&mut self) -> bool {
        self.until(|socket| socket.can_recv() || !socket.may_recv())
            .await;
        self.socket().can_recv()
    }

    /// The length that comes before a message.
    pub async fn read_length(&mut self) -> io::Result<usize> {
        Ok(bytes::Buf::get_u32(&mut self.read(4).await?) as usize)
    }

    pub async fn read(&mut self, count: usize) -> io::Result<Bytes> {
        let mut bytes = Vec::with_capacity(count);
        while bytes.len() < count {
            self.read_more(&mut bytes, count).await?;
        }
        Ok(bytes.into())
    }

    /// Adds at least one byte to `bytes`, up to a length of `count`.
    pub async fn read_more(&mut self, bytes: &mut Vec<u8>, count: usize) -> io::Result<()> {
        if !self.readable().await {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        let take = |ready: &mut [u8]| {
            let taken = ready.len().min(count - bytes.len());
            (taken, bytes.extend_from_slice(&ready[..taken]))
        };
        self.socket().recv(take).map_err(io::Error::other)
    }

    /// Sends a message with its length, and returns when every byte has been acknowledged.
    pub async fn write_message(&mut self, message: &[u8]) -> io::Result<()> {
        let length = u32::try_from(message.len()).map_err(io::Error::other)?;
        self.write(&length.to_be_bytes()).await?;
        self.write(message).await?;
        self.flush().await
    }

    pub async fn write(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        loop {
            let taken = self.socket().send_slice(bytes);
            bytes = &bytes[taken.map_err(|_| ErrorKind::ConnectionReset)?..];
            if bytes.is_empty() {
                return Ok(());
            }
            self.acknowledgement().await?;
        }
    }

    pub async fn flush(&mut self) -> io::Result<()> {
        while self.socket().send_queue() > 0 {
            self.acknowledgement().await?;
        }
        Ok(())
    }

    async fn acknowledgement(&mut self) -> io::Result<()> {
        let queued = self.socket().send_queue();
        let progress = self.until(|socket| socket.send_queue() < queued || !socket.is_active());
        timeout(ACK_TIMEOUT, progress).await?;
        match self.socket().send_queue() < queued {
            true => Ok(()),
            false => Err(ErrorKind::ConnectionReset.into()),
        }
    }

    /// Keeps the connection going while `work` runs.
    pub async fn alongside<T>(&mut self, work: impl Future<Output = T>) -> T {
        tokio::select! {
            biased;
            outcome = work => outcome,
            () = self.until(|_| false) => unreachable!("the condition never holds"),
        }
    }

    /// Ends our side, and gives the other end `patience` to end its own.
    pub async fn close(mut self, patience: Duration) {
        self.socket().close();
        let closed = self.until(|socket| {
            while socket
                .recv(|ready| (ready.len(), ready.len()))
                .is_ok_and(|n| n > 0)
            {}
            !socket.is_open()
        });
        let _ = timeout(patience, closed).await;
    }

    fn socket(&mut self) -> &mut Socket<'static> {
        self.host.sockets.get_mut(self.socket)
    }

    /// Moves packets in and out until `done` holds.
    async fn until(&mut self, mut done: impl FnMut(&mut Socket<'static>) -> bool) {
        loop {
            while let Ok(packet) = self.flow.packets.try_recv() {
                self.host.receive(packet);
            }
            let delay = self.host.transmit();
            if done(self.socket()) {
                return;
            }
            if let Ok(Some(packet)) = timeout(delay, self.flow.packets.recv()).await {
                self.host.receive(packet);
            }
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // Once our end is sent, a reset could make the other side discard what it has not yet read.
        if self.socket().may_send() {
            self.socket().abort();
        }
        self.host.transmit();
    }
}

/// Answers a segment that no connection wants with a reset.
pub fn refuse(mesh: &Mesh, stray: Stray) {
    Host::new(mesh, stray.id.peer).receive(stray.packet);
}

/// An IPv6 host with one neighbour.
struct Host {
    interface: Interface,
    sockets: SocketSet<'static>,
    wire: Wire,
    epoch: Instant,
}

impl Host {
    fn new(mesh: &Mesh, peer: PeerId) -> Self {
        let mut wire = Wire {
            mesh: mesh.clone(),
            peer,
            arrived: None,
            recording: None,
        };
        let mut config = Config::new(HardwareAddress::Ip);
        config.random_seed = rand::random();
        let mut interface = Interface::new(config, &mut wire, smoltcp::time::Instant::ZERO);
        let own = IpCidr::new(address_of(&mesh.id()).into(), 7);
        interface.update_ip_addrs(|addresses| addresses.extend([own]));
        Self {
            interface,
            sockets: SocketSet::new(Vec::new()),
            wire,
            epoch: Instant::now(),
        }
    }

    fn receive(&mut self, packet: Bytes) {
        self.wire.arrived = Some(packet);
        let now = self.now();
        self.interface
            .poll_ingress_single(now, &mut self.wire, &mut self.sockets);
    }

    /// Sends what is due, and says how long until more is.
    fn transmit(&mut self) -> Duration {
        let now = self.now();
        self.interface.poll(now, &mut self.wire, &mut self.sockets);
        let delay = self.interface.poll_delay(now, &self.sockets);
        delay.map_or(Duration::MAX, Duration::from)
    }

    fn now(&self) -> smoltcp::time::Instant {
        smoltcp::time::Instant::ZERO + self.epoch.elapsed().into()
    }
}

struct Wire {
    mesh: Mesh,
    peer: PeerId,
    arrived: Option<Bytes>,
    /// While set, it holds the last packet sent.
    recording: Option<Vec<u8>>,
}

struct Arrived(Bytes);

impl Device for Wire {
    type RxToken<'a> = Arrived;
    type TxToken<'a> = &'a mut Self;

    fn receive(&mut self, _: smoltcp::time::Instant) -> Option<(Arrived, &mut Self)> {
        Some((Arrived(self.arrived.take()?), self))
    }

    fn transmit(&mut self, _: smoltcp::time::Instant) -> Option<&mut Self> {
        Some(self)
    }

    fn capabilities(&self) -> DeviceCapabilities {
        let mut capabilities = DeviceCapabilities::default();
        capabilities.medium = Medium::Ip;
        capabilities.max_transmission_unit = MTU;
        capabilities
    }
}

impl RxToken for Arrived {
    fn consume<R, F: FnOnce(&[u8]) -> R>(self, read: F) -> R {
        read(&self.0)
    }
}

impl TxToken for &mut Wire {
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(self, length: usize, write: F) -> R {
        let mut packet = vec![0; length];
        let outcome = write(&mut packet);
        self.mesh.send(self.peer, Protocol::Ipv6, &packet);
        if let Some(last) = &mut self.recording {
            *last = packet;
        }
        outcome
    }
}
