//! Searching the messages of the actor's conversations.

use std::cmp::Reverse;
use std::collections::HashSet;

use serde_json::{Value, json};

use super::channels::{Channel, Kind};
use super::error::{Error, Result};
use super::query::Query;
use super::tables::{MESSAGES, USERS};
use super::ts::Ts;
use super::{Call, chat, merged};
use crate::sandbox::rows::Row;

const DEFAULT_COUNT: usize = 20;
const MAX_COUNT: usize = 100;

struct Match<'a> {
    channel: &'a Channel,
    message: Row,
    ts: Ts,
    score: usize,
}

pub fn messages(call: &mut Call) -> Result<Value> {
    let text = call.arguments.sent("query")?.unwrap_or_default();
    if text.trim().is_empty() {
        return Err("no_query".into());
    }
    let query = Query::parse(text).map_err(Error::invalid_arguments)?;
    let by_score = choice(call, "sort", ["score", "timestamp"])?;
    let descending = choice(call, "sort_dir", ["desc", "asc"])?;

    let channels = channels(call, &query);
    let mut matches = matches(call, &query, &channels);
    matches.sort_by_key(|found| Reverse((by_score.then_some(found.score), found.ts)));
    if !descending {
        matches.reverse();
    }
    Ok(json!({ "query": text, "messages": page(call, &matches)? }))
}

pub fn all(call: &mut Call) -> Result<Value> {
    let files = json!({ "files": page(call, &[])? });
    Ok(merged(messages(call)?, files))
}

/// Whether an argument is the first of two words, which is its default.
fn choice(call: &Call, name: &str, [first, second]: [&str; 2]) -> Result<bool> {
    match call.arguments.text(name)?.unwrap_or(first) {
        word if word == first || word == second => Ok(word == first),
        _ => Err(Error::invalid_arguments(format!(
            "{name} must be {first} or {second}"
        ))),
    }
}

/// What is left of `#name`, `@name`, `<@ID>` or `<#ID|name>`, in lower case.
fn bare(reference: &str) -> String {
    let inner = reference.trim_matches(['<', '>', '#', '@']);
    let first = inner.split_once('|').map_or(inner, |(id, _)| id);
    first.to_lowercase()
}

/// The ids of the users whom these references name.
fn users(call: &Call, references: &[String]) -> HashSet<String> {
    if references.is_empty() {
        return HashSet::new();
    }
    let wanted: HashSet<_> = references.iter().map(|name| bare(name)).collect();
    let named = call.tx.scan(&USERS).filter(|user| {
        ["user_id", "username", "display_name", "real_name"]
            .into_iter()
            .filter_map(|column| user.text(column))
            .any(|name| wanted.contains(&name.to_lowercase()))
    });
    let me = wanted.contains("me").then(|| call.actor.to_owned());
    let ids = named.map(|user| user.str("user_id").to_owned());
    ids.chain(me).collect()
}

fn channels(call: &Call, query: &Query) -> Vec<Channel> {
    let places: Vec<_> = query.places.iter().map(|place| bare(place)).collect();
    let partners = users(call, &query.places);
    let is_named = |channel: &Channel| {
        let mut members = channel.members(call.tx).filter(|user| user != call.actor);
        places.contains(&channel.id().to_lowercase())
            || places.contains(&channel.name().to_lowercase())
            || channel.kind() == Kind::Direct && members.any(|user| partners.contains(&user))
    };
    Channel::joined_by(call.tx, call.actor)
        .filter(|channel| places.is_empty() || is_named(channel))
        .collect()
}

fn matches<'a>(call: &Call, query: &Query, channels: &'a [Channel]) -> Vec<Match<'a>> {
    let authors = users(call, &query.authors);
    let since = query.since.map_or(Ts::default(), Ts::midnight);
    let until = query.until.map_or(Ts(i64::MAX), Ts::midnight);
    let mut matches = Vec::new();
    for channel in channels {
        for message in call.tx.matching(&MESSAGES, "channel_id", channel.id()) {
            if (query.authors.is_empty() || authors.contains(message.str("user_id")))
                && let Some(score) = query.score(message.str("message_text"))
                && let ts = Ts::of(&message)
                && (since..until).contains(&ts)
            {
                matches.push(Match {
                    channel,
                    message,
                    ts,
                    score,
                });
            }
        }
    }
    matches
}

fn page(call: &Call, matches: &[Match]) -> Result<Value> {
    let count = call.arguments.count("count")?;
    let count = count.unwrap_or(DEFAULT_COUNT).min(MAX_COUNT);
    let page = call.arguments.count("page")?.unwrap_or(1);
    let (total, pages) = (matches.len(), matches.len().div_ceil(count).max(1));
    let start = (page - 1).saturating_mul(count).min(total);
    let end = (start + count).min(total);
    let shown: Vec<_> = matches[start..end]
        .iter()
        .map(|found| view(call, found))
        .collect();
    Ok(json!({
        "total": total,
        "matches": shown,
        "paging": { "count": count, "total": total, "page": page, "pages": pages },
        "pagination": {
            "total_count": total,
            "page": page,
            "per_page": count,
            "page_count": pages,
            "first": end.min(start + 1),
            "last": end,
        },
    }))
}

fn view(call: &Call, found: &Match) -> Value {
    let (channel, kind) = (found.channel, found.channel.kind());
    let author = call.tx.get(&USERS, found.message.str("user_id"));
    let context = json!({
        "username": author.as_ref().map_or("", |author| author.str("username")),
        "channel": {
            "id": channel.id(),
            "name": channel.name(),
            "is_private": kind != Kind::Public,
            "is_im": kind == Kind::Direct,
            "is_mpim": kind == Kind::Group,
        },
    });
    merged(chat::view(call.tx, &found.message), context)
}
