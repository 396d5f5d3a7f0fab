//! `sapwood term`: terminals on this node or on a peer.

mod attach;

use anyhow::{Context, bail};
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

use super::client::parse;
use super::output::{self, Table};
use super::{Client, aliases, message};
use crate::terminals::{MAX_PROMPT, Turn, TurnState};
use crate::web::path;

/// The longest single wait that is asked of the node.
const POLL_SECONDS: u64 = 600;

#[derive(clap::Args)]
pub struct Term {
    /// Act on this peer, by id or alias. It must have granted `terminals` to this node
    #[arg(long, global = true)]
    peer: Option<String>,

    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Start a coding agent or a shell, and print the session's id
    Start(Box<Start>),
    /// List the open sessions
    List,
    /// Send a prompt, and print the turn's id
    Prompt {
        /// The session's id or title
        session: String,
        /// The prompt, or `-` for standard input
        text: String,
        /// Join the turn that is under way, instead of waiting for it
        #[arg(long)]
        join: bool,
        /// Wait for the answer, and print it
        #[arg(long)]
        wait: bool,
    },
    /// Wait for a turn to end, and print its answer
    Wait {
        /// The session's id or title
        session: String,
        /// The turn's id [default: the newest]
        turn: Option<String>,
        /// Give up after this long
        #[arg(long, value_name = "SECONDS")]
        timeout: Option<u64>,
    },
    /// Use a terminal live. Ctrl-] leaves it running
    Attach {
        /// The session's id or title
        session: String,
    },
    /// End a terminal with all its processes
    Close {
        /// The session's id or title
        session: String,
    },
}

#[derive(clap::Args, Serialize)]
struct Start {
    /// The first prompt, or `-` for standard input
    prompt: Option<String>,
    /// codex, claude, agy, or none for a shell [default: codex with a prompt, else none]
    #[arg(long)]
    model: Option<String>,
    /// The model's id, optionally followed by a space and an effort
    #[arg(long, value_name = "NAME")]
    model_name: Option<String>,
    /// default, full-access, or one of the agent's own modes
    #[arg(long, value_name = "MODE")]
    permission: Option<String>,
    /// More arguments for the agent, as shell words
    #[arg(long = "args", value_name = "WORDS", allow_hyphen_values = true)]
    additional_args: Option<String>,
    /// The session's name
    #[arg(long)]
    title: Option<String>,
    /// The folder to work in [default: this one, or a peer's home]
    #[arg(long, value_name = "FOLDER")]
    cwd: Option<String>,
    /// The parent session's id or title
    #[arg(long = "origin", value_name = "SESSION")]
    origin_session: Option<String>,
    /// Start from a copy of the parent's conversation
    #[arg(long, requires = "origin_session")]
    fork: bool,
    /// Send the first answer to the parent
    #[arg(long, requires = "origin_session")]
    write_back: bool,
    /// Resume one of the agent's conversations
    #[arg(long = "resume", value_name = "ID")]
    session_ref: Option<String>,
    /// Work in a new git worktree
    #[arg(long)]
    worktree: bool,
    /// The worktree's new branch
    #[arg(long = "branch", value_name = "NAME", requires = "worktree")]
    worktree_branch: Option<String>,
    /// Wait for the answer, and print it
    #[arg(long, requires = "prompt")]
    #[serde(skip)]
    wait: bool,
}

#[derive(Deserialize)]
struct Session {
    session_id: String,
    title: String,
    agent_kind: String,
    cwd: String,
    dormant: bool,
    needs_attention: bool,
    exit_code: Option<i32>,
    turn_state: String,
}

#[derive(Deserialize)]
struct Accepted {
    #[serde(default)]
    session_id: String,
    #[serde(default)]
    turn_id: String,
}

/// The terminals of one node.
struct Deck<'a> {
    client: &'a Client,
    /// What comes before `/api`.
    base: String,
}

impl Term {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        let base = match &self.peer {
            Some(peer) => format!("/peer/{}", aliases::resolve(&client.api, peer).await?),
            None => String::new(),
        };
        let (deck, api) = (Deck { client, base }, &client.api);
        match self.action {
            Action::Start(start) => deck.start(*start).await,
            Action::List => client.show(api.get(&deck.url("sessions")).await?, list),
            Action::Prompt {
                session,
                text,
                join,
                wait,
            } => {
                let session = deck.session(&session).await?;
                let prompt = json!({ "text": read(text)?, "automatically_queue_when_busy": !join });
                let reply: Box<RawValue> = api.post(&format!("{session}/prompt"), &prompt).await?;
                match wait {
                    true => {
                        deck.wait(&session, &parse::<Accepted>(&reply)?.turn_id, None)
                            .await
                    }
                    false => client.show(reply, |it: Accepted| output::line(it.turn_id)),
                }
            }
            Action::Wait {
                session,
                turn,
                timeout,
            } => {
                let session = deck.session(&session).await?;
                let turn = match turn {
                    Some(turn) => turn,
                    None => {
                        let mut turns: Vec<Accepted> =
                            api.get(&format!("{session}/turns?last=1")).await?;
                        turns
                            .pop()
                            .context("the session has had no prompt")?
                            .turn_id
                    }
                };
                deck.wait(&session, &turn, timeout).await
            }
            Action::Attach { session } => attach::run(api, &deck.session(&session).await?).await,
            Action::Close { session } => {
                let reply = api.delete(&deck.session(&session).await?).await?;
                client.show(reply, |_: serde::de::IgnoredAny| Ok(()))
            }
        }
    }
}

