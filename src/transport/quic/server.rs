//! The answering end: peers' connections, and each stream on them as a request to the application.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Weak};

use axum::body::Body;
use axum::response::Response;
use http::Request;
use http_body::Body as _;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use quinn::{Connection, Endpoint, SendStream};

use super::addresses::Pinned;
use super::arrival::Arrival;
use super::pacer::Pacer;
use super::pulse::Pulse;
use super::reader::Reader;
use super::socket::MeshSocket;
use super::writer::Writer;
use super::{ABANDONED, CROWDED, EXCHANGE, TUNNEL, wire};
use crate::transport::Error;
use crate::transport::budget::{self, Budget};
use crate::transport::inbound::Inbound;
use crate::transport::room::Tenant;
use crate::web::{Problem, body, causes};

/// A peer needs one. Another is from before it restarted, or from a handshake that it gave up on.
const MAX_CONNECTIONS_PER_CALLER: usize = 2;

/// What an open exchange counts for, beside a large body: its head may be this long.
const EXCHANGE_COST: usize = wire::MAX_HEAD;

/// One peer that is calling, for as long as it has a connection.
struct Caller {
    id: Pinned,
    inbound: Arc<Inbound>,
    budget: Budget,
    connections: Mutex<Vec<Connection>>,
}

pub async fn run(endpoint: Endpoint, socket: Arc<MeshSocket>, inbound: Arc<Inbound>) {
    let mut callers = HashMap::<_, Weak<Caller>>::new();
    while let Some(incoming) = endpoint.accept().await {
        let Some(id) = socket.addresses().pin(incoming.remote_address()) else {
            continue;
        };
        // Taken before its handshake ends, so that unfinished ones count against the caller too.
        let Ok(Ok((connection, _))) = incoming.accept().map(quinn::Connecting::into_0rtt) else {
            continue;
        };
        if callers.len() == callers.capacity() {
            callers.retain(|_, caller| caller.strong_count() > 0);
        }
        let known = callers.entry(*id).or_default();
        let caller = known.upgrade().unwrap_or_else(|| {
            Arc::new(Caller {
                id,
                inbound: inbound.clone(),
                budget: Budget::for_receiving(),
                connections: Mutex::default(),
            })
        });
        *known = Arc::downgrade(&caller);
        caller.count(connection.clone());
        tokio::spawn(caller.serve(connection));
    }
}

impl Caller {
    fn count(&self, connection: Connection) {
        let mut connections = self.connections.lock();
        connections.retain(|known| known.close_reason().is_none());
        connections.push(connection);
        if connections.len() > MAX_CONNECTIONS_PER_CALLER {
            connections.remove(0).close(ABANDONED, b"");
        }
    }

    async fn serve(self: Arc<Self>, connection: Connection) {
        let tenant = Tenant::new(*self.id);
        if let Some(_place) = self.inbound.connections.take(&tenant, 1) {
            tokio::select! {
                biased;
                () = self.accept_streams(&connection, &tenant) => return,
                () = tenant.evicted() => {}
            }
        }
        connection.close(CROWDED, b"");
    }

    /// The connection counts as being served for as long as it has a stream.
    async fn accept_streams(self: &Arc<Self>, connection: &Connection, tenant: &Arc<Tenant>) {
        let pulse = Pulse::watch(connection.clone());
        let pacer = Pacer::of(connection.clone());
        while let Ok((send, recv)) = connection.accept_bi().await {
            tenant.serve();
            let (caller, tenant, pacer) = (self.clone(), tenant.clone(), pacer.clone());
            let (busy, reader) = (pulse.busy(), Reader::new(recv, pulse.busy(), None));
            tokio::spawn(async move {
                if let Err(error) = caller.serve_stream(reader, send, pacer).await {
                    tracing::debug!(peer = %caller.id, "an exchange ended early: {error}");
                }
                if busy.is_last() {
                    tenant.expect();
                }
            });
        }
    }

