//! The types of node.

use std::time::Duration;

use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::settings::Settings;
use crate::platform::api::{Error, Result};
use crate::platform::workflows::WorkflowId;
use crate::platform::workflows::data::{Expression, Path};

const MAX_ID: usize = 256;
const MAX_RETRIES: u32 = 20;
const MAX_RETRY_DELAY: Duration = Duration::from_secs(3600);

#[derive(Debug)]
pub struct Node {
    pub id: String,
    pub action: Action,
    pub continues_on_error: bool,
    retries: u32,
    retry_delay: Duration,
    pub(super) constants: Map<String, Value>,
    pub(super) incoming: Vec<usize>,
    pub(super) outgoing: Vec<usize>,
}

#[derive(Debug)]
pub enum Action {
    Input,
    Output,
    Tool(Call),
    Agent {
        prompt: String,
        agent: Option<String>,
    },
    Condition(Expression),
    Transform {
        mapping: Option<IndexMap<Path, Path>>,
        constants: Map<String, Value>,
    },
    Loop {
        items: Items,
        call: Option<Call>,
    },
    Workflow {
        id: WorkflowId,
        timeout_ms: u64,
    },
    Approval {
        prompt: String,
    },
    /// An editor may save a node before it is filled in. It fails when its turn comes.
    Unfinished(Error),
}

#[derive(Debug)]
pub struct Call {
    /// An id or a name.
    pub tool: String,
    pub parameters: Option<Value>,
}

#[derive(Debug)]
pub enum Items {
    At(Path),
    Count(u32),
}

impl Items {
    pub const MAX: u32 = 10_000;
}

impl Node {
    pub(super) fn read(written: Map<String, Value>) -> Result<Self> {
        let mut settings = Settings::new(written)?;
        let id: Option<String> = settings.own("id")?;
        let id = id.filter(|id| id.len() <= MAX_ID && !id.contains(char::is_control));
        let refusal = || Error::bad_request(format_args!("id must be 1 to {MAX_ID} bytes of text"));
        let kind: Option<String> = settings.own("type")?;
        let retry_delay = settings.take("retryDelayMs")?.unwrap_or(1000);
        Ok(Self {
            id: id.ok_or_else(refusal)?,
            action: Action::read(kind.as_deref().unwrap_or("tool"), &mut settings)?,
            continues_on_error: settings.take("continueOnError")?.unwrap_or(false),
            retries: settings.at_most("retries", MAX_RETRIES)?.unwrap_or(0),
            retry_delay: Duration::from_millis(retry_delay),
            constants: settings.constants(),
            incoming: Vec::new(),
            outgoing: Vec::new(),
        })
    }

    /// How long to wait before the next attempt, if the node has one left.
    pub fn delay_after(&self, failures: u32) -> Option<Duration> {
        (1..=self.retries).contains(&failures).then(|| {
            let delay = self.retry_delay.saturating_mul(1 << (failures - 1));
            delay.min(MAX_RETRY_DELAY)
        })
    }
}

impl Action {
    fn read(kind: &str, settings: &mut Settings) -> Result<Self> {
        let lacking =
            |name| Self::Unfinished(Error::bad_request(format_args!("{name} is required")));
        Ok(match kind {
            "input" => Self::Input,
            "output" => Self::Output,
            "tool" => {
                Call::read(settings)?.map_or_else(|| lacking("toolId or toolName"), Self::Tool)
            }
            "agent_processor" => Self::Agent {
                prompt: settings.take("prompt")?.unwrap_or_default(),
                agent: settings.take("agentId")?,
            },
            "condition" => match settings.take::<String>("expression")? {
                Some(text) => {
                    Expression::parse(&text).map_or_else(Self::Unfinished, Self::Condition)
                }
                None => lacking("expression"),
            },
            "transform" => Self::Transform {
                mapping: settings.take("mapping")?,
                constants: settings.take("static")?.unwrap_or_default(),
            },
            "loop" => {
                let count = Items::Count(settings.at_most("iterations", Items::MAX)?.unwrap_or(1));
                Self::Loop {
                    items: settings.take("itemsPath")?.map_or(count, Items::At),
                    call: Call::read(settings)?,
                }
            }
            "workflow" => {
                let timeout_ms = settings.take("timeoutMs")?.unwrap_or(60_000);
                match settings.take("workflowId")? {
                    Some(id) => Self::Workflow { id, timeout_ms },
                    None => lacking("workflowId"),
                }
            }
            "human_approval" => Self::Approval {
                prompt: settings.take("prompt")?.unwrap_or_default(),
            },
            other => {
                return Err(Error::bad_request(format_args!(
                    "type must be input, output, tool, agent_processor, condition, transform, \
                     loop, workflow or human_approval, not {other:.100}"
                )));
            }
        })
    }
}

impl Call {
    fn read(settings: &mut Settings) -> Result<Option<Self>> {
        let tool = settings.take("toolId")?.or(settings.take("toolName")?);
        let parameters = settings.take("parameters")?;
        Ok(tool.map(|tool| Self { tool, parameters }))
    }
}
