//! Tries a limit at its value, one over, and ten times over.

use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::*;

/// The most that is allowed, a part of the refusal, and a request of any size.
pub type Limit<'a> = (usize, &'a str, &'a dyn Fn(usize) -> Ask);

/// A request, whose body is made only if it is to be sent.
pub struct Ask {
    /// A method and a path.
    call: String,
    content_type: &'static str,
    start: String,
    spaces: usize,
    end: &'static str,
}

pub fn ask(call: &str, body: Value) -> Ask {
    let start = if body.is_null() {
        String::new()
    } else {
        body.to_string()
    };
    Ask {
        call: call.into(),
        content_type: "application/json",
        start,
        spaces: 0,
        end: "",
    }
}

impl Ask {
    /// With a body of another type, in which any padding comes between `start` and `end`.
    #[cfg(feature = "sandbox")]
    pub fn of_type(self, content_type: &'static str, start: String, end: &'static str) -> Self {
        Self {
            content_type,
            start,
            end,
            ..self
        }
    }

    pub fn padded_to(self, size: usize) -> Self {
        Self {
            spaces: size - self.length(),
            ..self
        }
    }

    fn length(&self) -> usize {
        self.start.len() + self.spaces + self.end.len()
    }
}

pub struct Ladder<'a> {
    pub node: &'a Node,
    pub key: &'a str,
    /// What each path starts with.
    pub base: &'a str,
    /// A longer body must be refused unread, so it is only announced.
    pub max_body: usize,
}

impl Ladder<'_> {
    pub async fn climb(&self, limits: &[Limit<'_>]) {
        let mut faults = Vec::new();
        for &(most, words, make) in limits {
            for size in [most, most + 1, most * 10] {
                let refusal = self.refusal(make(size)).await;
                let is_right = refusal.as_ref().map_or(size == most, |said| {
                    // Ten times one limit may be over another, too.
                    size > most && said.contains(words) || size > most + 1 && said.contains("too ")
                });
                if !is_right {
                    faults.push(format!("{words}: {size} gave {refusal:?}"));
                }
            }
        }
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    }

    /// The start of the reply, if it is a refusal in the form of any API.
    pub async fn refusal(&self, ask: Ask) -> Option<String> {
        let (method, path) = ask.call.split_once(' ').unwrap();
        let path = format!("{}{path}", self.base);
        if ask.length() > self.max_body {
            let (key, length) = (self.key, ask.length());
            let head = format!(
                "{method} {path} HTTP/1.1\r\nHost: localhost\r\nX-API-Key: {key}\r\n\
                 Content-Length: {length}\r\nConnection: close\r\n\r\n"
            );
            let address = ("127.0.0.1", self.node.api_port);
            let (mut socket, mut reply) =
                (TcpStream::connect(address).await.unwrap(), String::new());
            socket.write_all(head.as_bytes()).await.unwrap();
            within(PATIENCE, "the refusal", socket.read_to_string(&mut reply))
                .await
                .unwrap();
            assert!(reply.starts_with("HTTP/1.1 413"), "{reply}");
            return Some(reply);
        }
        let request = self.node.request(method.parse().unwrap(), &path);
        let request = (request.header("X-API-Key", self.key))
            .header("Content-Type", ask.content_type)
            .header("box-version", "2025.0");
        let body = ask.start + &" ".repeat(ask.spaces) + ask.end;
        let reply = request.body(body).fetch().await;
        assert!(reply.status < 500, "{reply:?}");
        let json: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        let is_refusal = reply.status >= 400
            || json["ok"] == false
            || json["status"] == "error"
            || json["errors"].is_array();
        is_refusal.then(|| format!("{:.2000}", reply.text()))
    }
}