    async fn serve_stream(
        &self,
        mut reader: Reader,
        send: SendStream,
        pacer: Arc<Pacer>,
    ) -> Result<(), Error> {
        let hung_up = send.stopped();
        // A tunnel takes the writer with it.
        let mut writer = Some(Writer::new(send, pacer));
        let tenant = Tenant::new(*self.id);
        let serve = async {
            let kind = reader.take(1).await?[0];
            if let Some(writer) = writer.take_if(|_| kind == TUNNEL) {
                return Box::pin(self.tunnel(reader, writer, &tenant)).await;
            }
            let Some(writer) = writer.as_mut().filter(|_| kind == EXCHANGE) else {
                return Err(Error::Broken(format!("unknown kind of stream {kind}")));
            };
            tokio::select! {
                biased;
                outcome = self.exchange(reader, writer, &tenant) => outcome,
                _ = hung_up => Ok(()),
            }
        };
        match self.inbound.memory.take(&tenant, EXCHANGE_COST) {
            Some(_memory) => tokio::select! {
                biased;
                outcome = serve => return outcome,
                () = tenant.evicted() => {}
            },
            None => drop(serve),
        }
        if let Some(writer) = &mut writer {
            writer.reset(CROWDED);
        }
        Err(Error::Crowded)
    }

    async fn exchange(
        &self,
        mut reader: Reader,
        writer: &mut Writer,
        tenant: &Arc<Tenant>,
    ) -> Result<(), Error> {
        let head = reader.head(wire::read_request).await?;
        let is_whole = reader.holds(*head.body());
        let request = head.map(|length| reader.into_body(Some(length)));
        let (head, mut content) = self.respond(request, is_whole, tenant).await.into_parts();
        let length = content.size_hint().exact();
        let head = wire::write_response(head.status, &head.headers, length);
        writer.write(head).await?;
        let failed = |error| Error::Broken(causes(&error));
        while let Some(chunk) = body::next_chunk(&mut content).await.map_err(failed)? {
            writer.write(chunk).await?;
        }
        writer.finish();
        Ok(())
    }

    async fn tunnel(
        &self,
        reader: Reader,
        writer: Writer,
        tenant: &Arc<Tenant>,
    ) -> Result<(), Error> {
        let io = TokioIo::new(tokio::io::join(reader, writer.into_pipe()));
        let service = service_fn(|request: Request<hyper::body::Incoming>| async {
            let is_whole = request.body().is_end_stream();
            Ok::<_, Infallible>(self.respond(request.map(Body::new), is_whole, tenant).await)
        });
        hyper::server::conn::http1::Builder::new()
            .max_buf_size(wire::MAX_HEAD)
            .serve_connection(io, service)
            .with_upgrades()
            .await
            .map_err(|error| Error::Broken(causes(&error)))
    }

    /// `is_whole` says that all of a small body has arrived.
    async fn respond(
        &self,
        request: Request<Body>,
        is_whole: bool,
        tenant: &Arc<Tenant>,
    ) -> Response {
        let limit = self.inbound.max_message_size;
        // A body of unknown length may grow to the limit.
        let size = request.body().size_hint().exact().unwrap_or(limit as u64);
        if size > limit as u64 {
            return Problem::too_large(limit).into_response_at(request.uri().path());
        }
        if is_whole {
            tenant.serve();
            return (self.inbound.handler)(*self.id, request).await;
        }
        let held = self.budget.try_for(size as usize);
        let (Some(_held), Some(memory)) = (held, self.inbound.memory.take(tenant, 0)) else {
            return Problem::busy("the peer is receiving too many large bodies at once")
                .into_response_at(request.uri().path());
        };
        let memory = Arc::new(memory);
        let request = request.map(|body| {
            Body::new(Arrival {
                body,
                tenant: tenant.clone(),
                memory: memory.clone(),
                uncounted: budget::cost(size as usize),
            })
        });
        let response = (self.inbound.handler)(*self.id, request).await;
        tenant.serve();
        response
    }
}
