//! Reading a conversation or a thread.

use std::ops::RangeInclusive;

use serde_json::{Value, json};

use super::error::Result;
use super::page::{self, Page};
use super::tables::MESSAGES;
use super::ts::Ts;
use super::{Call, chat, merged};
use crate::sandbox::rows::Row;

pub fn channel(call: &mut Call) -> Result<Value> {
    let channel = call.channel()?.joined(call)?;
    let (oldest, latest) = period(call)?.into_inner();
    let latest = page::start(call.arguments)?.map_or(latest, |start| start.min(latest));
    let messages = call.tx.matching(&MESSAGES, "channel_id", channel.id());
    // Ids that are no times count down from zero, so that a cursor can tell them apart.
    let mut untimed = (1..).map(|count: i64| -count);
    let newest_first = messages
        .rev()
        .map(|message| match Ts::of(&message) {
            Ts(0) => (untimed.next().unwrap_or_default(), message),
            Ts(ts) => (ts, message),
        })
        .skip_while(|(ts, _)| *ts > latest)
        .take_while(|(ts, _)| *ts >= oldest);
    Ok(reply(
        call,
        &Page::from_start(call.arguments, newest_first)?,
    ))
}

pub fn thread(call: &mut Call) -> Result<Value> {
    let channel = call.channel()?.joined(call)?;
    let ts = call.arguments.sent("ts")?.unwrap_or_default();
    let message = chat::find(call.tx, &channel, ts).ok_or("thread_not_found")?;
    let root_id = chat::root_id(&message);
    let period = period(call)?;
    let replies = call.tx.matching(&MESSAGES, "parent_id", root_id);
    let replies = replies.filter(|reply| period.contains(&Ts::of(reply).0));
    let thread = call.tx.get(&MESSAGES, root_id).into_iter().chain(replies);
    Ok(reply(call, &Page::of(call.arguments, thread)?))
}

/// The times that `oldest`, `latest` and `inclusive` allow.
fn period(call: &Call) -> Result<RangeInclusive<i64>> {
    let margin = i64::from(!call.arguments.flag("inclusive")?);
    let bound = |name, code| -> Result<_> {
        let text = call.arguments.text(name)?;
        let ts = text.map(|text| Ts::parse(text).ok_or(code)).transpose()?;
        // Slack's clients send 0 for no bound.
        Ok(ts.map(|ts| ts.0).filter(|&ts| ts > 0))
    };
    let oldest =
        bound("oldest", "invalid_ts_oldest")?.map_or(i64::MIN, |ts| ts.saturating_add(margin));
    let latest = bound("latest", "invalid_ts_latest")?.map_or(i64::MAX, |ts| ts - margin);
    Ok(oldest..=latest)
}

fn reply(call: &Call, page: &Page<Row>) -> Value {
    let messages = page.reply("messages", |message| chat::view(call.tx, message));
    merged(messages, json!({ "has_more": page.has_more() }))
}
