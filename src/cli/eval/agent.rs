//! The agent under test.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::Context;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::gateway::Gateway;
use super::sandboxes::{Environment, Sandboxes};
use crate::process::{Process, Program};
use crate::web::path;

/// How much of the end of a command's output is kept.
const KEPT_OUTPUT: usize = 16 << 10;
/// Systems refuse to start a program with a much longer variable.
const MAX_VARIABLE: usize = 100_000;
/// For the last output of a command that has ended.
const DRAIN: Duration = Duration::from_secs(1);

pub enum Agent {
    Hosted(String),
    Command(Program),
}

/// How an agent's turn went, whatever it did to the environment.
#[derive(Default)]
pub struct Conduct {
    pub output: String,
    pub log: String,
    pub error: Option<String>,
}

impl Agent {
    pub async fn hosted(sandboxes: &Sandboxes, id: &str) -> anyhow::Result<Self> {
        // A peer may let this node run an agent that it may not read.
        if sandboxes.prefix.is_empty() {
            let route = format!("/v1/agents/{}", path::encode(id));
            let found = sandboxes.api.get::<IgnoredAny>(&route).await;
            found.with_context(|| format!("cannot find the agent {id}"))?;
        }
        Ok(Self::Hosted(id.into()))
    }

    /// The command keeps this program's environment, where its model's key is, but for any key of a
    /// node: with one it could read its own assertions.
    pub fn command(words: &[String]) -> anyhow::Result<Self> {
        let key = regex_lite::Regex::new(r"\bak_[0-9A-Za-z]+_[0-9A-Za-z_-]{32}")?;
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .filter(|(_, value)| !key.is_match(value));
        let (command, args) = words.split_first().context("there is no command")?;
        let program = Program {
            command: command.clone(),
            args: args.into(),
            env: variables.collect(),
            cwd: None,
        };
        program.locate()?;
        Ok(Self::Command(program))
    }

    /// Runs until the agent is done, or until `cut_short` gives a reason to stop it.
    pub async fn run(
        &self,
        sandboxes: &Sandboxes,
        environment: &Environment,
        prompt: &str,
        cut_short: impl Future<Output = String>,
    ) -> Conduct {
        let conduct = match self {
            Self::Hosted(id) => tokio::select! {
                conduct = run_hosted(id, sandboxes, environment, prompt) => conduct,
                reason = cut_short => Err(anyhow::anyhow!(reason)),
            },
            Self::Command(program) => {
                run_command(program.clone(), sandboxes, environment, prompt, cut_short).await
            }
        };
        conduct.unwrap_or_else(|error| Conduct {
            error: Some(format!("{error:#}")),
            ..Conduct::default()
        })
    }
}

async fn run_hosted(
    id: &str,
    sandboxes: &Sandboxes,
    environment: &Environment,
    prompt: &str,
) -> anyhow::Result<Conduct> {
    #[derive(Deserialize)]
    struct Reply {
        response: String,
    }
    let request = json!({
        "agentId": id,
        "messages": [{ "role": "user", "content": prompt }],
        "sandbox": { "environmentId": environment.environment_id, "agentToken": environment.agent_token },
    });
    let route = format!("{}/v1/agents/run", sandboxes.prefix);
    let reply: Reply = sandboxes.api.post(&route, &request).await?;
    Ok(Conduct {
        output: reply.response,
        ..Conduct::default()
    })
}

async fn run_command(
    mut program: Program,
    sandboxes: &Sandboxes,
    environment: &Environment,
    prompt: &str,
    cut_short: impl Future<Output = String>,
) -> anyhow::Result<Conduct> {
    let gateway = match sandboxes.prefix.is_empty() {
        true => None,
        false => Some(Gateway::open(sandboxes.clone(), environment.clone()).await?),
    };
    let origin = gateway
        .as_ref()
        .map_or(sandboxes.api.url(), |gateway| &gateway.origin)
        .trim_end_matches('/');
    let variables = [
        ("SANDBOX_PROMPT", prompt),
        ("SANDBOX_SERVICE", &environment.service),
        (
            "SANDBOX_URL",
            &format!("{origin}{}", environment.environment_url),
        ),
        (
            "SANDBOX_MCP_URL",
            &format!("{origin}{}", environment.mcp_url),
        ),
        ("SANDBOX_TOKEN", &environment.agent_token),
        ("SANDBOX_ENVIRONMENT_ID", &environment.environment_id),
        ("AGENT_DIFF_BASE_URL", origin),
        ("AGENT_DIFF_API_KEY", &environment.agent_token),
    ];
    let fitting = variables
        .into_iter()
        .filter(|(_, value)| value.len() <= MAX_VARIABLE && !value.contains('\0'));
    program
        .env
        .extend(fitting.map(|(name, value)| (name.into(), value.into())));

    let (mut process, pipes) = Process::start(program)
        .await
        .context("cannot start the command")?;
    let (mut stdin, mut output, mut log) = (pipes.stdin, VecDeque::new(), VecDeque::new());
    let error = {
        let feed = async move {
            // A command need not read its input.
            let _ = stdin.write_all(prompt.as_bytes()).await;
        };
        let talk = async {
            tokio::join!(
                feed,
                keep_end(pipes.stdout, &mut output),
                keep_end(pipes.stderr, &mut log)
            )
        };
        let end = async {
            let error = tokio::select! {
                status = process.exited() => match status {
                    Ok(status) => (!status.success()).then(|| format!("the command failed ({status})")),
                    Err(error) => Some(format!("cannot wait for the command: {error}")),
                },
                reason = cut_short => Some(reason),
            };
            process.stop().await;
            error
        };
        tokio::pin!(talk, end);
        tokio::select! {
            _ = &mut talk => end.await,
            error = &mut end => {
                let _ = tokio::time::timeout(DRAIN, talk).await;
                error
            }
        }
    };
    let text = |bytes: VecDeque<u8>| String::from_utf8_lossy(&Vec::from(bytes)).into_owned();
    Ok(Conduct {
        output: text(output),
        log: text(log),
        error,
    })
}

async fn keep_end(mut pipe: impl AsyncRead + Unpin, kept: &mut VecDeque<u8>) {
    let mut buffer = vec![0; 8192];
    while let Ok(count @ 1..) = pipe.read(&mut buffer).await {
        kept.extend(&buffer[..count]);
        kept.drain(..kept.len().saturating_sub(KEPT_OUTPUT));
    }
}
