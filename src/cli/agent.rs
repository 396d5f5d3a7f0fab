//! `sapwood agent`: making hosted agents and talking to them.

use std::io::IsTerminal;

use anyhow::{Context, bail};
use clap::Subcommand;
use futures_util::FutureExt;
use http::{HeaderMap, Method};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::client::parse;
use super::exit::Exit;
use super::message::Source;
use super::output::{self, Table};
use super::{Api, Client, text};
use crate::access::{Principal, Target};
use crate::web::mcp::lines::{Line, Lines};
use crate::web::sse::{self, Events};
use crate::web::{jsonrpc, path};

const MAX_PROMPT: u64 = 8 << 20;

#[derive(Subcommand)]
pub enum Agent {
    /// Make an agent, and print its id
    Create(Create),
    /// List the agents
    List,
    /// Ask an agent one thing, and print its answer as it comes
    Run {
        #[command(flatten)]
        with: Conversation,
        #[command(flatten)]
        prompt: Source,
    },
    /// Talk with an agent, a line at a time
    Chat(Conversation),
}

#[derive(clap::Args)]
pub struct Create {
    name: String,

    /// What it is to do, and how
    #[arg(long, short, value_name = "TEXT")]
    instructions: Option<String>,

    /// What its A2A card says of it
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,

    /// Such as openai, anthropic, google or ollama [default: that of the config's `model`]
    #[arg(long)]
    provider: Option<String>,

    /// The model's id [default: that of the config's `model`]
    #[arg(long, value_name = "ID")]
    model: Option<String>,

    /// A server of its own for the model
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,

    /// The environment variable that holds a key of its own for the model
    #[arg(long, value_name = "NAME")]
    key_from: Option<String>,
}

#[derive(clap::Args)]
pub struct Conversation {
    /// The agent's id or name, or sapwood://PEER/agents/ID for a peer's
    agent: String,

    /// Go on with this session
    #[arg(long, short, value_name = "ID")]
    session: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    agent_id: String,
    name: String,
    owner: String,
    model_provider: String,
    model_id: String,
}

#[derive(Deserialize)]
struct Data<T> {
    data: T,
}

#[derive(Deserialize)]
#[serde(
    tag = "type",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
enum Event {
    RunStarted {
        session_id: String,
    },
    Token {
        content: String,
    },
    ToolStart {
        tool_name: String,
        input: Value,
    },
    Final {
        payload: Value,
    },
    Error {
        message: String,
    },
    #[serde(other)]
    Other,
}

impl Agent {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        match self {
            Self::Create(create) => create.run(client).await,
            Self::List => list(client).await,
            Self::Run { mut with, prompt } => {
                with.find_agent(&client.api).await?;
                let prompt = String::from_utf8(prompt.read(MAX_PROMPT)?.into());
                (with.say(client, &prompt.context("the prompt is not UTF-8")?)).await
            }
            Self::Chat(with) => with.chat(client).await,
        }
    }
}

impl Create {
    async fn run(self, client: &Client) -> anyhow::Result<()> {
        let read = |name| std::env::var(&name).with_context(|| format!("cannot read ${name}"));
        let agent = json!({
            "name": self.name, "instructions": self.instructions, "description": self.description,
            "modelProvider": self.provider, "modelId": self.model, "modelBaseUrl": self.base_url,
            "modelApiKey": self.key_from.map(read).transpose()?,
        });
        let made: Data<Box<RawValue>> = client.api.post("/v1/agents", &agent).await?;
        client.show(made.data, |agent: Listed| output::line(agent.agent_id))
    }
}

/// With an empty `owner`, everybody's.
async fn all(api: &Api, owner: &str) -> anyhow::Result<Vec<Box<RawValue>>> {
    let mut agents = Vec::new();
    loop {
        let target = format!("/v1/agents?owner={owner}&offset={}", agents.len());
        let page: Data<Vec<_>> = api.get(&target).await?;
        if page.data.is_empty() {
            return Ok(agents);
        }
        agents.extend(page.data);
    }
}

async fn list(client: &Client) -> anyhow::Result<()> {
    let agents = jsonrpc::raw(&all(&client.api, "").await?);
    client.show(agents, |agents: Vec<Listed>| {
        let rows = agents.into_iter().map(|it| {
            let model = format!("{} {}", it.model_provider, it.model_id);
            [it.agent_id, it.name, model, it.owner]
        });
        Table::new(["ID", "NAME", "MODEL", "OWNER"], rows)
            .print("There are no agents. Make one with `sapwood agent create NAME`.")
    })
}

impl Conversation {
    fn is_remote(&self) -> bool {
        self.agent.starts_with(Target::SCHEME)
    }

