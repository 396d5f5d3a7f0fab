//! The stdio server: this program, started by the far node with [`FLAG`].

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::os::fd::AsFd;

use http::Method;
use memchr::memmem::Finder;
use serde_json::json;

use crate::calls::ANSWER;
use crate::stage::Stage;
use crate::support::{Fetch, initialize, noise, notification, tool_call};
use crate::wrk::Target;

pub const FLAG: &str = "--stdio-child";
const SERVICE: &str = "child";

/// What comes before the id in every answer.
const START: &str = r#"{"jsonrpc":"2.0","id":"#;
const WELCOME: &str = r#","result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"bench","version":"1"}}}"#;
const UNKNOWN: &str = r#","error":{"code":-32601,"message":"Method not found"}}"#;

/// The call that the child answers with [`answer_of`] the same size.
pub fn call_for(size: usize) -> String {
    tool_call("read", json!({"size": size})).to_string()
}

pub fn answer_of(size: usize) -> String {
    let (head, tail) = (
        r#"1,"result":{"content":[{"type":"text","text":""#,
        r#""}]}}"#,
    );
    let length = size - START.len() - head.len() - tail.len();
    // A prime period, so that blocks which change places do not compare equal.
    let pattern = hex::encode(noise(509, 1));
    let text = pattern.repeat(length.div_ceil(pattern.len()));
    [START, head, &text[..length], tail].concat()
}

/// Publishes the child. Returns the way to call it in a new session, and the way for lone calls.
pub async fn publish(stage: &Stage) -> [Target; 2] {
    let (near, far) = (stage.near(), stage.far());
    let command = std::env::current_exe().unwrap();
    let service = json!({"service": SERVICE, "command": command, "args": [FLAG], "allow": ["*"]});
    let key = far.operator_key().await;
    let register = far.post("/register").header("X-API-Key", key);
    register.json(&service).fetch().await.assert_status(200);

    let post = || near.mcp_client(Method::POST, far.id, SERVICE);
    let welcome = post().json(&initialize()).fetch().await;
    let id = welcome.assert_status(200).header("Mcp-Session-Id");
    let ready = post().header("Mcp-Session-Id", id);
    let ready = ready.json(&notification("notifications/initialized"));
    ready.fetch().await.assert_status(202);

    let url = stage.service_url(SERVICE);
    [Target::client(&url).in_session(id), Target::lone(&url)]
}

/// Answers until its input ends. It searches a line instead of parsing it, which in an unoptimised
/// build would take longer than the node's own work.
pub fn serve() -> io::Result<()> {
    let mut input = BufReader::new(io::stdin());
    let mut output = BufWriter::new(File::from(io::stdout().as_fd().try_clone_to_owned()?));
    let [id, size, weather, hello] =
        [r#""id":"#, r#""size":"#, "get_weather", r#""initialize""#].map(Finder::new);
    let (mut line, mut answers) = (Vec::new(), HashMap::new());
    while input.read_until(b'\n', &mut line)? > 0 {
        if let Some(id) = value_after(&id, &line) {
            let rest = if weather.find(&line).is_some() {
                after_id(ANSWER)
            } else if let Some(size) = value_after(&size, &line) {
                let size = size.parse().map_err(io::Error::other)?;
                after_id(answers.entry(size).or_insert_with(|| answer_of(size)))
            } else if hello.find(&line).is_some() {
                WELCOME
            } else {
                UNKNOWN
            };
            for part in [START, id, rest, "\n"] {
                output.write_all(part.as_bytes())?;
            }
        }
        if input.buffer().is_empty() {
            output.flush()?;
        }
        line.clear();
    }
    Ok(())
}

fn value_after<'a>(key: &Finder, line: &'a [u8]) -> Option<&'a str> {
    let rest = &line[key.find(line)? + key.needle().len()..];
    str::from_utf8(&rest[..memchr::memchr2(b',', b'}', rest)?]).ok()
}

fn after_id(answer: &str) -> &str {
    &answer[START.len() + "1".len()..]
}
