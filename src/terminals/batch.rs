//! Starting several terminals with one request.

use std::sync::Arc;

use futures_util::future::join_all;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Terminals;
use super::error::{Error, Result};
use super::id::Owner;
use super::launch::Fields;
use super::prompt::Submitted;
use super::record::{Placement, View};
use crate::web::json;

const MAX_ITEMS: usize = 32;

/// Shared fields that an item does not inherit.
const PERSONAL: [&str; 3] = ["title", "session_ref", "request_id"];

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
    fn into_launches(mut self) -> Result<Vec<(String, Fields)>> {
        if !(1..=MAX_ITEMS).contains(&self.terminals.len()) {
            return Err(Error::bad_request(format_args!(
                "terminals must have 1 to {MAX_ITEMS} items"
            )));
        }
        let request_id = json::convert::<Fields>(self.shared.clone().into())?.request_id;
        self.shared
            .retain(|name, _| !PERSONAL.contains(&name.as_str()));
        let mut launches = Vec::new();
        for (index, Item { name, overrides }) in self.terminals.into_iter().enumerate() {
            let mut merged = self.shared.clone();
            merged.extend(overrides.into_iter().filter(|(_, value)| !value.is_null()));
            let mut fields: Fields = json::convert(merged.into())?;
            let derived = request_id.as_ref().map(|id| format!("{id}/{index}"));
            fields.request_id = fields.request_id.or(derived);
            fields.title = Some(name.clone());
            fields.prompt.get_or_insert_default();
            launches.push((name, fields));
        }
        let prompts = launches.iter().filter_map(|(_, it)| it.prompt.as_deref());
        match prompts.map(str::trim).all(str::is_empty) {
            true => Err(Error::bad_request(
                "the batch has no prompt, shared or in an item",
            )),
            false => Ok(launches),
        }
    }
}

impl Terminals {
    pub async fn batch(self: &Arc<Self>, owner: Owner, batch: Batch) -> Result<Report> {
        let (mut started, mut outcomes) = (Vec::new(), Vec::new());
        for (name, fields) in batch.into_launches()? {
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
                    error: (it.submitted.as_ref().filter(|it| !it.prompt_submitted))
                        .map(|_| "the terminal started, but did not take its prompt".into()),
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
