//! `sapwood connect`: a stdio MCP server that stands for a service on a peer.

mod legacy;
mod output;
mod remote;
mod session;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;
use bytes::Bytes;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::timeout;

use self::output::Output;
use self::remote::Remote;
use super::run::interrupted;
use super::{Api, Client, aliases};
use crate::config::{Config, check_service_name};
use crate::identity::PeerId;
use crate::web::body::MAX_HELD_REPLY;
use crate::web::jsonrpc::{self, Message};
use crate::web::mcp::lines::{Line, Lines};
use crate::web::mcp::{self, Outline};
use crate::web::path;

const MAX_CALLS: usize = 1024;
/// How long open calls may take after the input has ended, as it does at once in a pipeline.
const LAST_CALLS: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Connect {
    /// The id or alias of the peer that publishes it
    peer: String,

    /// The service's name
    service: String,

    /// The local node's bridge [default: that of --config, else 127.0.0.1:9002]
    #[arg(long, value_name = "HOST:PORT")]
    node: Option<String>,
}

impl Connect {
    /// A host starts this in any folder, so a config file counts only if it is named.
    pub async fn run(self, config: Option<&Path>) -> anyhow::Result<()> {
        check_service_name(&self.service)?;
        // Only the operator may read aliases. Calls go without the key all the same.
        let wants_key =
            config.is_some() && self.node.is_none() && self.peer.parse::<PeerId>().is_err();
        let config = match config {
            Some(file) => load_from_anywhere(file)?,
            None => Config::default(),
        };
        let api = match &self.node {
            Some(authority) => Api::at(authority)?,
            None => Api::of_node(&config, None)?,
        };
        let peer = match wants_key {
            true => aliases::resolve(&Client::open(&config, false).await?.api, &self.peer).await?,
            false => aliases::resolve(&api, &self.peer).await?,
        };
        let target = format!("/mcp/{peer}/{}", path::encode(&self.service));
        let (output, written) = Output::start();
        let remote = Arc::new(Remote::new(api, target, output.clone()));
        let calls = Calls {
            remote: remote.clone(),
            output: output.clone(),
            tasks: JoinSet::new(),
            open: HashMap::new(),
        };
        let outcome = tokio::select! {
            outcome = calls.run() => outcome,
            () = interrupted()? => Ok(()),
            () = output.closed() => Ok(()),
        };
        remote.close().await;
        tokio::select! {
            () = output.finish(written) => {}
            () = interrupted()? => {}
        }
        outcome
    }
}

/// A config's paths are relative to the node's working folder. If that is not this one, it is
/// most likely the file's.
fn load_from_anywhere(file: &Path) -> anyhow::Result<Config> {
    let loaded = Config::load(Some(file)).or_else(|fault| {
        let file = std::path::absolute(file)?;
        match file.parent().map(std::env::set_current_dir) {
            Some(Ok(())) => Config::load(Some(&file)),
            _ => Err(fault),
        }
    });
    Ok(loaded?.config)
}

/// The host's requests that are under way.
struct Calls {
    remote: Arc<Remote>,
    output: Output,
    tasks: JoinSet<()>,
    open: HashMap<tokio::task::Id, Call>,
}

struct Call {
    key: Option<String>,
    task: AbortHandle,
    is_stateless: bool,
    is_subscription: bool,
}

impl Calls {
    async fn run(mut self) -> anyhow::Result<()> {
        let mut lines = Lines::new(tokio::io::stdin(), MAX_HELD_REPLY);
        while let Some(line) = lines.next().await? {
            match line {
                Line::Whole(json) if json.is_empty() => {}
                Line::Whole(json) => self.take(json).await,
                Line::Part(_) => bail!("a line of input is over {MAX_HELD_REPLY} bytes"),
            }
        }
        for call in self.open.values().filter(|call| call.is_subscription) {
            call.task.abort();
        }
        let answered = async { while self.tasks.join_next().await.is_some() {} };
        if timeout(LAST_CALLS, answered).await.is_err() {
            bail!("calls were still open {LAST_CALLS:?} after the end of input");
        }
        Ok(())
    }

    /// Requests run side by side. All else is sent in order, since what follows may depend on it.
    async fn take(&mut self, json: Bytes) {
        while let Some(ended) = self.tasks.try_join_next_with_id() {
            self.open
                .remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
        }
        let message = match Outline::parse(&json) {
            Some(message) if message.request_id().is_none() => {
                if !self.cancel_by_closing(&message).await {
                    self.remote.forward(json.clone()).await;
                }
                return;
            }
            Some(message) if message.is("initialize") => {
                return self.remote.forward(json.clone()).await;
            }
            Some(message) => message,
            None => match Message::parse(&json) {
                Ok(_) if is_valid_batch(&json) => Outline::default(),
                Ok(other) => {
                    let reason = "expected a JSON-RPC 2.0 message";
                    return self
                        .output
                        .error(other.id, jsonrpc::INVALID_REQUEST, reason)
                        .await;
                }
                Err(fault) => {
                    return self
                        .output
                        .error(None, jsonrpc::PARSE_ERROR, &fault.message)
                        .await;
                }
            },
        };
        if self.open.len() >= MAX_CALLS {
            let reason = "there are too many open calls";
            return self
                .output
                .error(message.id, jsonrpc::INTERNAL_ERROR, reason)
                .await;
        }
        let (remote, request) = (self.remote.clone(), json.clone());
        let call = Call {
            key: message.id.map(|id| mcp::key(id).into_owned()),
            task: self
                .tasks
                .spawn(async move { remote.forward(request).await }),
            is_stateless: message.params.meta.version.is_some(),
            is_subscription: message.is(mcp::LISTEN),
        };
        self.open.insert(call.task.id(), call);
    }

    /// Closes the exchange that a cancellation names. Without a session that says it all.
    async fn cancel_by_closing(&self, message: &Outline<'_>) -> bool {
        let Some(id) = message
            .params
            .request_id
            .filter(|_| message.is(mcp::CANCELLED))
        else {
            return false;
        };
        let key = Some(mcp::key(id).into_owned());
        let Some(call) = self.open.values().find(|call| call.key == key) else {
            return !self.remote.has_session().await;
        };
        call.task.abort();
        call.is_stateless
    }
}

fn is_valid_batch(json: &Bytes) -> bool {
    let messages = mcp::unbatch(json);
    !messages.is_empty() && messages.iter().all(|json| Outline::parse(json).is_some())
}
