//! A link as the binary messages of a WebSocket, whose boundaries mean nothing.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures_sink::Sink;
use futures_util::StreamExt;
use http::header::SEC_WEBSOCKET_PROTOCOL;
use http::{HeaderValue, Uri};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio_websockets::{ClientBuilder, CloseCode, Limits, Message, ServerBuilder, WebSocketStream};

use super::{Address, Stream};

const SUBPROTOCOL: &str = "ygg-ws";
/// What RFC 6455 has a server hash together with the client's key.
const ACCEPT_SUFFIX: &str = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
const MAX_REQUEST: usize = 16 << 10;
const MAX_HEADERS: usize = 64;
/// A message is handed on only when it is whole, so on a slow link a long one looks like silence.
const MAX_SENT: usize = 16 << 10;
const MAX_RECEIVED: usize = 1 << 20;
/// The library queues a pong for each ping, whether or not the other end reads them.
const MAX_UNSENT_PONGS: usize = 16;

fn limits() -> Limits {
    Limits::default().max_payload_len(Some(MAX_RECEIVED))
}

/// What to ask the server for. None of the link's options are in it.
pub fn url(address: &Address, path: &str, tls: bool) -> io::Result<Uri> {
    let zoneless = Address {
        zone: None,
        ..address.clone()
    };
    let (scheme, usual_port) = if tls { ("wss", ":443") } else { ("ws", ":80") };
    let authority = zoneless.to_string();
    let authority = authority.strip_suffix(usual_port).unwrap_or(&authority);
    (format!("{scheme}://{authority}/{path}").parse()).map_err(io::Error::other)
}

pub async fn connect(url: Uri, stream: Stream) -> io::Result<Stream> {
    let client = ClientBuilder::from_uri(url).limits(limits());
    let client = client.add_header(
        SEC_WEBSOCKET_PROTOCOL,
        HeaderValue::from_static(SUBPROTOCOL),
    );
    let connected = client.map_err(to_io)?.connect_on(stream).await;
    Ok(Box::new(Messages::new(connected.map_err(to_io)?.0)))
}

fn to_io(error: tokio_websockets::Error) -> io::Error {
    match error {
        tokio_websockets::Error::Io(error) => error,
        other => io::Error::other(format!("WebSocket: {other}")),
    }
}

/// Answers the HTTP request that opens a WebSocket.
#[derive(Clone)]
pub struct Acceptor {
    origins: Arc<[String]>,
}

enum Answer {
    Upgrade {
        accept: String,
        is_link: bool,
    },
    Plain {
        status: &'static str,
        body: &'static str,
    },
}

impl Acceptor {
    pub fn new(origins: &[String]) -> Self {
        let origins = origins.into();
        Self { origins }
    }

    pub async fn accept(&self, mut stream: Stream) -> io::Result<Stream> {
        let (accept, is_link) = match self.read_request(&mut stream).await? {
            Answer::Upgrade { accept, is_link } => (accept, is_link),
            Answer::Plain { status, body } => {
                let reply = format!(
                    "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Type: text/plain\r\n\
                     Sec-WebSocket-Version: 13\r\nContent-Length: {}\r\n\r\n{body}",
                    body.len()
                );
                stream.write_all(reply.as_bytes()).await?;
                return Err(io::Error::other(format!("answered {status}: {body}")));
            }
        };
        let chosen = is_link.then(|| format!("Sec-WebSocket-Protocol: {SUBPROTOCOL}\r\n"));
        let reply = format!(
            "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
             Sec-WebSocket-Accept: {accept}\r\n{}\r\n",
            chosen.unwrap_or_default()
        );
        stream.write_all(reply.as_bytes()).await?;
        let mut messages = Messages::new(ServerBuilder::new().limits(limits()).serve(stream));
        if !is_link {
            let reason = format!("the subprotocol must be {SUBPROTOCOL}");
            let close = Message::close(Some(CloseCode::POLICY_VIOLATION), &reason);
            (Pin::new(&mut messages.socket).start_send(close)).map_err(to_io)?;
            messages.flush().await?;
            return Err(io::Error::other(reason));
        }
        Ok(Box::new(messages))
    }

    /// A client sends nothing more until it is answered, so this cannot read too far.
    async fn read_request(&self, stream: &mut Stream) -> io::Result<Answer> {
        let mut bytes = Vec::with_capacity(1024);
        while bytes.len() < MAX_REQUEST {
            if stream.read_buf(&mut bytes).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
            let mut request = httparse::Request::new(&mut headers);
            match request.parse(&bytes) {
                Ok(status) if status.is_partial() => {}
                Ok(_) => return Ok(self.answer(&request)),
                Err(_) => break,
            }
        }
        let (status, body) = ("400 Bad Request", "expected a short HTTP request");
        Ok(Answer::Plain { status, body })
    }

    fn answer(&self, request: &httparse::Request<'_, '_>) -> Answer {
        let values = |name: &'static str| {
            let named = request.headers.iter();
            let named = named.filter(move |header| header.name.eq_ignore_ascii_case(name));
            named.map(|header| str::from_utf8(header.value).unwrap_or_default())
        };
        let lists = |name, token: &str| {
            let mut tokens = values(name).flat_map(|value| value.split(','));
            tokens.any(|it| it.trim().eq_ignore_ascii_case(token))
        };
        let plain = |status, body| Answer::Plain { status, body };

