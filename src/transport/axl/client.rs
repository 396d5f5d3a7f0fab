//! Calling an AXL node, with a connection for each message as its own nodes do.

use std::io;
use std::time::Duration;

use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::{Method, Request, StatusCode};
use tokio::sync::SemaphorePermit;
use tokio::time::{Instant, timeout, timeout_at};

use super::flows::FlowId;
use super::tcp::Stream;
use super::{Axl, Envelope};
use crate::transport::Error;
use crate::transport::peers::Peer;
use crate::web::{Problem, headers};

/// AXL gives its backend 30 s, then answers with an error.
const REPLY_TIMEOUT: Duration = Duration::from_secs(35);
const READ_TIMEOUT: Duration = Duration::from_secs(60);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

impl Axl {
    pub async fn send(
        &self,
        peer: &Peer,
        request: Request<Bytes>,
        deadline: Instant,
    ) -> Result<Response, Error> {
        if request.headers().contains_key(headers::CHANNEL) {
            return Err(Error::NotForAxl("channels"));
        }
        let (stream, _place) = self.write(peer, request.body(), deadline).await?;
        // AXL hangs up once it has queued the message, and the next must not get there first.
        stream.close(CLOSE_TIMEOUT).await;
        Ok(StatusCode::OK.into_response())
    }

    pub async fn exchange(
        &self,
        peer: &Peer,
        request: Request<Bytes>,
        deadline: Instant,
    ) -> Result<Response, Error> {
        // There are no sessions to end, and AXL's own bridge agrees to this too.
        if request.method() == Method::DELETE {
            return Ok(StatusCode::ACCEPTED.into_response());
        }
        let envelope = match Envelope::from_request(&request) {
            Ok(envelope) => envelope,
            Err(problem) => return Ok(problem.into_rpc(None)),
        };
        let outline = envelope.outline();
        let message = envelope.to_message();
        if message.len() > self.max_message_size {
            return Ok(Problem::too_large(self.max_message_size).into_rpc(outline.id));
        }
        let (mut stream, _place) = self.write(peer, &message, deadline).await?;
        let response = if outline.is_notification() {
            StatusCode::ACCEPTED.into_response()
        } else {
            envelope.read_reply(&self.read(&mut stream).await?)
        };
        tokio::spawn(stream.close(CLOSE_TIMEOUT));
        Ok(response)
    }

    async fn write<'a>(
        &self,
        peer: &'a Peer,
        message: &[u8],
        deadline: Instant,
    ) -> Result<(Stream, SemaphorePermit<'a>), Error> {
        let Ok(Ok(place)) = timeout_at(deadline, peer.axl_connections.acquire()).await else {
            return Err(Error::Busy("connections are open to this AXL peer"));
        };
        let flow = loop {
            let id = FlowId {
                peer: peer.id,
                remote_port: self.port,
                local_port: rand::random_range(16_384..=u16::MAX),
            };
            if let Some(flow) = self.flows.open(id) {
                break flow;
            }
        };
        let mut stream = match timeout_at(deadline, Stream::connect(flow)).await {
            Ok(Ok(stream)) => stream,
            Ok(Err(error)) => {
                let port = self.port;
                return Err(Error::Broken(format!(
                    "{error}: is its `tcp_port` {port} too?"
                )));
            }
            Err(_) => return Err(Error::Unreachable(peer.id)),
        };
        stream.write_message(message).await.map_err(broken)?;
        Ok((stream, place))
    }

    async fn read(&self, stream: &mut Stream) -> Result<Bytes, Error> {
        let length = timeout(REPLY_TIMEOUT, stream.read_length()).await;
        let length = length.map_err(|_| Error::AxlSilent)?.map_err(broken)?;
        if length > self.max_message_size {
            return Err(Error::Broken(format!(
                "its reply of {length} bytes is over `max_message_size`"
            )));
        }
        let reply = timeout(READ_TIMEOUT, stream.read(length)).await;
        reply
            .map_err(|elapsed| broken(elapsed.into()))?
            .map_err(broken)
    }
}

fn broken(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::TimedOut => Error::Lost(error.to_string()),
        _ => Error::Broken(format!(
            "{error}: an AXL node hangs up past its limits on size and connections"
        )),
    }
}
