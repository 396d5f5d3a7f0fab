//! The calling end of a connection.

use std::sync::Arc;

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use http::Request;
use hyper_util::rt::TokioIo;
use quinn::{Connection, WriteError};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

use super::addresses::Pinned;
use super::handshake::Process;
use super::pacer::Pacer;
use super::pulse::Pulse;
use super::reader::Reader;
use super::writer::Writer;
use super::{ABANDONED, MAX_EXCHANGES, TUNNEL, wire};
use crate::transport::peers::Peer;
use crate::transport::upload::Upload;
use crate::transport::{Error, Marker};
use crate::web::causes;

/// Once dropped, its connection times out at both ends without a packet.
pub struct Link {
    connection: Connection,
    process: Process,
    pulse: Arc<Pulse>,
    pacer: Arc<Pacer>,
    places: Arc<Semaphore>,
    _address: Pinned,
}

impl Link {
    pub fn new(connection: Connection, address: Pinned) -> Result<Self, Error> {
        let process = connection
            .handshake_data()
            .and_then(|data| data.downcast().ok());
        Ok(Self {
            process: *process.ok_or_else(|| Error::Broken("it sent no hello".into()))?,
            pulse: Pulse::watch(connection.clone()),
            places: Arc::new(Semaphore::new(MAX_EXCHANGES as usize)),
            pacer: Pacer::of(connection.clone()),
            connection,
            _address: address,
        })
    }

    pub fn is_open(&self) -> bool {
        self.connection.close_reason().is_none()
    }

    pub fn marker(&self) -> Marker {
        self.process.marker
    }

    /// Whether this link's process had taken over from that of `earlier` by `moment`.
    pub fn had_replaced(&self, earlier: &Self, moment: Instant) -> bool {
        self.marker() != earlier.marker() && self.process.was_running_at(moment)
    }

    /// Closes a connection whose process is gone.
    pub fn abandon(&self) {
        self.connection.close(ABANDONED, b"");
    }

    /// Sends `request`, whose body goes on in `rest`. `deadline` bounds only the wait for a free stream.
    pub async fn exchange(
        &self,
        peer: &Arc<Peer>,
        request: &Request<Bytes>,
        rest: &mut Upload,
        deadline: Instant,
    ) -> Result<Response, Error> {
        let size = request.body().len() + rest.size();
        let head = wire::write_request(request, size);
        if head.len() > wire::MAX_HEAD {
            return Err(Error::HeadTooLarge(wire::MAX_HEAD));
        }
        let (mut writer, mut reader) = self.open(peer, deadline).await?;
        let _held = peer.sending.wait_for(size).await;
        let mut written = writer.write(head).await;
        if written.is_ok() {
            written = writer.write(request.body().clone()).await;
        }
        let mut index = 0;
        while written.is_ok()
            && let Some(piece) = rest.piece(index).await?
        {
            written = writer.write(piece).await;
            index += 1;
        }
        match written {
            Ok(()) => writer.finish(),
            // The peer has refused the body unread, and its response says why.
            Err(WriteError::Stopped(_)) => {}
            Err(error) => return Err(error.into()),
        }
        drop(writer);
        let head = reader.head(wire::read_response).await?;
        Ok(head.map(|length| reader.into_body(length)))
    }

    pub async fn tunnel(
        &self,
        peer: &Arc<Peer>,
        request: Request<Body>,
        deadline: Instant,
    ) -> Result<Response, Error> {
        let failed = |error: hyper::Error| match self.connection.close_reason() {
            Some(reason) => reason.into(),
            None => Error::Broken(causes(&error)),
        };
        let (mut writer, reader) = self.open(peer, deadline).await?;
        writer.write(Bytes::from_static(&[TUNNEL])).await?;
        let io = TokioIo::new(tokio::io::join(reader, writer.into_pipe()));
        let (mut sender, driver) = hyper::client::conn::http1::handshake(io)
            .await
            .map_err(failed)?;
        tokio::spawn(driver.with_upgrades());
        let response = sender.send_request(request).await.map_err(failed)?;
        Ok(response.map(Body::new))
    }

    async fn open(&self, peer: &Arc<Peer>, deadline: Instant) -> Result<(Writer, Reader), Error> {
        let busy = self.pulse.busy();
        let open = async {
            let place = self.places.clone().acquire_owned().await.ok();
            let (send, recv) = self.connection.open_bi().await?;
            Ok((
                Writer::new(send, self.pacer.clone()),
                Reader::new(recv, busy, place.map(|place| (place, peer.clone()))),
            ))
        };
        let opened = timeout_at(deadline, open).await;
        opened.unwrap_or(Err(Error::Busy("exchanges are open with this peer")))
    }
}
