//! Starting several terminals with one request.

use std::sync::Arc;

use futures_util::future::join_all;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Terminals;
use super::error::{Error, Result};
use super::fields::{Fields, given};
use super::id::Owner;
use super::prompt::Submitted;
use super::record::{Placement, View};
use crate::web::json;

const MAX_ITEMS: usize = 32;

#[derive(Deserialize, JsonSchema)]
pub struct Batch {
    terminals: Vec<Item>,
    #[serde(flatten)]
    #[schemars(with = "Fields")]
    shared: Map<String, Value>,
}

#[derive(Deserialize, JsonSchema)]
struct Item {
    name: String,
    #[serde(flatten)]
    #[schemars(with = "Fields")]
    overrides: Map<String, Value>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "BatchReport")]
pub struct Report {
    requested: usize,
    created: usize,
    prompt_submitted: usize,
    failed: usize,
    placement_failed: usize,
    items: Vec<Reported>,
}

#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "BatchItem")]
struct Reported {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    session: Option<View>,
    #[serde(flatten)]
    submitted: Option<Submitted>,
    #[serde(skip_serializing_if = "Option::is_none")]
    placement: Option<Placement>,
    #[serde(skip_serializing_if = "Option::is_none")]
    placement_error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

impl Batch {
    /// The shared fields, and each item's name and own fields.
    fn read(self) -> Result<(Fields, Vec<(String, Fields)>)> {
        if !(1..=MAX_ITEMS).contains(&self.terminals.len()) {
            return Err(Error::bad_request(format_args!(
                "terminals must have 1 to {MAX_ITEMS} items"
            )));
        }
        let shared: Fields = json::convert(self.shared.into())?;
        shared.check_sizes()?;
        let mut items = Vec::<(String, Fields)>::new();
        for Item { name, overrides } in self.terminals {
            items.push((name, json::convert(overrides.into())?));
        }
        let has_prompt = |own: &Fields| match own.prompt {
            Some(_) => given(&own.prompt).is_some(),
            None => given(&shared.prompt).is_some(),
        };
        if !items.iter().any(|(_, own)| has_prompt(own)) {
            return Err(Error::bad_request(
                "the batch has no prompt, shared or in an item",
            ));
        }
        Ok((shared, items))
    }
}

impl Terminals {
    pub async fn batch(self: &Arc<Self>, owner: Owner, batch: Batch) -> Result<Report> {
        let (mut started, mut outcomes) = (Vec::new(), Vec::new());
        let (shared, items) = batch.read()?;
        for (index, (name, own)) in items.into_iter().enumerate() {
            let mut fields = own.inheriting(&shared, index);
            fields.title = Some(name.clone());
            fields.prompt.get_or_insert_default();
            let outcome = match name.trim().is_empty() {
                true => Err(Error::bad_request("the name is blank")),
                false => self.launch(owner, fields, &started).await,
            };
            started.extend(outcome.as_ref().ok().cloned());
            outcomes.push((name, outcome));
        }
        // All have started by now, so their prompts are awaited together.
        let reports = outcomes.into_iter().map(|(name, outcome)| async move {
            match async { self.launched(outcome?).await }.await {
                Ok(it) => Reported {
                    name,
                    error: (it
                        .submitted
                        .as_ref()
                        .and_then(|it| it.prompt_error.as_ref()))
                    .map(|why| format!("the terminal started, but did not take its prompt: {why}")),
                    session: Some(it.session),
                    submitted: it.submitted,
                    placement: it.placement,
                    placement_error: it.placement_error,
                },
                Err(error) => Reported {
                    name,
                    error: Some(error.to_string()),
                    ..Reported::default()
                },
            }
        });
        let items = join_all(Vec::from_iter(reports)).await;
        let count = |is: fn(&Reported) -> bool| items.iter().filter(|it| is(it)).count();
        Ok(Report {
            requested: items.len(),
            created: count(|it| it.session.is_some()),
            prompt_submitted: count(|it| it.error.is_none()),
            failed: count(|it| it.error.is_some()),
            placement_failed: count(|it| it.placement_error.is_some()),
            items,
        })
    }
}