impl Deck<'_> {
    fn url(&self, route: &str) -> String {
        format!("{}/api/{route}", self.base)
    }

    fn url_of(&self, id: &str) -> String {
        self.url(&format!("sessions/{}", path::encode(id)))
    }

    /// The URL of the session with this title, or else this id.
    async fn session(&self, name: &str) -> anyhow::Result<String> {
        let open: Vec<Session> = self.client.api.get(&self.url("sessions")).await?;
        let is_id = open.iter().any(|it| it.session_id == name);
        let is_titled = |it: &&Session| !is_id && it.title.to_lowercase() == name.to_lowercase();
        match Vec::from_iter(open.iter().filter(is_titled))[..] {
            [] => Ok(self.url_of(name)),
            [only] => Ok(self.url_of(&only.session_id)),
            _ => bail!("several sessions have the title {name:?}: use an id"),
        }
    }

    async fn start(&self, mut start: Start) -> anyhow::Result<()> {
        start.prompt = start.prompt.map(read).transpose()?;
        if self.base.is_empty() && (start.cwd.is_some() || start.origin_session.is_none()) {
            let cwd = start.cwd.take().unwrap_or(".".into());
            start.cwd = Some(match cwd.starts_with('~') {
                true => cwd,
                false => std::path::absolute(cwd)?.to_string_lossy().into_owned(),
            });
        }
        let route = if start.prompt.is_some() {
            "terminals/task"
        } else {
            "sessions"
        };
        let reply: Box<RawValue> = self.client.api.post(&self.url(route), &start).await?;
        if !start.wait {
            return self
                .client
                .show(reply, |it: Accepted| output::line(it.session_id));
        }
        let Accepted {
            session_id,
            turn_id,
        } = parse(&reply)?;
        output::note(format_args!("Session {session_id}"));
        self.wait(&self.url_of(&session_id), &turn_id, None).await
    }

    async fn wait(&self, session: &str, turn: &str, timeout: Option<u64>) -> anyhow::Result<()> {
        let (started, mut seconds) = (std::time::Instant::now(), 0);
        let (reply, turn) = loop {
            let target = format!("{session}/turns/{}?wait={seconds}", path::encode(turn));
            let reply: Box<RawValue> = self.client.api.get(&target).await?;
            let turn: Turn = parse(&reply)?;
            // A shell's turn goes no further than being sent.
            let is_final = turn.ended_at.is_some()
                || turn.state == TurnState::Sent && self.is_shell(session).await?;
            if is_final {
                break (reply, turn);
            }
            if turn.state == TurnState::NeedsAttention {
                output::note("The agent is waiting for a person: use `sapwood term attach`.");
            }
            let left = timeout.map(|limit| limit.saturating_sub(started.elapsed().as_secs()));
            seconds = left.unwrap_or(POLL_SECONDS).min(POLL_SECONDS);
            if seconds == 0 {
                bail!("the turn has not ended yet");
            }
        };
        self.client.show(reply, |it: Turn| {
            it.answer.map_or(Ok(()), |it| output::document(&it))
        })?;
        match turn.state {
            TurnState::Completed | TurnState::Sent => Ok(()),
            TurnState::Interrupted => bail!("the turn was interrupted"),
            _ => bail!("the turn failed: {}", turn.error.unwrap_or_default()),
        }
    }

    /// The turns of a closed session have all ended, but for a shell's.
    async fn is_shell(&self, session: &str) -> anyhow::Result<bool> {
        let response = self.client.api.ask(http::Method::GET, session).await?;
        if response.status() == http::StatusCode::NOT_FOUND {
            return Ok(true);
        }
        let session: Session = serde_json::from_slice(super::Api::read(response).await?.body())?;
        Ok(session.agent_kind == "none")
    }
}

fn read(text: String) -> anyhow::Result<String> {
    if text != "-" {
        return Ok(text);
    }
    let prompt = message::read_all(std::io::stdin(), MAX_PROMPT as u64)?;
    String::from_utf8(prompt.into()).context("the prompt is not UTF-8")
}

fn list(sessions: Vec<Session>) -> anyhow::Result<()> {
    let row = |it: Session| {
        let state = match it.exit_code {
            Some(code) => format!("exited ({code})"),
            None if it.dormant => "dormant".into(),
            None if it.needs_attention => "needs_attention".into(),
            None => it.turn_state,
        };
        [it.session_id, it.agent_kind, state, it.title, it.cwd]
    };
    Table::new(
        ["ID", "MODEL", "STATE", "TITLE", "FOLDER"],
        sessions.into_iter().map(row),
    )
    .print("No session is open.")
}