        let path = request.path.and_then(|path| path.split('?').next());
        if matches!(path, Some("/health" | "/healthz")) {
            return plain("200 OK", "OK");
        }
        let is_upgrade = request.method == Some("GET")
            && lists("connection", "upgrade")
            && lists("upgrade", "websocket")
            && lists("sec-websocket-version", "13");
        let Some(key) = values("sec-websocket-key").next().filter(|_| is_upgrade) else {
            return plain("426 Upgrade Required", "expected a WebSocket");
        };
        let host = values("host").next().unwrap_or_default();
        if !values("origin").all(|origin| self.admits(&origin.to_ascii_lowercase(), host)) {
            return plain(
                "403 Forbidden",
                "the listener's `origin` options do not admit this site",
            );
        }
        let proof = format!("{key}{ACCEPT_SUFFIX}");
        Answer::Upgrade {
            accept: BASE64_STANDARD.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, proof.as_bytes())),
            is_link: lists("sec-websocket-protocol", SUBPROTOCOL),
        }
    }

    /// A pattern is for the origin's host and port, unless it has a scheme too.
    fn admits(&self, origin: &str, own_host: &str) -> bool {
        let host = origin.split_once("://").map_or(origin, |(_, host)| host);
        let fits = |pattern: &String| {
            fits_pattern(
                if pattern.contains("://") {
                    origin
                } else {
                    host
                },
                pattern,
            )
        };
        host.eq_ignore_ascii_case(own_host) || self.origins.iter().any(fits)
    }
}

/// In the pattern, `*` stands for any text.
fn fits_pattern(text: &str, pattern: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else {
        return text == pattern;
    };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inside = text
        .strip_prefix(first)
        .and_then(|it| it.strip_suffix(last));
    let mut pieces = middle.split('*');
    inside
        .and_then(|text| pieces.try_fold(text, |text, piece| Some(text.split_once(piece)?.1)))
        .is_some()
}

struct Messages {
    socket: WebSocketStream<Stream>,
    unread: Bytes,
    unsent_pongs: usize,
}

impl Messages {
    fn new(socket: WebSocketStream<Stream>) -> Self {
        Self {
            socket,
            unread: Bytes::new(),
            unsent_pongs: 0,
        }
    }

    /// Does not wait for the pong to leave, which would hold up reading on a slow link.
    fn send_pong(&mut self, cx: &mut Context<'_>) -> io::Result<()> {
        self.unsent_pongs += 1;
        if Pin::new(&mut *self).poll_flush(cx)?.is_pending() && self.unsent_pongs > MAX_UNSENT_PONGS
        {
            return Err(io::Error::other(
                "WebSocket: the peer pings, but reads no pongs",
            ));
        }
        Ok(())
    }
}

impl AsyncRead for Messages {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        out: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        while self.unread.is_empty() {
            let message = ready!(self.socket.poll_next_unpin(cx));
            match message.transpose().map_err(to_io)? {
                Some(message) if message.is_binary() => self.unread = message.into_payload().into(),
                Some(message) if message.is_ping() => self.send_pong(cx)?,
                Some(message) if message.is_pong() => {}
                _ => return Poll::Ready(Ok(())),
            }
        }
        let len = self.unread.len().min(out.remaining());
        out.put_slice(&self.unread.split_to(len));
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Messages {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let mut socket = Pin::new(&mut self.socket);
        ready!(socket.as_mut().poll_ready(cx)).map_err(to_io)?;
        let len = MAX_SENT.min(slices.iter().map(|slice| slice.len()).sum());
        let mut payload = Vec::with_capacity(len);
        for slice in slices {
            payload.extend_from_slice(&slice[..slice.len().min(len - payload.len())]);
        }
        socket.start_send(Message::binary(payload)).map_err(to_io)?;
        Poll::Ready(Ok(len))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.socket).poll_flush(cx)).map_err(to_io)?;
        self.unsent_pongs = 0;
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_close(cx).map_err(to_io)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_peer_may_ping_only_as_fast_as_it_reads() {
        // Final and masked with zeros: an empty ping, and a binary message of one byte.
        let (ping, message) = (b"\x89\x80\0\0\0\0", b"\x82\x81\0\0\0\0x");
        for (room_for_pongs, survives) in [(1000, true), (10, false)] {
            let input = io::Cursor::new([&ping.repeat(1000)[..], message].concat());
            let (output, _unread) = tokio::io::duplex(2 * room_for_pongs);
            let stream: Stream = Box::new(tokio::io::join(input, output));
            let mut messages = Messages::new(ServerBuilder::new().serve(stream));
            // A task's budget would make the pipe seem full.
            let read = tokio::task::unconstrained(messages.read_u8()).await;
            assert_eq!(read.ok(), survives.then_some(b'x'));
        }
    }

    #[test]
    fn an_origin_must_be_the_listeners_own_or_fit_a_pattern() {
        let patterns = ["*.example.org", "https://a*b*c:8443"].map(String::from);
        let acceptor = Acceptor::new(&patterns);
        for (origin, admitted) in [
            ("http://own:1", true),
            ("http://own:2", false),
            ("http://www.example.org", true),
            ("http://example.org", false),
            ("http://www.example.org.test", false),
            ("https://a-b-c:8443", true),
            ("https://a-c:8443", false),
            ("http://abc:8443", false),
            ("null", false),
        ] {
            assert_eq!(acceptor.admits(origin, "Own:1"), admitted, "{origin}");
            assert!(Acceptor::new(&["*".into()]).admits(origin, ""));
        }
    }
}
