//! The programs that a terminal can run.

use std::path::PathBuf;
use std::time::Duration;

use http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::error::{Error, Result};
use crate::process::Program;

/// How long a login shell gets to say whether it knows a command.
const SHELL_PATIENCE: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "AgentKind")]
pub enum Agent {
    Codex,
    Claude,
    Agy,
    /// The user's login shell.
    None,
}

impl Agent {
    pub fn parse(model: &str) -> Result<Self> {
        serde_json::from_value(json!(model.trim().to_lowercase())).map_err(|_| {
            Error::bad_request(format_args!(
                "unknown model {model:?}: expected codex, claude, agy or none"
            ))
        })
    }

    pub fn program(self) -> String {
        match self {
            Self::Codex => "codex".into(),
            Self::Claude => "claude".into(),
            Self::Agy => "agy".into(),
            Self::None => (shell().file_name().unwrap_or_default().to_string_lossy()).into_owned(),
        }
    }

    /// What the first line of its input box starts with, where that is known.
    pub fn input_marker(self) -> Option<char> {
        match self {
            Self::Codex => Some('›'),
            Self::Claude => Some('❯'),
            Self::Agy | Self::None => None,
        }
    }

    pub fn interrupt_key(self) -> &'static [u8] {
        match self {
            Self::Codex => b"\x1b",
            _ => b"\x03",
        }
    }

    /// Refuses an agent that neither the node's `PATH` nor a login shell's has.
    pub async fn require_installed(self) -> Result<()> {
        let (display_name, install_command) = match self {
            Self::Codex => ("Codex", "npm install -g @openai/codex"),
            Self::Claude => ("Claude Code", "npm install -g @anthropic-ai/claude-code"),
            Self::Agy => (
                "Antigravity CLI",
                "curl -fsSL https://antigravity.google/cli/install.sh | bash",
            ),
            Self::None => return Ok(()),
        };
        if self.is_on_path() || self.is_known_to_shell().await? {
            return Ok(());
        }
        let program = self.program();
        let message = format!("{display_name} is not installed: {program} is not on the PATH");
        let detail = json!({
            "code": "model_dependency_missing",
            "program": program,
            "display_name": display_name,
            "message": message,
            "install_command": install_command,
        });
        Err(Error::new(StatusCode::FAILED_DEPENDENCY, message).with("detail", detail))
    }

    pub fn is_on_path(self) -> bool {
        let program = Program {
            command: self.program(),
            args: Vec::new(),
            env: Default::default(),
            cwd: Some("/".into()),
        };
        program.locate().is_ok()
    }

    /// An interactive shell takes a terminal, so it gets one of its own and not the node's.
    async fn is_known_to_shell(self) -> std::io::Result<bool> {
        let (mut master, slave) = pty_process::open().map_err(std::io::Error::other)?;
        let question = format!("command -v {}", self.program());
        let command = pty_process::Command::new(shell()).args(["-ilc", &question]);
        let spawned = tokio::task::spawn_blocking(|| command.kill_on_drop(true).spawn(slave));
        let mut child = spawned.await?.map_err(std::io::Error::other)?;
        let drain = async {
            let _ = tokio::io::copy(&mut master, &mut tokio::io::sink()).await;
            std::future::pending::<()>().await
        };
        tokio::select! {
            status = child.wait() => Ok(status?.success()),
            _ = tokio::time::timeout(SHELL_PATIENCE, drain) => Ok(false),
        }
    }
}

pub fn shell() -> PathBuf {
    let named = std::env::var_os("SHELL").filter(|shell| !shell.is_empty());
    let usual = || Some(PathBuf::from("/bin/bash")).filter(|bash| bash.exists());
    named
        .map(Into::into)
        .or_else(usual)
        .unwrap_or("/bin/sh".into())
}

pub fn home() -> PathBuf {
    std::env::home_dir().unwrap_or_else(|| "/".into())
}
