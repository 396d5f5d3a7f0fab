//! A live terminal over a WebSocket: binary messages are its bytes, and text messages are JSON.

use std::io;
use std::pin::Pin;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use futures_sink::Sink;
use futures_util::StreamExt;
use http::{StatusCode, header};
use hyper_util::rt::TokioIo;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_websockets::{Limits, Message, ServerBuilder, WebSocketStream};

use super::Terminals;
use super::error::{Error, Result};
use super::extract::{Open, Options};
use super::holder::wire::{self, Shown, Wire};
use super::id::Owner;
use super::routes::Ctx;
use crate::access::Scope;
use crate::web::headers;

const MAX_MESSAGE: usize = 256 << 10;

#[derive(Deserialize, Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Control {
    Resize { cols: u16, rows: u16 },
    Exit { code: i32 },
}

impl From<Control> for Message {
    fn from(control: Control) -> Self {
        Self::text(serde_json::json!(control).to_string())
    }
}

/// The size to take before the first screen is drawn.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Size {
    cols: Option<u16>,
    rows: Option<u16>,
}

pub(super) async fn handle(
    State(terminals): Ctx,
    asker: Owner,
    Open(session): Open,
    Options(size): Options<Size>,
    mut request: Request,
) -> Result<Response> {
    let fields = request.headers();
    let key = headers::text(fields, header::SEC_WEBSOCKET_KEY)
        .filter(|_| headers::names(fields, header::UPGRADE, "websocket"))
        .ok_or_else(|| Error::new(StatusCode::UPGRADE_REQUIRED, "expected a WebSocket"))?;
    let accept = headers::websocket_accept(key);
    let (rousing, roused) = (terminals.clone(), session.clone());
    tokio::spawn(async move { rousing.rouse(&roused).await }).await??;
    if session.state().status.is_none() {
        session.state().check_running()?;
    }
    if let Some((cols, rows)) = size.cols.zip(size.rows) {
        session
            .link
            .ask::<()>(&wire::Request::Resize { cols, rows }, b"")
            .await?;
    }
    let wire = session.link.open(&wire::Request::Attach, b"").await?;
    let upgrade = hyper::upgrade::on(&mut request);
    tokio::spawn(async move {
        let relaying = async {
            let stream = TokioIo::new(upgrade.await.map_err(io::Error::other)?);
            let limits = Limits::default().max_payload_len(Some(MAX_MESSAGE));
            relay(ServerBuilder::new().limits(limits).serve(stream), wire).await
        };
        tokio::select! {
            biased;
            () = revoked(&terminals, asker) => {}
            () = terminals.stop.cancelled() => {}
            _ = relaying => {}
        }
    });
    let fields = [
        (header::CONNECTION, "upgrade".into()),
        (header::UPGRADE, "websocket".into()),
        (header::SEC_WEBSOCKET_ACCEPT, accept),
    ];
    Ok((StatusCode::SWITCHING_PROTOCOLS, fields).into_response())
}

/// The guard's own watch ends with the upgrade.
async fn revoked(terminals: &Arc<Terminals>, asker: Owner) {
    let Owner::Peer(peer) = asker else {
        return std::future::pending().await;
    };
    let is_refused = |(): &()| terminals.grants.require(peer, &Scope::Terminals).is_err();
    let _ = terminals.grants.watch().wait_for(is_refused).await;
}

async fn relay<S: AsyncRead + AsyncWrite + Unpin>(
    mut socket: WebSocketStream<S>,
    mut wire: Wire,
) -> io::Result<()> {
    loop {
        tokio::select! {
            shown = wire.reader.next() => match shown {
                Ok((Shown::Output, output)) => send(&mut socket, Message::binary(output)).await?,
                Ok((Shown::Exit(code), _)) => send(&mut socket, Control::Exit { code }.into()).await?,
                Err(_) => return send(&mut socket, Message::close(None, "")).await,
            },
            message = socket.next() => {
                let Some(Ok(message)) = message else {
                    return Ok(());
                };
                // A holder that has stopped reading may still have its last words to be relayed.
                if message.is_binary() {
                    let _ = wire.writer.send(&wire::Request::Input, message.as_payload()).await;
                } else if let Some(Ok(Control::Resize { cols, rows })) = message.as_text().map(serde_json::from_str) {
                    let _ = wire.writer.send(&wire::Request::Resize { cols, rows }, b"").await;
                } else if message.is_ping() {
                    // The library queues a pong, whether or not the other end reads them.
                    flush(&mut socket).await?;
                }
            }
        }
    }
}

pub async fn send<S: AsyncRead + AsyncWrite + Unpin>(
    socket: &mut WebSocketStream<S>,
    message: Message,
) -> io::Result<()> {
    Pin::new(&mut *socket)
        .start_send(message)
        .map_err(io::Error::other)?;
    flush(socket).await
}

async fn flush<S: AsyncRead + AsyncWrite + Unpin>(
    socket: &mut WebSocketStream<S>,
) -> io::Result<()> {
    let flushed = std::future::poll_fn(|cx| Pin::new(&mut *socket).poll_flush(cx));
    flushed.await.map_err(io::Error::other)
}