    /// Turns a name into an id. Only the operator's own agents are known by name, since any
    /// principal can give an agent any name.
    async fn find_agent(&mut self, api: &Api) -> anyhow::Result<()> {
        let target = format!("/v1/agents/{}", path::encode(&self.agent));
        if self.is_remote() || api.ask(Method::GET, &target).await?.status().is_success() {
            return Ok(());
        }
        let own = all(api, Principal::OPERATOR).await?;
        let mut named: Vec<Listed> = parse(&jsonrpc::raw(&own))?;
        named.retain(|it| it.name == self.agent && it.owner == Principal::OPERATOR);
        self.agent = match &named[..] {
            [only] => only.agent_id.clone(),
            [] => bail!(
                "there is no agent {:?}: see `sapwood agent list`",
                self.agent
            ),
            _ => bail!(
                "{} agents are named {:?}: give an id",
                named.len(),
                self.agent
            ),
        };
        Ok(())
    }

    async fn chat(mut self, client: &Client) -> anyhow::Result<()> {
        self.find_agent(&client.api).await?;
        let is_typed = std::io::stdin().is_terminal();
        if is_typed {
            output::note("Type a message and press Enter. Ctrl-D ends the chat.");
        }
        let mut lines = Lines::new(tokio::io::stdin(), MAX_PROMPT as usize);
        loop {
            if is_typed {
                output::bytes(b"> ")?;
            }
            let line = match lines.next().await? {
                Some(Line::Whole(line)) if line.is_empty() => continue,
                Some(Line::Whole(line)) if line.len() as u64 <= MAX_PROMPT => line,
                Some(_) => bail!("a line is too large: the limit is {MAX_PROMPT} bytes"),
                None => break,
            };
            let line = str::from_utf8(&line).context("the prompt is not UTF-8")?;
            match self.say(client, line).await {
                Err(error) if is_typed => output::note(format_args!("error: {error:#}")),
                outcome => outcome?,
            }
        }
        if let Some(session) = self.session.filter(|_| is_typed) {
            output::note(format_args!("\nTo go on later, add --session {session}"));
        }
        Ok(())
    }

    async fn say(&mut self, client: &Client, prompt: &str) -> anyhow::Result<()> {
        if self.is_remote() {
            return self.delegate(client, prompt).await;
        }
        let run = json!({
            "agentId": self.agent, "sessionId": self.session, "source": "cli",
            "messages": [{ "role": "user", "content": prompt }],
        });
        let (target, run) = ("/v1/agents/run/stream", jsonrpc::to_bytes(&run));
        let response = client.api.send(Method::POST, target, HeaderMap::new(), run);
        let response = Api::accept(response.await?).await?;
        let mut events = Events::new(response.into_body());
        let mut page = Page::default();
        while let Some(event) = page.next_of(&mut events).await? {
            match serde_json::from_slice(&event.data())? {
                Event::RunStarted { session_id } => self.session = Some(session_id),
                Event::Final { payload } if client.json => return output::json(&payload),
                Event::Final { .. } => return page.end_line(),
                Event::Error { message } => {
                    page.end_line()?;
                    return Err(Exit::Failed.because(message));
                }
                Event::Token { content } if !client.json => page.add(&content),
                Event::ToolStart { tool_name, input } if !client.json => {
                    page.end_line()?;
                    output::note(format_args!("  [{tool_name}] {:.200}", input.to_string()));
                }
                _ => {}
            }
        }
        Err(Exit::NoNode.because("the node has stopped"))
    }

    async fn delegate(&mut self, client: &Client, prompt: &str) -> anyhow::Result<()> {
        #[derive(Deserialize)]
        struct Invoked {
            output: Box<RawValue>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Answer {
            answer: String,
            context_id: String,
        }
        let input = json!({ "agent": self.agent, "message": prompt, "contextId": self.session });
        let target = "/v1/tools/delegate_to_agent/invoke";
        let invoked: Invoked = client.api.post(target, &json!({ "input": input })).await?;
        self.session = Some(parse::<Answer>(&invoked.output)?.context_id);
        client.show(invoked.output, |it: Answer| output::document(&it.answer))
    }
}

/// Prints a model's text as it comes: escaped for a terminal, and as it is for a program.
#[derive(Default)]
struct Page {
    is_mid_line: bool,
    unwritten: String,
}

impl Page {
    /// Writes only before it would wait, so that a burst of tokens is one write.
    async fn next_of(&mut self, events: &mut Events) -> anyhow::Result<Option<sse::Event>> {
        let mut next = std::pin::pin!(events.next());
        let ready = next.as_mut().now_or_never();
        if !matches!(ready, Some(Ok(Some(_)))) {
            self.write()?;
        }
        let event = match ready {
            Some(event) => event,
            None => next.await,
        };
        Ok(event.ok().flatten())
    }

    fn add(&mut self, piece: &str) {
        if !piece.is_empty() {
            self.is_mid_line = !piece.ends_with('\n');
        }
        self.unwritten += piece;
    }

    fn write(&mut self) -> anyhow::Result<()> {
        let text = std::mem::take(&mut self.unwritten);
        match output::is_terminal() {
            true => output::bytes(text::block(&text).as_bytes()),
            false => output::bytes(text.as_bytes()),
        }
    }

    fn end_line(&mut self) -> anyhow::Result<()> {
        self.add(if self.is_mid_line { "\n" } else { "" });
        self.write()
    }
}
