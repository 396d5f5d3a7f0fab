//! Messages from one node's `/send` to another's `/recv`.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use bytes::Bytes;

use crate::connection::Connection;
use crate::plan::Reader;
use crate::support::{MIB, Node, PATIENCE, noise};

const POLL: &[u8] = b"GET /recv HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n";
const WAIT: &[u8] = b"GET /recv?wait=30 HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n";

/// How far the sender may run ahead. Unbounded, it would only measure how fast the inbox fills.
const BACKLOG: usize = 8;
/// A reader that spun while a large message is on its way would take a core from the nodes.
const BULK_PAUSE: Duration = Duration::from_millis(1);

/// Megabytes a second, in messages of 8 MiB.
pub fn bulk(from: &Node, to: &Node, reader: Reader, length: Duration) -> f64 {
    let (mut sender, mut inbox) = open(from, to, 8 * MIB, reader);
    let (announce, announced) = mpsc::sync_channel(BACKLOG - 1);
    let start = Instant::now();
    let mut bytes = 0;
    thread::scope(|scope| {
        scope.spawn(move || {
            while start.elapsed() < length && announce.send(()).is_ok() {
                sender.send();
            }
        });
        for () in announced {
            inbox.ask();
            inbox.take(BULK_PAUSE);
            bytes += inbox.expected.len();
        }
    });
    let elapsed = start.elapsed();
    inbox.assert_empty();
    bytes as f64 / 1e6 / elapsed.as_secs_f64()
}

/// Milliseconds for one message of 256 bytes.
pub fn small(from: &Node, to: &Node, reader: Reader, length: Duration) -> f64 {
    let (mut sender, mut inbox) = open(from, to, 256, reader);
    let start = Instant::now();
    let mut count = 0;
    while start.elapsed() < length {
        match reader {
            Reader::Waiting => {
                inbox.ask();
                sender.send();
            }
            Reader::Polling => {
                sender.send();
                inbox.ask();
            }
        }
        inbox.take(Duration::ZERO);
        count += 1;
    }
    let elapsed = start.elapsed();
    inbox.assert_empty();
    elapsed.as_secs_f64() * 1e3 / f64::from(count)
}

fn open(from: &Node, to: &Node, size: usize, reader: Reader) -> (Sender, Inbox) {
    let message = noise(size, 1);
    let head = format!(
        "POST /send HTTP/1.1\r\nHost: 127.0.0.1\r\n\
         X-Destination-Peer-Id: {}\r\nContent-Length: {size}\r\n\r\n",
        to.id
    );
    let sender = Sender {
        connection: Connection::open(from.api_port),
        request: [head.as_bytes(), &message].concat(),
    };
    let inbox = Inbox {
        connection: Connection::open(to.api_port),
        request: match reader {
            Reader::Polling => POLL,
            Reader::Waiting => WAIT,
        },
        expected: message,
    };
    (sender, inbox)
}

struct Sender {
    connection: Connection,
    request: Vec<u8>,
}

impl Sender {
    fn send(&mut self) {
        self.connection.write(&self.request);
        assert!(self.connection.read(b""), "/send answered 204");
    }
}

struct Inbox {
    connection: Connection,
    request: &'static [u8],
    expected: Bytes,
}

impl Inbox {
    fn ask(&mut self) {
        self.connection.write(self.request);
    }

    /// Reads the reply to [`Self::ask`], and asks again until it holds a message.
    fn take(&mut self, pause: Duration) {
        let start = Instant::now();
        while !self.connection.read(&self.expected) {
            assert!(start.elapsed() < PATIENCE, "a message was lost");
            thread::sleep(pause);
            self.ask();
        }
    }

    fn assert_empty(&mut self) {
        self.connection.write(POLL);
        let found = self.connection.read(&self.expected);
        assert!(!found, "a message arrived twice");
    }
}
