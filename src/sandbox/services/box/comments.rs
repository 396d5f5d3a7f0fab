//! Comments on files.

use std::sync::LazyLock;

use chrono::Utc;
use regex_lite::Regex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::call::{Call, Id, USUAL};
use super::error::{Error, Result};
use super::item::{Item, Kind};
use super::tables::COMMENTS;
use super::view;
use crate::sandbox::rows::{Fields, Row, fields};
use crate::sandbox::service::Response;

/// `@[id:name]`, in a tagged message.
static MENTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"@\[\d+:([^\[\]]*)\]").expect("the pattern is valid"));

#[derive(Deserialize)]
struct Text {
    message: Option<String>,
    tagged_message: Option<String>,
}

#[derive(Deserialize)]
struct NewComment {
    item: Subject,
    #[serde(flatten)]
    text: Text,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Subject {
    File { id: Id },
    Comment { id: Id },
}

impl Text {
    fn into_fields(self) -> Result<Fields> {
        let tagged = self.tagged_message.as_deref();
        let untagged = || tagged.map(|text| MENTION.replace_all(text, "@$1").into_owned());
        let message = self
            .message
            .filter(|text| !text.is_empty())
            .or_else(untagged);
        let message = message.filter(|text| !text.is_empty());
        Ok(fields! {
            "message" => message.ok_or_else(|| Error::missing("message"))?,
            "tagged_message" => tagged,
            "modified_at" => Utc::now(),
        })
    }
}

pub fn create(call: &mut Call) -> Result<Response> {
    let new: NewComment = call.body()?;
    let mut comment = new.text.into_fields()?;
    let (item_type, item_id, file_id) = match &new.item {
        Subject::File { id } => ("file", id, id.to_string()),
        Subject::Comment { id } => (
            "comment",
            id,
            call.row(&COMMENTS, id)?.str("file_id").into(),
        ),
    };
    Item::find(call.tx, Kind::File, &file_id)?;
    comment.extend(fields! {
        "file_id" => file_id,
        "item_id" => &**item_id,
        "item_type" => item_type,
        "is_reply_comment" => item_type == "comment",
        "created_by_id" => call.actor(),
        "created_at" => Utc::now(),
    });
    let comment = call.insert(&COMMENTS, comment);
    call.created(view(call, &comment))
}

pub fn get(call: &Call, id: &str) -> Result<Response> {
    call.ok(view(call, &call.row(&COMMENTS, id)?))
}

pub fn update(call: &mut Call, id: &str) -> Result<Response> {
    let comment = call.row(&COMMENTS, id)?;
    let changes = call.body::<Text>()?.into_fields()?;
    let comment = call.tx.update(&comment, changes);
    call.ok(view(call, &comment))
}

pub fn list(call: &Call, file_id: &str) -> Result<Response> {
    Item::find(call.tx, Kind::File, file_id)?;
    let comments = call.tx.find(&COMMENTS, "file_id", file_id);
    let page = call.page(&comments, USUAL, |comment| view(call, comment))?;
    Ok(Response::ok(&page))
}

fn view(call: &Call, comment: &Row) -> Value {
    let columns = [
        "message",
        "tagged_message",
        "is_reply_comment",
        "created_at",
        "modified_at",
    ];
    let others = json!({
        "created_by": view::user(call.tx, comment, "created_by_id"),
        "item": { "type": comment.text("item_type"), "id": comment.text("item_id") },
    });
    view::object(comment, &columns, others)
}
