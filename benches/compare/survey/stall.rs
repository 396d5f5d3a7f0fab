//! How long a node's one thread keeps a health call waiting.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::connection::Connection;
use crate::support::Node;

const PAUSE: Duration = Duration::from_micros(500);

pub struct Watch(Sender<()>, JoinHandle<Duration>);

impl Watch {
    pub fn start(node: &Node) -> Self {
        let mut connection = Connection::open(node.api_port);
        let pid = node.process.pid();
        let worked = move || {
            let figures = std::fs::read_to_string(format!("/proc/{pid}/schedstat")).unwrap();
            Duration::from_nanos(figures.split(' ').next().unwrap().parse().unwrap())
        };
        // Bounded by the thread's CPU time, so that a busy machine is not taken for a busy node.
        let mut wait = move || {
            let (before, started) = (worked(), Instant::now());
            connection.write(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n");
            connection.read_success();
            started.elapsed().min(worked() - before)
        };
        wait();
        let (stop, stopped) = mpsc::channel();
        let watch = move || {
            let mut longest = Duration::ZERO;
            while stopped.recv_timeout(PAUSE) == Err(RecvTimeoutError::Timeout) {
                longest = longest.max(wait());
            }
            longest
        };
        Self(stop, thread::spawn(watch))
    }

    pub fn longest(self) -> Duration {
        drop(self.0);
        self.1.join().unwrap()
    }
}
