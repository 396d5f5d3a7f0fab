//! Who is in a conversation.

use std::collections::BTreeSet;

use chrono::Utc;
use serde_json::{Value, json};

use super::channels::{Channel, Kind};
use super::error::{Error, Result, ensure, within};
use super::page::Page;
use super::tables::{MEMBERS, USERS};
use super::{Call, merged, users};
use crate::sandbox::rows::{Transaction, fields};

/// Besides the actor.
const MAX_GROUP: usize = 8;
const MAX_INVITED: usize = 1000;

pub fn add(tx: &mut Transaction, channel: &Channel, user: &str) {
    let row =
        fields! { "channel_id" => channel.id(), "user_id" => user, "joined_at" => Utc::now() };
    tx.insert(&MEMBERS, row);
}

fn remove(tx: &mut Transaction, channel: &Channel, user: &str) -> Result<Value> {
    let member = tx.get(&MEMBERS, [channel.id(), user]);
    tx.delete(&member.ok_or("not_in_channel")?);
    Ok(json!({}))
}

pub fn list(call: &mut Call) -> Result<Value> {
    let channel = call.channel()?.visible(call)?;
    let page = Page::of(call.arguments, channel.members(call.tx))?;
    Ok(page.reply("members", |user| user.as_str().into()))
}

pub fn join(call: &mut Call) -> Result<Value> {
    let channel = call.channel()?.visible(call)?.unarchived()?;
    if channel.has(call.tx, call.actor) {
        let warning = "already_in_channel";
        let warning = json!({ "warning": warning, "response_metadata": { "warnings": [warning] } });
        return Ok(merged(channel.reply(call), warning));
    }
    add(call.tx, &channel, call.actor);
    Ok(channel.reply(call))
}

pub fn invite(call: &mut Call) -> Result<Value> {
    let channel = call.channel()?.not_direct()?.unarchived()?.joined(call)?;
    let invited = call.arguments.list("users")?;
    let force = call.arguments.flag("force")?;
    ensure(!invited.is_empty(), "no_user")?;
    within(invited.len(), MAX_INVITED, "users", "too_many_users")?;

    let mut faults = Vec::new();
    for &user in &invited {
        if user == call.actor {
            faults.push((user, "cant_invite_self"));
        } else if call.tx.get(&USERS, user).is_none() {
            faults.push((user, "user_not_found"));
        } else if channel.has(call.tx, user) {
            faults.push((user, "already_in_channel"));
        } else {
            add(call.tx, &channel, user);
        }
    }
    let errors = faults.iter();
    let errors = errors.map(|(user, code)| json!({ "user": user, "ok": false, "error": code }));
    let errors: Value = errors.collect();
    match faults.first() {
        None => Ok(channel.reply(call)),
        Some(_) if force && faults.len() < invited.len() => {
            Ok(merged(channel.reply(call), json!({ "errors": errors })))
        }
        Some((_, code)) => Err(Error::new(code).with("errors", errors)),
    }
}

pub fn kick(call: &mut Call) -> Result<Value> {
    let channel = call.channel()?.not_direct()?;
    let user = call.arguments.sent("user")?.unwrap_or_default();
    users::find(call.tx, user)?;
    ensure(user != call.actor, "cant_kick_self")?;
    ensure(!channel.is_general(), "cant_kick_from_general")?;
    remove(call.tx, &channel, user)
}

pub fn leave(call: &mut Call) -> Result<Value> {
    let channel = call.channel()?.not_direct()?.unarchived()?;
    ensure(!channel.is_general(), "cant_leave_general")?;
    remove(call.tx, &channel, call.actor)
}

pub fn open(call: &mut Call) -> Result<Value> {
    let named = call.arguments.list("users")?;
    let existing = if call.arguments.text("channel")?.is_some() {
        Some(call.channel()?.visible(call)?)
    } else {
        ensure(!named.is_empty(), "users_list_not_supplied")?;
        None
    };
    let party = Party::of(call, &named)?;
    match existing.or_else(|| party.conversation(call)) {
        Some(channel) => {
            let unchanged = json!({ "no_op": true, "already_open": true });
            Ok(merged(unchanged, channel.reply(call)))
        }
        None if call.arguments.flag("prevent_creation")? => Err("channel_not_found".into()),
        None => Ok(party.start(call).reply(call)),
    }
}

/// The users in a direct or group conversation, other than the actor. A conversation with oneself
/// has none.
pub struct Party(BTreeSet<String>);

impl Party {
    pub fn of(call: &Call, named: &[&str]) -> Result<Self> {
        let others = named.iter().filter(|&&user| user != call.actor);
        within(others.clone().count(), MAX_GROUP, "users", "too_many_users")?;
        let others = others.map(|&user| users::find(call.tx, user).map(|_| user.to_owned()));
        Ok(Self(others.collect::<Result<_>>()?))
    }

    fn kind(&self) -> Kind {
        match self.0.len() {
            0 | 1 => Kind::Direct,
            _ => Kind::Group,
        }
    }

    pub fn conversation(&self, call: &Call) -> Option<Channel> {
        let anyone = self.0.first().map_or(call.actor, String::as_str);
        Channel::joined_by(call.tx, anyone).find(|channel| {
            let others = channel.members(call.tx).filter(|user| user != call.actor);
            channel.kind() == self.kind()
                && channel.has(call.tx, call.actor)
                && others.collect::<BTreeSet<_>>() == self.0
        })
    }

    pub fn start(&self, call: &mut Call) -> Channel {
        let mut everyone: Vec<_> = self.0.iter().map(String::as_str).collect();
        everyone.push(call.actor);
        everyone.sort_unstable();
        let prefix = match self.kind() {
            Kind::Direct => "dm",
            _ => "mpdm",
        };
        let name = format!("{prefix}-{}", everyone.join("-"));
        let channel = Channel::add(call, self.kind(), &name);
        for user in &self.0 {
            add(call.tx, &channel, user);
        }
        channel
    }
}
