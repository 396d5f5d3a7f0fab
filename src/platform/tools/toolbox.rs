//! The tools that a model is offered in one run.

use std::sync::Arc;

use serde_json::Value;

use super::{Invocation, builtin};
use crate::platform::agents::Agent;
use crate::platform::api::Result;
use crate::platform::{Platform, mcp};

#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// The ids or names of the only tools to offer. Lent tools are offered regardless.
    pub only: Option<Vec<String>>,
    pub lent: Vec<mcp::Lent>,
}

/// A tool as a model sees it.
#[derive(Clone, Debug)]
pub struct Spec {
    pub name: String,
    pub description: String,
    /// A JSON Schema.
    pub parameters: Value,
}

pub struct Toolbox {
    platform: Arc<Platform>,
    specs: Vec<Spec>,
}

impl Toolbox {
    pub async fn of(platform: &Arc<Platform>, agent: &Agent, _: &Selection) -> Result<Self> {
        let mut specs = Vec::new();
        for tool in builtin::ALL {
            if (tool.is_offered)(platform, &agent.owner, Some(&agent.id)).await? {
                specs.push(Spec {
                    name: tool.name.into(),
                    description: tool.description.into(),
                    parameters: (tool.parameters)(),
                });
            }
        }
        let platform = platform.clone();
        Ok(Self { platform, specs })
    }

    pub fn specs(&self) -> &[Spec] {
        &self.specs
    }

    /// `name` is one from [`Self::specs`].
    pub async fn call(&self, name: &str, arguments: Value, by: &Invocation) -> Result<Value> {
        super::invoke(&self.platform, name, arguments, by).await
    }
}
