//! Answering AXL nodes.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use axum::body::Body;
use bytes::{Buf, Bytes};
use tokio::time::{sleep, timeout};

use super::Envelope;
use super::flows::Flows;
use super::tcp::{self, Stream};
use super::turn::{Line, SILENT_TURN, Turn};
use crate::config::Config;
use crate::identity::PeerId;
use crate::mesh::Datagrams;
use crate::transport::inbound::Inbound;
use crate::transport::room::{Lease, Tenant};
use crate::transport::{BodyOnly, budget, message_request};
use crate::web::{body, jsonrpc};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);
/// How often a message that has no room asks again, for others may have begun to lag.
const ROOM_RETRY: Duration = Duration::from_millis(50);

pub struct Server {
    inbound: Arc<Inbound>,
    port: u16,
    /// Leaves room for others beside the busiest peer.
    places_per_peer: usize,
    read_timeout: Duration,
    idle_timeout: Duration,
}

impl Server {
    pub fn new(config: &Config, inbound: Arc<Inbound>) -> Self {
        let places = usize::from(config.max_concurrent_conns);
        Self {
            inbound,
            port: config.tcp_port,
            places_per_peer: places - places / 4,
            read_timeout: Duration::from_secs(config.conn_read_timeout_secs.into()),
            idle_timeout: Duration::from_secs(config.conn_idle_timeout_secs.into()),
        }
    }

    /// Sorts all inbound IPv6, and accepts connections to our port.
    pub async fn run(self: Arc<Self>, flows: Arc<Flows>, mut packets: Datagrams) {
        let mut lines = HashMap::<PeerId, Weak<_>>::new();
        for number in 0.. {
            let (peer, packet) = packets.recv().await;
            let Some(stray) = flows.deliver(peer, packet) else {
                continue;
            };
            if !stray.is_syn || stray.id.local_port != self.port {
                tcp::refuse(flows.mesh(), stray);
                continue;
            }
            lines.retain(|_, line| line.strong_count() > 0);
            let line: Line = lines.get(&peer).and_then(Weak::upgrade).unwrap_or_default();
            let tenant = Tenant::new(peer);
            // AXL reports a message as sent before it arrives, so only a call may be cut short.
            tenant.shelter(true);
            // With no place the SYN goes unanswered, so the sender waits and tries again. If it
            // were accepted and closed, AXL would report the message as sent.
            if Arc::strong_count(&line) <= self.places_per_peer
                && let Some(place) = self.inbound.axl_connections.take(&tenant, 1)
                && let Some(flow) = flows.open(stray.id)
                && let Ok(stream) = Stream::accept(flow, stray.packet)
            {
                lines.insert(peer, Arc::downgrade(&line));
                let (server, turn) = (self.clone(), Turn::join(line, number));
                self.inbound.spawn(async move {
                    let outcome = tokio::select! {
                        outcome = server.serve(peer, stream, turn, &tenant) => outcome,
                        () = tenant.evicted() => Err(crowded()),
                    };
                    if let Err(error) = outcome {
                        tracing::warn!(%peer, "dropped a connection from an AXL peer: {error}");
                    }
                    drop(place);
                });
            }
        }
    }

    async fn serve(
        &self,
        peer: PeerId,
        mut stream: Stream,
        turn: Turn,
        tenant: &Arc<Tenant>,
    ) -> io::Result<()> {
        if timeout(SILENT_TURN, stream.established()).await.is_err() {
            turn.pass();
            timeout(HANDSHAKE_TIMEOUT, stream.established()).await?;
        }
        let mut first = true;
        loop {
            // Only a connection's first message is owed a place ahead of later connections.
            let readable = match std::mem::take(&mut first) {
                true => timeout(self.idle_timeout, turn.readable(&mut stream)).await,
                false => timeout(self.idle_timeout, stream.readable()).await,
            };
            if readable != Ok(true) {
                break;
            }
            tenant.serve();
            let (message, _memory) = self.receive(peer, &mut stream, &turn).await?;
            if let Some(envelope) = Envelope::parse(&message) {
                turn.pass();
                tenant.shelter(false);
                let call = timeout(self.idle_timeout, self.answer(peer, &envelope));
                let reply = stream.alongside(call).await?;
                // A caller that has gone, as after an envelope given to /send, is no fault.
                if stream.write_message(&reply).await.is_err() {
                    return Ok(());
                }
                tenant.shelter(true);
            } else {
                stream.alongside(turn.wait()).await;
                stream.alongside(self.store(peer, message)).await?;
                turn.pass();
            }
            tenant.expect();
        }
        turn.pass();
        stream.close(CLOSE_TIMEOUT).await;
        Ok(())
    }

    /// Reads a message. It is a tenant of its own, so being slow can cost it its memory, but not its
    /// connection's place.
    async fn receive(
        &self,
        peer: PeerId,
        stream: &mut Stream,
        turn: &Turn,
    ) -> io::Result<(Bytes, Lease)> {
        let tenant = Tenant::new(peer);
        let length = timeout(self.read_timeout, turn.read(stream, 4, &tenant))
            .await??
            .get_u32() as usize;
        let limit = self.inbound.max_message_size;
        if length > limit {
            return Err(io::Error::other(format!(
                "its message of {length} bytes is over the limit of {limit}"
            )));
        }
        let room = turn.wait_for_room(self.room_for(length, &tenant));
        let memory = stream.alongside(room).await;
        tenant.expect();
        let message = tokio::select! {
            biased;
            message = timeout(self.read_timeout, turn.read(stream, length, &tenant)) => message??,
            () = tenant.evicted() => return Err(crowded()),
        };
        tenant.serve();
        Ok((message, memory))
    }

    /// A sender cannot be told of a refusal, so it waits, and turns out nobody but laggards.
    async fn room_for(&self, length: usize, tenant: &Arc<Tenant>) -> Lease {
        loop {
            if let Some(memory) = (self.inbound.axl_memory).take_spare(tenant, budget::cost(length))
            {
                return memory;
            }
            sleep(ROOM_RETRY).await;
        }
    }

    async fn answer(&self, peer: PeerId, envelope: &Envelope<'_>) -> Bytes {
        let response = (self.inbound.handler)(peer, envelope.to_request().map(Body::from)).await;
        envelope
            .reply(response, self.inbound.max_message_size)
            .await
    }

    async fn store(&self, peer: PeerId, message: Bytes) -> io::Result<()> {
        let mut request = message_request(message).map(Body::from);
        request.extensions_mut().insert(BodyOnly);
        let response = (self.inbound.handler)(peer, request).await;
        if response.status().is_success() {
            return Ok(());
        }
        let reason = body::read_reply(response.into_body(), 4096).await;
        Err(io::Error::other(jsonrpc::complaint(
            &reason.unwrap_or_default(),
        )))
    }
}

fn crowded() -> io::Error {
    io::Error::other("others needed its room")
}
