//! Event streams, with the driver at both ends.

use std::time::{Duration, Instant};

use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::sleep;

use super::table::Figure;
use crate::calls::CALL;
use crate::idle;
use crate::stage::{Stage, backend_host};
use crate::support::{PATIENCE, client, within};
use crate::wrk::CLIENT_HEADERS;

const PAUSE: Duration = Duration::from_millis(20);
const STREAMS: usize = 1000;
const MAX_DELAY_MS: f64 = 5.0;
const MAX_MEGABYTES: f64 = 100.0;
const HEAD: &[u8] =
    b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n";

/// The driver holds two sockets for each stream, and the usual soft limit is 1,024.
pub fn raise_file_limit() {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    setrlimit(Resource::Nofile, limit).unwrap();
}

pub async fn delay(stage: &Stage, length: Duration) -> [Figure; 2] {
    let mut stream = open(stage, 1).await.remove(0);
    let (start, mut delays) = (Instant::now(), Vec::new());
    while start.elapsed() < length {
        sleep(PAUSE).await;
        delays.push(stream.carry(delays.len()).await.as_secs_f64() * 1e3);
    }
    delays.sort_by(f64::total_cmp);
    [("median", delays.len() / 2), ("worst", delays.len() - 1)].map(|(which, rank)| {
        Figure::time(format!("Event delay ({which})"), delays[rank]).under(MAX_DELAY_MS)
    })
}

pub async fn memory(stage: &Stage) -> [Figure; 2] {
    let mut streams = open(stage, STREAMS).await;
    carry_on_each(&mut streams, 0).await;
    let pids = [stage.near(), stage.far()].map(|node| [node.process.pid()]);
    let (near, far) = tokio::join!(idle::watch(&pids[0]), idle::watch(&pids[1]));
    carry_on_each(&mut streams, STREAMS).await;
    [("caller's", near), ("server's", far)].map(|(whose, usage)| {
        let row = format!("1,000 open streams ({whose} node)");
        Figure::cost(row, usage.megabytes, " MB").under(MAX_MEGABYTES)
    })
}

async fn carry_on_each(streams: &mut [Stream], first_number: usize) {
    for (stream, number) in streams.iter_mut().zip(first_number..) {
        stream.carry(number).await;
    }
}

struct Stream {
    backend: TcpStream,
    caller: reqwest::Response,
}

impl Stream {
    /// The time that one event takes from the backend to the caller.
    async fn carry(&mut self, number: usize) -> Duration {
        let event = format!(
            "event: message\ndata: {{\"jsonrpc\":\"2.0\",\"method\":\"notifications/progress\",\
             \"params\":{{\"progressToken\":1,\"progress\":{number}}}}}\n\n"
        );
        let chunk = format!("{:x}\r\n{event}\r\n", event.len());
        let (start, mut received) = (Instant::now(), Vec::new());
        self.backend.write_all(chunk.as_bytes()).await.unwrap();
        while received.len() < event.len() {
            let piece = within(PATIENCE, "an event", self.caller.chunk()).await;
            received.extend_from_slice(&piece.unwrap().expect("the stream ended"));
        }
        let delay = start.elapsed();
        assert_eq!(String::from_utf8_lossy(&received), event);
        delay
    }
}

async fn open(stage: &Stage, count: usize) -> Vec<Stream> {
    let listener = {
        let _inside = stage.tunnel().map(|tunnel| tunnel.far.enter());
        let address = (backend_host(stage.contender), 0);
        TcpListener::bind(address).await.unwrap()
    };
    let port = listener.local_addr().unwrap().port();
    let (url, client) = (stage.publish("events", port).await, client());
    let _inside = stage.tunnel().map(|tunnel| tunnel.near.enter());
    let mut streams = Vec::new();
    for _ in 0..count {
        let mut call = client.post(&url).header("Content-Type", "application/json");
        for (name, value) in CLIENT_HEADERS {
            call = call.header(name, value);
        }
        let both = async { tokio::join!(accept(&listener), call.body(CALL).send()) };
        let (backend, caller) = within(PATIENCE, "a stream to open", both).await;
        let caller = caller.unwrap();
        assert_eq!(caller.status(), 200);
        streams.push(Stream { backend, caller });
    }
    streams
}

/// Answers the next [`CALL`] with the head of a stream. The node's own requests, by which it lists
/// a service's tools, are hung up on.
async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        let (mut socket, _) = listener.accept().await.unwrap();
        let mut request = Vec::with_capacity(4096);
        while !request.ends_with(b"}") && socket.read_buf(&mut request).await.unwrap_or(0) > 0 {}
        if request.ends_with(CALL.as_bytes()) {
            socket.set_nodelay(true).unwrap();
            socket.write_all(HEAD).await.unwrap();
            return socket;
        }
    }
}
