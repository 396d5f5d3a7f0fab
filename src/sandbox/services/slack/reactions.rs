//! Emoji reactions to messages.

use chrono::Utc;
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::channels::Channel;
use super::error::{Result, ensure};
use super::tables::REACTIONS;
use super::{Call, chat};
use crate::sandbox::rows::{Row, Transaction, fields};

const MAX_NAME: usize = 100;

pub fn add(call: &mut Call) -> Result<Value> {
    let name = name(call)?;
    let message = message(call, &call.channel()?.unarchived()?.joined(call)?)?;
    let ts = message.str("message_id");
    let existing = call.tx.get(&REACTIONS, [ts, call.actor, &name]);
    ensure(existing.is_none(), "already_reacted")?;
    let row = fields! {
        "message_id" => ts,
        "user_id" => call.actor,
        "reaction_type" => name,
        "created_at" => Utc::now(),
    };
    call.tx.insert(&REACTIONS, row);
    Ok(json!({}))
}

pub fn remove(call: &mut Call) -> Result<Value> {
    let name = name(call)?;
    let message = message(call, &call.channel()?.joined(call)?)?;
    let key = [message.str("message_id"), call.actor, &name];
    let reaction = call.tx.get(&REACTIONS, key).ok_or("no_reaction")?;
    call.tx.delete(&reaction);
    Ok(json!({}))
}

pub fn get(call: &mut Call) -> Result<Value> {
    let channel = call.channel()?.visible(call)?;
    let mut message = chat::view(call.tx, &message(call, &channel)?);
    if message["reactions"].is_null() {
        message["reactions"] = json!([]);
    }
    Ok(json!({ "type": "message", "channel": channel.id(), "message": message }))
}

/// A message's reactions, by emoji, if it has any.
pub fn view(tx: &Transaction, ts: &str) -> Option<Value> {
    let mut users = IndexMap::<_, Vec<_>>::new();
    let reactions = tx.find(&REACTIONS, "message_id", ts);
    for reaction in &reactions {
        let same = users.entry(reaction.str("reaction_type")).or_default();
        same.push(reaction.str("user_id"));
    }
    let views = users
        .into_iter()
        .map(|(name, users)| json!({ "name": name, "count": users.len(), "users": users }));
    (!reactions.is_empty()).then(|| views.collect())
}

fn message(call: &Call, channel: &Channel) -> Result<Row> {
    let ts = call.arguments.text("timestamp")?;
    let ts = ts.ok_or("no_item_specified")?;
    Ok(chat::find(call.tx, channel, ts).ok_or("message_not_found")?)
}

/// The `name` argument as it is stored: `thumbsup`, `+1` or `wave::skin-tone-3`.
fn name(call: &Call) -> Result<String> {
    let name = call.arguments.sent("name")?.unwrap_or_default();
    let name = name.trim().trim_matches(':').to_lowercase();
    let (emoji, tone) = name.split_once("::skin-tone-").unwrap_or((&name, "2"));
    let well_formed = (1..=MAX_NAME).contains(&emoji.len())
        && emoji
            .chars()
            .all(|letter| letter.is_alphanumeric() || "_-+'".contains(letter))
        && matches!(tone.as_bytes(), [b'2'..=b'6']);
    ensure(well_formed, "invalid_name").map(|()| name)
}
