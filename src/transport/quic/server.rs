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

use super::pulse::Pulse;
use super::socket::MeshSocket;
use super::stream::{Reader, Writer};
use super::{ABANDONED, EXCHANGE, TUNNEL, wire};
use crate::identity::PeerId;
use crate::transport::budget::Budget;
use crate::transport::{Error, Inbound};
use crate::web::{Problem, body, causes};

const MAX_CALLERS: usize = 4096;

/// A peer needs one. Another is from before it restarted, or from a handshake that it gave up on.
const MAX_CONNECTIONS_PER_CALLER: usize = 2;

/// One peer that is calling, for as long as it has a connection.
struct Caller {
    id: PeerId,
    inbound: Arc<Inbound>,
    budget: Budget,
    connections: Mutex<Vec<Connection>>,
}

pub async fn run(endpoint: Endpoint, socket: Arc<MeshSocket>, inbound: Arc<Inbound>) {
    let mut callers = HashMap::<PeerId, Weak<Caller>>::new();
    while let Some(incoming) = endpoint.accept().await {
        let Some(id) = socket.peer_at(incoming.remote_address()) else {
            continue;
        };
        let known = callers.get(&id).and_then(Weak::upgrade);
        if known.is_none() && callers.len() >= MAX_CALLERS {
            callers.retain(|_, caller| caller.strong_count() > 0);
            if callers.len() >= MAX_CALLERS {
                continue;
            }
        }
        // Taken before its handshake ends, so that unfinished ones count against the caller too.
        let Ok(Ok((connection, _))) = incoming.accept().map(quinn::Connecting::into_0rtt) else {
            continue;
        };
        let caller = known.unwrap_or_else(|| {
            Arc::new(Caller {
                id,
                inbound: inbound.clone(),
                budget: Budget::for_one_peer(),
                connections: Mutex::default(),
            })
        });
        callers.insert(id, Arc::downgrade(&caller));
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
        let pulse = Pulse::watch(connection.clone());
        while let Ok((send, recv)) = connection.accept_bi().await {
            let (caller, busy) = (self.clone(), pulse.busy());
            let reader = Reader::new(recv, pulse.busy(), None);
            tokio::spawn(async move {
                if let Err(error) = caller.serve_stream(send, reader).await {
                    tracing::debug!(peer = %caller.id, "an exchange ended early: {error}");
                }
                drop(busy);
            });
        }
    }

    async fn serve_stream(&self, send: SendStream, mut reader: Reader) -> Result<(), Error> {
        match reader.take(1).await?[0] {
            EXCHANGE => {
                let hung_up = send.stopped();
                tokio::select! {
                    biased;
                    outcome = self.exchange(reader, Writer::new(send)) => outcome,
                    _ = hung_up => Ok(()),
                }
            }
            TUNNEL => Box::pin(self.tunnel(reader, send)).await,
            other => Err(Error::Broken(format!("unknown kind of stream {other}"))),
        }
    }

    async fn exchange(&self, mut reader: Reader, mut writer: Writer) -> Result<(), Error> {
        let head = reader.head(wire::read_request).await?;
        let request = head.map(|length| reader.into_body(Some(length)));
        let (head, mut content) = self.respond(request).await.into_parts();
        let length = content.size_hint().exact();
        let head = wire::write_response(head.status, &head.headers, length);
        writer.write(&mut [head]).await?;
        let failed = |error| Error::Broken(causes(&error));
        while let Some(chunk) = body::next_chunk(&mut content).await.map_err(failed)? {
            writer.write(&mut [chunk]).await?;
        }
        writer.finish();
        Ok(())
    }

    async fn tunnel(&self, reader: Reader, send: SendStream) -> Result<(), Error> {
        let io = TokioIo::new(tokio::io::join(reader, send));
        let service = service_fn(|request: Request<hyper::body::Incoming>| async {
            Ok::<_, Infallible>(self.respond(request.map(Body::new)).await)
        });
        hyper::server::conn::http1::Builder::new()
            .max_buf_size(wire::MAX_HEAD)
            .serve_connection(io, service)
            .with_upgrades()
            .await
            .map_err(|error| Error::Broken(causes(&error)))
    }

    async fn respond(&self, request: Request<Body>) -> Response {
        let limit = self.inbound.max_message_size;
        // A body of unknown length may grow to the limit.
        let size = request.body().size_hint().exact().unwrap_or(limit as u64);
        if size > limit as u64 {
            return Problem::too_large(limit).into_response_at(request.uri().path());
        }
        let held = [&self.budget, &self.inbound.budget].map(|budget| budget.try_for(size as usize));
        if held.iter().any(Option::is_none) {
            return Problem::busy("the peer is receiving too many large bodies at once")
                .into_response_at(request.uri().path());
        }
        (self.inbound.handler)(self.id, request).await
    }
}
