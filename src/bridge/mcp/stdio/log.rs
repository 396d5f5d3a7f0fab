//! What a child prints outside the protocol.

use tokio::io::AsyncRead;

use crate::process::Program;
use crate::web::mcp::lines::{Line, Lines};

const MAX_LINE: usize = 4096;

/// A shorter variable, such as `DEBUG=1`, is no secret.
const MIN_SECRET: usize = 8;

#[derive(Clone)]
pub struct Log {
    name: String,
    secrets: Vec<String>,
}

impl Log {
    pub fn new(name: &str, program: &Program) -> Self {
        let lines = program.env.values().flat_map(|value| value.lines());
        let secrets = lines.filter(|line| line.len() >= MIN_SECRET);
        Self {
            name: name.to_owned(),
            secrets: secrets.map(str::to_owned).collect(),
        }
    }

    pub async fn follow(&self, stderr: impl AsyncRead + Unpin) {
        let mut lines = Lines::new(stderr, MAX_LINE);
        while let Ok(Some(Line::Whole(line) | Line::Part(line))) = lines.next().await {
            self.write("stderr", &line);
            tokio::task::consume_budget().await;
        }
    }

    pub fn write(&self, pipe: &str, line: &[u8]) {
        if !line.is_empty() {
            let text = String::from_utf8_lossy(&line[..line.len().min(MAX_LINE)]).into_owned();
            let blank = |text: String, secret| text.replace(secret, "[redacted]");
            let text = self.secrets.iter().fold(text, blank);
            let text = text.replace(char::is_control, " ");
            tracing::info!("service {} {pipe}: {text}", self.name);
        }
    }
}
