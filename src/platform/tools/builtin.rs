//! The tools that come with the node.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::{Invocation, Spec};
use crate::platform::Platform;
use crate::platform::agents::AgentId;
use crate::platform::api::{Owner, Result};

#[rustfmt::skip]
pub(super) const ALL: &[&Builtin] = &[
    &super::scraper::WEB_SCRAPER,
    &crate::platform::peers::DISCOVER,
    &crate::platform::peers::DELEGATE,
    &crate::platform::memory::tools::REMEMBER,
    &crate::platform::memory::tools::SEARCH,
    &crate::platform::wallets::tools::BALANCE,
    &crate::platform::wallets::tools::TRANSFER,
    &crate::platform::tasks::LIST_DUE_TASKS,
];

pub type Offer<'a> = BoxFuture<'a, Result<bool>>;
pub type Output<'a> = BoxFuture<'a, Result<Value>>;

pub struct Builtin {
    pub name: &'static str,
    pub description: &'static str,
    /// The JSON Schema of its arguments.
    pub parameters: fn() -> Value,
    /// Whether a model is shown it. This is asked on every run, so it must cost next to nothing.
    /// Workflows and `invoke` do not ask: `call` makes its own checks.
    pub is_offered: for<'a> fn(&'a Arc<Platform>, &'a Owner, Option<&'a AgentId>) -> Offer<'a>,
    pub call: for<'a> fn(&'a Arc<Platform>, Value, &'a Invocation) -> Output<'a>,
}

pub(super) fn named(name: &str) -> Option<&'static Builtin> {
    ALL.iter().copied().find(|tool| tool.name == name)
}

impl Builtin {
    pub(super) fn spec(&self) -> Spec {
        Spec {
            name: self.name.into(),
            description: self.description.into(),
            parameters: (self.parameters)(),
        }
    }

    /// For `is_offered`.
    pub fn always<'a>(_: &'a Arc<Platform>, _: &'a Owner, _: Option<&'a AgentId>) -> Offer<'a> {
        Box::pin(std::future::ready(Ok(true)))
    }
}
