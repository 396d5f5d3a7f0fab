//! Posting, editing and deleting messages.

use chrono::Utc;
use serde_json::{Value, json};

use super::channels::Channel;
use super::error::{Error, Result, ensure};
use super::members::Party;
use super::tables::{MESSAGES, REACTIONS, USERS};
use super::ts::Ts;
use super::{Call, blocks, reactions};
use crate::sandbox::rows::{Fields, Row, Transaction, fields};

/// The message with this `ts`, if it is in this conversation.
pub fn find(tx: &Transaction, channel: &Channel, ts: &str) -> Option<Row> {
    // One that was sent as a JSON number has lost its last zeros.
    let padded = || tx.get(&MESSAGES, Ts::parse(ts)?.to_string());
    let message = tx.get(&MESSAGES, ts).or_else(padded)?;
    (message.str("channel_id") == channel.id()).then_some(message)
}

/// The id of the message that starts this one's thread, which may be its own.
pub fn root_id(message: &Row) -> &str {
    let own = message.str("message_id");
    message.text("parent_id").unwrap_or(own)
}

pub fn view(tx: &Transaction, message: &Row) -> Value {
    let id = message.str("message_id");
    let mut view = json!({
        "type": "message",
        "user": message.str("user_id"),
        "text": message.str("message_text"),
        "ts": id,
    });
    if let Some(root) = message.text("parent_id") {
        view["thread_ts"] = root.into();
    } else if let Some(latest) = tx.matching(&MESSAGES, "parent_id", id).next_back() {
        view["thread_ts"] = id.into();
        view["reply_count"] = tx.matching(&MESSAGES, "parent_id", id).count().into();
        view["latest_reply"] = latest.str("message_id").into();
    }
    if let Some(blocks) = message.json("blocks") {
        view["blocks"] = blocks.clone();
    }
    if let Some(reactions) = reactions::view(tx, id) {
        view["reactions"] = reactions;
    }
    view
}

/// `message_text`, and `blocks` if they were sent.
fn content(call: &Call) -> Result<Fields> {
    let invalid = |fault: String| Error::new("invalid_blocks").because(fault);
    let sent = call.arguments.json("blocks");
    let sent = sent.map_err(|fault| invalid(format!("blocks is not JSON: {fault}")))?;
    if let Some(sent) = &sent {
        blocks::check(sent).map_err(invalid)?;
    }
    let text = match (call.arguments.text("text")?, &sent) {
        (Some(text), _) => text.to_owned(),
        (None, Some(sent)) if sent.get(0).is_some() => blocks::mrkdwn(sent),
        (None, _) => return Err("no_text".into()),
    };
    let mut content = fields! { "message_text" => text };
    content.set_some("blocks", sent);
    Ok(content)
}

/// As in Slack, a user's id stands for the direct conversation with that user.
fn destination(call: &mut Call) -> Result<Channel> {
    match (call.channel(), call.arguments.text("channel")?) {
        (Err(_), Some(user)) if call.tx.get(&USERS, user).is_some() => {
            let party = Party::of(call, &[user])?;
            let existing = party.conversation(call);
            Ok(existing.unwrap_or_else(|| party.start(call)))
        }
        (found, _) => found,
    }
}

fn next_ts(tx: &mut Transaction) -> Ts {
    let latest = tx.last(&MESSAGES).map_or(0, |message| Ts::of(&message).0);
    Ts(tx.next_number("ts", Ts::now().0.max(latest.saturating_add(1))))
}

pub fn post(call: &mut Call) -> Result<Value> {
    let mut row = content(call)?;
    let channel = destination(call)?.unarchived()?.joined(call)?;
    if let Some(ts) = call.arguments.text("thread_ts")? {
        let answered = find(call.tx, &channel, ts).ok_or("thread_not_found")?;
        row.set("parent_id", root_id(&answered));
    }
    let ts = next_ts(call.tx).to_string();
    row.extend(fields! {
        "message_id" => &ts,
        "channel_id" => channel.id(),
        "user_id" => call.actor,
        "created_at" => Utc::now(),
    });
    let message = call.tx.insert(&MESSAGES, row);
    Ok(json!({ "channel": channel.id(), "ts": ts, "message": view(call.tx, &message) }))
}

/// The message that `ts` names. It is an error, `refusal`, if the actor did not write it.
fn own(call: &Call, channel: &Channel, refusal: &str) -> Result<Row> {
    let ts = call.arguments.required("ts")?;
    let message = find(call.tx, channel, ts).ok_or("message_not_found")?;
    ensure(message.str("user_id") == call.actor, refusal).map(|()| message)
}

pub fn update(call: &mut Call) -> Result<Value> {
    let channel = call.channel()?.unarchived()?;
    let message = own(call, &channel, "cant_update_message")?;
    let content = content(call)?;
    let message = call.tx.update(&message, content);
    Ok(json!({
        "channel": channel.id(),
        "ts": message.str("message_id"),
        "text": message.str("message_text"),
        "message": view(call.tx, &message),
    }))
}

pub fn delete(call: &mut Call) -> Result<Value> {
    let channel = call.channel()?;
    let message = own(call, &channel, "cant_delete_message")?;
    let ts = message.str("message_id");
    for reaction in call.tx.find(&REACTIONS, "message_id", ts) {
        call.tx.delete(&reaction);
    }
    call.tx.delete(&message);
    Ok(json!({ "channel": channel.id(), "ts": ts }))
}
